"""`tflm-sparse inspect`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

import tflm_sparse
from tflm_sparse.cli import cells, options, verdict
from tflm_sparse.cli.output import Output

if TYPE_CHECKING:
    from tflm_sparse.report.inspection import Inspection, LayerInspection

EXAMPLES = """\
tflm-sparse inspect model.tflite
tflm-sparse inspect model.tflite --target cortex-m55 --html report.html
"""


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_target(parser)
    parser.add_argument("--html", metavar="FILE", help="also write a page with pictures")
    options.add_verbose(parser)


def run(arguments: Namespace, output: Output) -> "Inspection":
    result = tflm_sparse.inspect(arguments.model, target=arguments.target, html=arguments.html)
    verdict.show_gains(result, output, arguments.verbose)
    if result.flash:
        output.figure("parity", "not checked", "convert checks it before it writes")
    if result.peak:
        output.fact("peak", str(result.peak))
    for hazard in result.hazards:
        if hazard.serious or arguments.verbose:
            output.fact("hazard" if hazard.serious else "note", str(hazard))
    for limit in result.limits if arguments.verbose else result.unhandled:
        output.fact("limit", str(limit))
    verdict.show_advice(result, output)
    if result.html:
        output.fact("wrote", str(result.html))
    if result.flash and not result.converted_for:
        target = ["--target", arguments.target] * bool(arguments.target)
        output.command("next", "convert", arguments.model, *target)
    if result.layers:
        _show_layers(result, output, arguments.verbose)
    verdict.show_builtin(result, output, arguments.verbose)
    if arguments.verbose:
        _show_details(result, output)
    return result


def _show_layers(result: "Inspection", output: Output, verbose: bool) -> None:
    header = "op", "type", "weights", "zeros", "pattern", "format", "time", "speed-up", "reason"
    shown = verdict.that_matter(result.layers, verbose)
    rows = (_row(layer, result.speed.converted if result.speed else 0) for layer in shown)
    output.line()
    output.table(header, rows, right=("op", "zeros", "time", "speed-up"))
    verdict.show_rest(len(shown), len(result.layers), output)


def _row(layer: "LayerInspection", total_cycles: int) -> list[object]:
    changes = layer.stored not in ("dense", layer.choice)
    return [
        layer.place,
        cells.kind(layer.type),
        cells.shape(layer.shape),
        cells.zeros(layer.zeros),
        layer.pattern.structure if layer.pattern else "",
        layer.choice,
        *cells.time(layer.cycles, layer.dense_cycles, total_cycles),
        f"{layer.reason}; now {layer.stored}" if changes else layer.reason,
    ]


def _show_details(result: "Inspection", output: Output) -> None:
    output.line()
    rows = [
        (layer.place, "-".join(map(str, dict.fromkeys(p.row_nonzeros[::2]))), p.removed_rows)
        for layer in result.layers
        if (p := layer.pattern)
    ]
    if rows:
        header = "op", "non-zeros in a row", "dead channels"
        output.table(header, rows, right=header)
        output.line()
    if any(layer.candidates for layer in result.layers):
        _show_formats(result, "bytes", "Bytes in each format, with bias and scales", output)
        if result.speed:
            title = f"Estimated {result.target.unit} on {result.target.name}"
            _show_formats(result, "cycles", title, output)
    _show_parts(result, output)


def _show_formats(result: "Inspection", figure: str, title: str, output: Output) -> None:
    def cell(layer: "LayerInspection", name: str) -> str:
        found = layer.candidate(name)
        return "*" * found.chosen + cells.brief(getattr(found, figure)) if found else "-"

    layers = [layer for layer in result.layers if layer.candidates]
    header = "op", *result.formats
    output.line(f"{title} (* is the choice)")
    rows = ([layer.place, *(cell(layer, name) for name in result.formats)] for layer in layers)
    output.table(header, rows, right=header)
    output.line()


def _show_parts(result: "Inspection", output: Output) -> None:
    total, rows = sum(result.parts.values()), []
    for part in result.part_names:
        now, then = result.parts.get(part, 0), result.converted_parts.get(part, 0)
        rows.append([part, f"{now:,}", f"{now / total:.0%}", f"{then:,}" if result.flash else "-"])
    header = "part of the file", "bytes", "share", "converted"
    output.table(header, rows, right=header[1:])
