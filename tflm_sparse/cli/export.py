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
tflm-sparse export model.tflite -o firmware/ --standalone
tflm-sparse export model.sparse.tflite -o lib/wake_word --name wake_word --section .qspi_flash
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", type=Path, nargs="+", help="each model of one firmware"
    )
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, required=True, help="the folder to write"
    )
    parser.add_argument(
        "--standalone", action="store_true", help="write plain C that needs no TFLM, C++ or heap"
    )
    options.add_target(parser)
    parser.add_argument(
        "--name", help="write NAME_model.h, whose names start alike (default: the file's name)"
    )
    parser.add_argument("--section", metavar="NAME", help="the linker section for the model")


def run(arguments: Namespace, output: Output) -> "Export":
    result = tflm_sparse.export(
        arguments.model,
        arguments.output,
        standalone=arguments.standalone,
        target=arguments.target,
        name=arguments.name,
        section=arguments.section,
    )
    for model in result.models:
        layers, outputs = model.layers_checked, model.outputs_checked
        if result.standalone:
            output.fact("model", f"{model.model_bytes:,} B, run by {model.name}_invoke()")
            output.fact("arena", f"{model.arena_bytes:,} B, exact")
        else:
            output.fact("model", f"{model.model_bytes:,} B, as {model.name}::kData")
            output.fact("arena", f"{model.arena_bytes:,} B, estimated for the 32-bit target")
        output.fact("ops", ", ".join(model.operators))
        output.fact(
            "test", f"known answers for {counted(layers, 'layer')} and {counted(outputs, 'output')}"
        )
        for note in model.notes:
            output.fact("note", note)
    output.fact("wrote", f"{len(result.files)} files in {result.output}, for {result.target.name}")
    output.fact("next", f"{result.output / 'README.md'} adds the folder to your build")
    return result
