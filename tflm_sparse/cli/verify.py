"""`tflm-sparse verify`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import tflm_sparse
from tflm_sparse.cli import options
from tflm_sparse.cli.output import Output, counted

if TYPE_CHECKING:
    from tflm_sparse.run.parity import Parity
    from tflm_sparse.workflows.verify import Verification

EXAMPLES = """\
tflm-sparse verify model.tflite model.sparse.tflite
tflm-sparse verify model.tflite model.sparse.tflite --data samples.npz
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dense", metavar="DENSE", type=Path, help="the model before conversion")
    parser.add_argument("sparse", metavar="SPARSE", type=Path, help="the converted model")
    options.add_data(parser)
    options.add_pixels(parser)


def run(arguments: Namespace, output: Output) -> "Verification":
    result = tflm_sparse.verify(arguments.dense, arguments.sparse, arguments.data, arguments.pixels)
    show_parity(result.parity, output)
    return result


def show_parity(parity: "Parity", output: Output) -> None:
    if parity.mismatch:
        output.fact("parity", f"FAILED at {parity.mismatch}")
        return
    if not parity.layers and not parity.inputs:
        output.fact("parity", f"not run, but every constant is equal; {parity.not_run}")
        return
    verdict = f"within {parity.float_error:.0e}" if parity.float_error else "exact"
    spans = f" ({parity.spans} shrunk)" if parity.spans else ""
    ran = f"{counted(parity.layers, 'layer')}{spans} and {counted(parity.inputs, 'input')}"
    output.figure("parity", verdict, ran, parity.checker)
    if parity.not_run:
        output.fact("", f"the whole model was not run: {parity.not_run}")
