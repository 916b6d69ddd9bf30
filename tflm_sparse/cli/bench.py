"""`tflm-sparse bench`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import tflm_sparse
from tflm_sparse.base.choices import PJ_PER_CYCLE, PJ_PER_FLASH_BYTE
from tflm_sparse.cli import cells, options
from tflm_sparse.cli.output import Output

if TYPE_CHECKING:
    from tflm_sparse.workflows.bench import Bench, OperatorCost

EXAMPLES = """\
tflm-sparse bench model.sparse.tflite
tflm-sparse bench model.sparse.tflite --wait-states 5 --flash-cache 1KiB
tflm-sparse bench model.sparse.tflite --clock 400MHz --flash-bandwidth 40MB/s
tflm-sparse bench model.tflite --tflm libtflm.a -I tflite-micro -I flatbuffers/include
"""


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_target(parser)
    parser.add_argument(
        "--data", metavar="FILE", type=Path, help=f"time on the first sample: {options.SAMPLES}"
    )
    options.add_pixels(parser)
    flash = parser.add_argument_group("on-chip flash")
    flash.add_argument("--wait-states", metavar="N", type=int, help="cycles lost at a cache miss")
    flash.add_argument("--flash-cache", metavar="SIZE", help="the cache for code (default: 1KiB)")
    time = parser.add_argument_group("time and energy")
    time.add_argument("--clock", metavar="RATE", help="the core's clock, such as 400MHz")
    time.add_argument(
        "--flash-bandwidth", metavar="RATE", help="read weights from external flash, as at 40MB/s"
    )
    for name, what, default in (
        ("cycle", "a cycle", PJ_PER_CYCLE),
        ("flash-byte", "a byte of external flash", PJ_PER_FLASH_BYTE),
    ):
        text = f"picojoules for {what} (default: {default:g})"
        time.add_argument(f"--pj-per-{name}", metavar="PJ", type=float, default=default, help=text)
    link = parser.add_argument_group("link the whole model with your own TFLM (each may repeat)")
    for flags, metavar, text in (
        (["--tflm"], "LIB", "a static library built for the target"),
        (["-I", "--include"], "DIR", "an include folder of that build"),
        (["-D", "--define"], "NAME", "a define of that build, as NAME or NAME=VALUE"),
    ):
        link.add_argument(*flags, metavar=metavar, action="append", default=[], help=text)


def run(arguments: Namespace, output: Output) -> "Bench":
    result = tflm_sparse.bench(
        arguments.model,
        target=arguments.target,
        data=arguments.data,
        pixels=arguments.pixels,
        wait_states=arguments.wait_states,
        flash_cache=arguments.flash_cache,
        clock=arguments.clock,
        flash_bandwidth=arguments.flash_bandwidth,
        pj_per_cycle=arguments.pj_per_cycle,
        pj_per_flash_byte=arguments.pj_per_flash_byte,
        tflm=arguments.tflm,
        include=arguments.include,
        define=arguments.define,
    )
    rows = sorted(result.layers + result.estimated, key=lambda row: (row.subgraph, row.op_index))
    stock = result.target.stock.name
    figures = "instructions", "cycles" if result.unit == "cycles" else "counted", stock, "gain"
    output.table(("op", "type", "format", *figures, "how"), map(_row, rows), ("op", *figures))
    output.line()
    _summarise(result, output)
    if result.inference:
        _show_inference(result, arguments, output)
    if not result.layers:
        output.fact(
            "note", "Nothing ran: the model has no packed layer. Convert it, or give --tflm."
        )
    return result


def _row(row: "OperatorCost") -> tuple[object, ...]:
    return (
        cells.place(row.subgraph, row.op_index),
        row.op,
        row.format or "stock",
        "" if row.instructions is None else f"{row.instructions:,}",
        f"{row.cycles:,}",
        f"{row.dense_cycles:,}",
        _gain(row.dense_cycles, row.cycles) if row.format else "",
        "estimated" if row.instructions is None else "run",
    )


def _gain(dense: int, cycles: int) -> str:
    return f"{dense / max(cycles, 1):.2f}x"


def _summarise(result: "Bench", output: Output) -> None:
    target, run = result.target, sum(row.cycles for row in result.layers)
    unit = "modelled cycles" if result.unit == "cycles" else "instructions"
    proxy = "" if target.timing == target.name else f", with {target.timing} timing as a proxy"
    output.fact(
        "total",
        f"{result.cycles:,} {unit} on {target.name}{proxy}: {run:,} run under QEMU, "
        f"{result.cycles - run:,} estimated",
    )
    if flash := result.flash:
        output.fact(
            "flash",
            f"both sides wait {flash.wait_states} cycles at each miss of a {flash.cache_bytes:,} B "
            "cache, with no prefetch",
        )
    if not result.inputs_checked:
        output.fact("dense", f"{result.dense_cycles:,}, estimated for {target.stock.name}")
    else:
        gain = _gain(result.dense_cycles, result.cycles)
        output.fact(
            "speed", f"{gain} against {result.dense_cycles:,}, estimated for {target.stock.name}"
        )
        output.fact(
            "parity",
            f"the {result.loops} loops match the host on {result.inputs_checked} inputs to the "
            "packed layers",
        )
        output.fact("inputs", f"activations: {result.activations}")
        output.fact("stack", f"{result.stack_bytes:,} B in the kernels, measured")
    if image := result.firmware:
        output.fact(
            "linked",
            f"{image.flash_bytes:,} B of flash, {image.arena_bytes:,} B of arena and "
            f"{image.stack_bytes:,} B of stack, measured; Invoke() takes {image.cycles:,} {unit}; "
            "the self-test passed",
        )


def _show_inference(result: "Bench", arguments: Namespace, output: Output) -> None:
    assert result.inference
    cost = result.inference
    time = f"{cost.seconds * 1e3:,.2f} ms at {arguments.clock}, estimated"
    energy = f"{cost.joules * 1e6:,.1f} uJ, estimated from {arguments.pj_per_cycle:g} pJ a cycle"
    if result.unit != "cycles":
        time += " at one instruction a cycle"
    if arguments.flash_bandwidth:
        time += (
            f": {cost.compute_seconds * 1e3:,.2f} ms to compute, and "
            f"{cost.flash_seconds * 1e3:,.2f} ms to read {cost.flash_bytes_read:,} B of weights "
            f"at {arguments.flash_bandwidth} with no cache, re-reads included"
        )
        energy += f" and {arguments.pj_per_flash_byte:g} pJ a byte of flash"
    output.fact("time", time)
    output.fact("energy", energy)
