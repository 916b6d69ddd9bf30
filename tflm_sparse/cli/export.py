"""`tflm-sparse export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import tflm_sparse
from tflm_sparse.cli import options
from tflm_sparse.cli.output import Output, counted

if TYPE_CHECKING:
    from tflm_sparse.workflows.export import Export

EXAMPLES = """\
tflm-sparse export model.sparse.tflite -o firmware/
tflm-sparse export model.sparse.tflite -o lib/wake_word --name wake_word --section .qspi_flash
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", type=Path, nargs="+", help="each model of one firmware"
    )
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, required=True, help="the folder to write"
    )
    options.add_target(parser)
    parser.add_argument(
        "--name", help="write NAME_model.h and namespace NAME_model (default: the file's name)"
    )
    parser.add_argument("--section", metavar="NAME", help="the linker section for the model")


def run(arguments: Namespace, output: Output) -> "Export":
    result = tflm_sparse.export(
        arguments.model,
        arguments.output,
        target=arguments.target,
        name=arguments.name,
        section=arguments.section,
    )
    for model in result.models:
        layers, outputs = model.layers_checked, model.outputs_checked
        output.fact("model", f"{model.model_bytes:,} B, as {model.name}::kData")
        output.fact("arena", f"{model.arena_bytes:,} B, estimated for the 32-bit target")
        output.fact("ops", ", ".join(model.operators))
        output.fact(
            "test", f"known answers for {counted(layers, 'layer')} and {counted(outputs, 'output')}"
        )
        for note in model.notes:
            output.fact("note", note)
    output.fact("kernels", ", ".join(sorted(result.features)).lower() or "none: no layer is packed")
    output.fact("wrote", f"{len(result.files)} files in {result.output}, for {result.target.name}")
    output.fact("next", f"{result.output / 'README.md'} adds the folder to your build")
    return result
