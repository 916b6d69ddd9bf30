"""`tflm-sparse densify`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

import tflm_sparse
from tflm_sparse.cli import options
from tflm_sparse.cli.output import Output
from tflm_sparse.cli.verify import show_parity

if TYPE_CHECKING:
    from tflm_sparse.workflows.densify import Densified

EXAMPLES = "tflm-sparse densify model.sparse.tflite -o dense.tflite"


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_output(parser, "NAME.dense.tflite beside the model")


def run(arguments: Namespace, output: Output) -> "Densified":
    result = tflm_sparse.densify(arguments.model, arguments.output)
    sizes = f"{result.input_bytes:,} -> {result.output_bytes:,} B"
    output.figure("flash", sizes, "" if result.runtime else "the model was dense already")
    if result.parity:
        show_parity(result.parity, output)
    output.fact("wrote", str(result.output))
    return result
