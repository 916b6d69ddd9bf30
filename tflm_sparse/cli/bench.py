"""`tflm-sparse bench`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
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
tflm-sparse bench model.tflite --standalone
tflm-sparse bench model.sparse.tflite --wait-states 5 --flash-cache 1KiB
tflm-sparse bench model.sparse.tflite --clock 400MHz --flash-bandwidth 40MB/s
tflm-sparse bench model.tflite --tflm libtflm.a -I tflite-micro -I flatbuffers/include
"""


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_target(parser)
    options.add_standalone(parser)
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
        standalone=arguments.standalone,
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
    for note in _notes(result):
        output.fact("note", note)
    return result


def _notes(result: "Bench") -> Iterator[str]:
    yield from result.notes
    if result.unpriced:
        yield (
            f"No stock kernel was measured for {', '.join(result.unpriced)}, so the estimates "
            "count no cycles there."
        )
    if not result.layers:
        yield "Nothing ran: the model is not converted. Convert it, or give --standalone or --tflm."


def _row(row: "OperatorCost") -> tuple[object, ...]:
    return (
        cells.place(row.subgraph, row.op_index),
        row.op,
        row.format or "stock",
        "" if row.instructions is None else f"{row.instructions:,}",
        f"{row.cycles:,}",
        f"{row.dense_cycles:,}",
        _gain(row.dense_cycles, row.cycles) if row.format and row.cycles else "",
        "estimated" if row.instructions is None else "run",
    )


def _gain(dense: int, cycles: int) -> str:
    return f"{dense / max(cycles, 1):.2f}x"


def _summarise(result: "Bench", output: Output) -> None:
    target, firmware = result.target, result.firmware
    run = result.cycles if firmware else sum(row.cycles for row in result.layers)
    unit = "modelled cycles" if result.unit == "cycles" else "instructions"
    proxy = "" if target.timing == target.name else f", with {target.timing} timing as a proxy"
    how = f"{run:,} run under QEMU, {result.cycles - run:,} estimated"
    how = "all run under QEMU" if firmware else how
    output.fact("total", f"{result.cycles:,} {unit} on {target.name}{proxy}: {how}")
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
            f"the {result.loops} loops match the host on {result.inputs_checked} inputs"
            + ", and the self-test passed" * bool(firmware),
        )
        output.fact("inputs", f"activations: {result.activations}")
    if firmware:
        kind = "standalone" if firmware.standalone else "with your TFLM"
        output.fact("image", f"{firmware.flash_bytes:,} B of flash, linked {kind}")
        memory = f"{firmware.arena_bytes:,} B of arena and {firmware.stack_bytes:,} B of stack"
        output.fact("ram", f"{memory}, measured")
    elif result.inputs_checked:
        output.fact("stack", f"{result.stack_bytes:,} B in the kernels, measured")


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
