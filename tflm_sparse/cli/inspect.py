"""`tflm-sparse inspect`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

import tflm_sparse
from tflm_sparse.cli import cells, options
from tflm_sparse.cli.convert import show_gains
from tflm_sparse.cli.output import Output

if TYPE_CHECKING:
    from tflm_sparse.report.inspection import Inspection, LayerInspection

EXAMPLES = """\
tflm-sparse inspect model.tflite
tflm-sparse inspect model.tflite --target cortex-m55 --html report.html
"""
_TYPES = {"CONV_2D": "conv", "DEPTHWISE_CONV_2D": "depthwise", "FULLY_CONNECTED": "FC"}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_target(parser)
    parser.add_argument("--html", metavar="FILE", help="also write a page with pictures")


def run(arguments: Namespace, output: Output) -> "Inspection":
    result = tflm_sparse.inspect(arguments.model, target=arguments.target, html=arguments.html)
    if result.layers:
        _show_layers(result, output)
    if any(layer.candidates for layer in result.layers):
        _show_formats(result, "bytes", "Bytes in each format, with bias and scales", output)
        if result.speed:
            title = f"Estimated {result.target.unit} on {result.target.name}"
            _show_formats(result, "cycles", title, output)
    _show_parts(result, output)
    if result.flash:
        output.line("With convert:")
    show_gains(result, output)
    for limit in result.limits:
        output.fact("limit", limit)
    for hazard in result.hazards:
        output.fact("hazard" if hazard.serious else "note", str(hazard))
    if result.html:
        output.fact("wrote", str(result.html))
    return result


def _show_layers(result: "Inspection", output: Output) -> None:
    header = "op", "type", "weights", "zeros", "pattern", "a row", "dead", "format", "reason"
    output.table(header, map(_row, result.layers), right=("op", "zeros", "a row", "dead"))
    output.line("a row: the fewest and the most non-zeros. dead: output channels that are removed.")
    output.line()


def _row(layer: "LayerInspection") -> list[object]:
    pattern: list[object] = ["", "", ""]
    if found := layer.pattern:
        spread = "-".join(map(str, dict.fromkeys(found.row_nonzeros[::2])))
        pattern = [found.structure, spread, found.removed_rows or ""]
    changes = layer.stored not in ("dense", layer.choice)
    return [
        layer.place,
        _TYPES[layer.type],
        cells.shape(layer.shape),
        cells.zeros(layer.zeros),
        *pattern,
        layer.choice,
        f"{layer.reason}; now {layer.stored}" if changes else layer.reason,
    ]


def _show_formats(result: "Inspection", figure: str, title: str, output: Output) -> None:
    def cell(layer: "LayerInspection", name: str) -> str:
        found = layer.candidate(name)
        return "*" * found.chosen + _brief(getattr(found, figure)) if found else "-"

    layers = [layer for layer in result.layers if layer.candidates]
    header = "op", *result.formats
    output.line(f"{title} (* is the choice)")
    rows = ([layer.place, *(cell(layer, name) for name in result.formats)] for layer in layers)
    output.table(header, rows, right=header)
    output.line()


def _brief(number: int) -> str:
    return f"{number:,}" if number < 1_000_000 else f"{number / 1e6:,.2f}M"


def _show_parts(result: "Inspection", output: Output) -> None:
    total, rows = sum(result.parts.values()), []
    for part in result.part_names:
        now, then = result.parts.get(part, 0), result.converted_parts.get(part, 0)
        rows.append([part, f"{now:,}", f"{now / total:.0%}", f"{then:,}" if result.flash else "-"])
    header = "part of the file", "bytes", "share", "converted"
    output.table(header, rows, right=header[1:])
    output.line()
