"""`tflm-sparse convert`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

import tflm_sparse
from tflm_sparse.base.choices import FORMAT_NAMES, GOALS, RUNTIMES
from tflm_sparse.cli import cells, options, verdict
from tflm_sparse.cli.output import Output
from tflm_sparse.cli.verify import show_parity

if TYPE_CHECKING:
    from tflm_sparse.report.conversion import Conversion, LayerReport

EXAMPLES = """\
tflm-sparse convert model.tflite
tflm-sparse convert model.tflite -o m55.tflite --target cortex-m55 --optimize speed
tflm-sparse convert model.tflite --max-arena 64KiB
tflm-sparse convert model_data.cc --runtime stock
"""


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_output(parser, "NAME.sparse.tflite beside the model")
    options.add_target(parser)
    parser.add_argument(
        "--optimize",
        choices=GOALS,
        default="balanced",
        help="balanced (the default) is no larger, no slower and needs no more arena; "
        "size takes the fewest bytes; speed takes the fewest cycles, and may add scratch; "
        "ram takes the least arena within 15%% more cycles",
    )
    parser.add_argument(
        "--max-arena", metavar="SIZE", help="take the fastest plan that fits, such as 64KiB"
    )
    parser.add_argument(
        "--format",
        metavar="NAME",
        choices=FORMAT_NAMES,
        default="auto",
        help=f"{', '.join(FORMAT_NAMES)}; any but auto is forced on every layer that can hold it",
    )
    parser.add_argument(
        "--runtime",
        choices=RUNTIMES,
        default="kernels",
        help="TFLM with the sparse kernels (the default), TFLM without them, or LiteRT",
    )
    parser.add_argument("--keep-names", action="store_true", help="keep inner tensors' names")
    options.add_verbose(parser)
    checks = parser.add_mutually_exclusive_group()
    options.add_data(checks)
    checks.add_argument(
        "--no-verify", dest="verify", action="store_false", help="skip the parity check"
    )
    options.add_pixels(parser)


def run(arguments: Namespace, output: Output) -> "Conversion":
    names = "target optimize max_arena format runtime keep_names data pixels verify"
    settings = {name: getattr(arguments, name) for name in names.split()}
    result = tflm_sparse.convert(arguments.model, arguments.output, **settings)
    verdict.show_gains(result, output, arguments.verbose)
    if result.parity:
        show_parity(result.parity, output)
    else:
        output.figure("parity", "not checked", "--no-verify")
    _show_notes(result, output)
    verdict.show_advice(result, output)
    _show_next(result, output)
    if shown := verdict.that_matter(result.layers, arguments.verbose):
        header = "op", "type", "weights", "zeros", "format", "bytes", "time", "speed-up", "note"
        total = result.speed.converted if result.speed else 0
        output.line()
        rows = (_row(layer, total) for layer in shown)
        output.table(header, rows, right=("op", "zeros", "time", "speed-up"))
        verdict.show_rest(len(shown), len(result.layers), output)
    verdict.show_builtin(result, output, arguments.verbose)
    return result


def _row(layer: "LayerReport", total_cycles: int) -> list[object]:
    return [
        cells.place(layer.subgraph, layer.op_index),
        cells.kind(layer.type),
        cells.shape(layer.shape),
        cells.zeros(layer.zeros),
        layer.format,
        cells.change(layer.dense_bytes, layer.bytes),
        *cells.time(layer.cycles, layer.dense_cycles, total_cycles),
        layer.note,
    ]


def _show_notes(result: "Conversion", output: Output) -> None:
    for cause in result.mended:
        output.fact("mended", f"{cause}. The new file is right, so its outputs may differ.")
    for warning in result.warnings:
        output.fact("warning", warning)
    for weights in result.unhandled:
        output.fact("note", str(weights))
    if result.format == "auto":
        return
    if any(layer.format != "dense" for layer in result.layers):
        output.fact("note", f"{result.format} was forced, even where it is larger or slower.")
    else:
        output.fact("note", f"No layer can hold {result.format}. Leave out --format to gain more.")


def _show_next(result: "Conversion", output: Output) -> None:
    if result.runtime == "litert":
        output.fact("wrote", str(result.output))
        output.fact(
            "next",
            "load it in LiteRT with the default delegate off: "
            "experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES",
        )
    else:
        output.command("next", "export", result.output, "-o", "firmware/")
