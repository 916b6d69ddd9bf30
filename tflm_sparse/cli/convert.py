"""`tflm-sparse convert`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

import tflm_sparse
from tflm_sparse.base.choices import FORMAT_NAMES, GOALS, RUNTIMES
from tflm_sparse.cli import cells, options
from tflm_sparse.cli.output import Output
from tflm_sparse.cli.verify import show_parity

if TYPE_CHECKING:
    from tflm_sparse.report.conversion import Conversion, Flash, LayerReport
    from tflm_sparse.report.inspection import Inspection

EXAMPLES = """\
tflm-sparse convert model.tflite
tflm-sparse convert model.tflite -o m55.tflite --target cortex-m55 --optimize speed
tflm-sparse convert model_data.cc --runtime stock
"""

_FEW_ZEROS = 0.2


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
    checks = parser.add_mutually_exclusive_group()
    options.add_data(checks)
    checks.add_argument(
        "--no-verify", dest="verify", action="store_false", help="skip the parity check"
    )


def run(arguments: Namespace, output: Output) -> "Conversion":
    names = (
        "target",
        "optimize",
        "max_arena",
        "format",
        "runtime",
        "keep_names",
        "data",
        "pixels",
        "verify",
    )
    settings = {name: getattr(arguments, name) for name in names}
    result = tflm_sparse.convert(arguments.model, arguments.output, **settings)
    if result.layers:
        header = "op", "type", "weights", "zeros", "format", "bytes", "note"
        output.table(header, map(_row, result.layers), right=("op", "zeros"))
        output.line()
    show_gains(result, output)
    if result.parity:
        show_parity(result.parity, output)
    else:
        output.figure("parity", "not checked", "--no-verify")
    _show_advice(result, arguments, output)
    return result


def _row(layer: "LayerReport") -> list[object]:
    sizes = dict.fromkeys(f"{size:,}" for size in (layer.dense_bytes, layer.bytes))
    return [
        cells.place(layer.subgraph, layer.op_index),
        layer.type,
        cells.shape(layer.shape),
        cells.zeros(layer.zeros),
        layer.format,
        " -> ".join(sizes),
        layer.note,
    ]


def show_gains(result: "Conversion | Inspection", output: Output) -> None:
    if not (flash := result.flash):
        return
    if flash.input != flash.dense:
        output.figure("input", f"{flash.input:,} B", "what follows compares with its dense form")
    code = f"kernel code {flash.kernel_code:+,}" if flash.kernel_code else ""
    output.figure("flash", f"{flash.dense:,} -> {flash.converted:,} B", _causes(flash), code)
    if arena := result.arena:
        method = "64-bit host" if arena.measured else "64-bit host, estimated"
        output.figure("arena", f"{arena.dense:,} -> {arena.converted:,} B", method)
    if speed := result.speed:
        basis = f"{result.target.name}, estimated {speed.unit} against {result.target.stock.name}"
        output.figure("speed", f"{speed.dense / speed.converted:.2f}x", basis)


def _causes(flash: "Flash") -> str:
    savings = {
        "sparsity": flash.sparsity,
        "dead channels": flash.dead_channels,
        "container": flash.container,
    }
    return ", ".join(f"{cause} {-saved:+,}" for cause, saved in savings.items() if saved)


def _show_advice(result: "Conversion", arguments: Namespace, output: Output) -> None:
    for cause in result.mended:
        output.fact("mended", f"{cause}. The new file is right, so its outputs may differ.")
    for warning in result.warnings:
        output.fact("warning", warning)
    for weights in result.unhandled:
        output.fact("note", str(weights))
    if result.format != "auto":
        output.fact("note", f"{result.format} was forced, even where it is larger or slower.")
    if result.zeros is not None and result.zeros < _FEW_ZEROS:
        output.fact(
            "note", f"The Conv and FullyConnected layers have only {result.zeros:.0%} zeros."
        )
        pruning = "--sparsity", 0.7, "--calibration", "samples.npz"
        output.command("try", "prune", arguments.model, *pruning)
    if result.runtime == "litert":
        output.fact("wrote", str(result.output))
        output.fact(
            "next",
            "load it in LiteRT with the default delegate off: "
            "experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES",
        )
    else:
        output.command("next", "export", result.output, "-o", "firmware/")
