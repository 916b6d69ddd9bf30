"""The `export` command."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import tflm_sparse
from tflm_sparse.cli import options
from tflm_sparse.cli.output import Output

if TYPE_CHECKING:
    from tflm_sparse.workflows.export import Export

EXAMPLES = """\
tflm-sparse export model.sparse.tflite -o firmware/
tflm-sparse export model.sparse.tflite -o lib/wake_word --name wake_word --section .qspi_flash
"""


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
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
    kernels = sorted(feature.lower() for feature in result.features)
    output.fact("wrote", f"{len(result.files)} files in {result.output}, for {result.target.name}")
    output.fact("model", f"{result.model_bytes:,} B, as {result.name}::kData")
    output.fact("arena", f"{result.arena_bytes:,} B, estimated for the 32-bit target")
    output.fact("ops", ", ".join(result.operators))
    output.fact("kernels", ", ".join(kernels) or "none: the model has no packed layer")
    output.fact(
        "test",
        f"{result.name}::SelfTest() has known answers for {result.layers_checked} layer(s) and "
        f"{result.outputs_checked} output(s)",
    )
    for note in result.notes:
        output.fact("note", note)
    output.fact("next", f"{result.output / 'README.md'} adds the folder to your build")
    return result
