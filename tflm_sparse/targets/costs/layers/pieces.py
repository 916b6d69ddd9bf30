"""The work of the piece driver, and of the depthwise loops of its types, as named counts."""

from collections import defaultdict

from tflm_sparse.base.rounding import ceil_div, round_up
from tflm_sparse.ops.layers import Precision
from tflm_sparse.packed import Header
from tflm_sparse.targets.loops import Call
from tflm_sparse.targets.loops.pieces import SUM_PIXELS, SUM_ROWS, PiecePlan, Sweep, unit

Counts = defaultdict[str, float]
_PASS = 4
_UNROLLED = 4


def work(call: Call, plan: PiecePlan, entries: int) -> Counts:
    counts: Counts = defaultdict(float, call=1)
    for sweep in plan.sweeps:
        for name, count in _sweep(call, sweep).items():
            counts[name] += count * sweep.times * call.header.geometry.groups
    return counts


def _sweep(call: Call, sweep: Sweep) -> dict[str, float]:
    """The work of a sweep, for one group of one gathering of pixels."""
    header, lanes = call.header, sweep.lanes
    rows, columns = header.rows // header.geometry.groups, header.columns
    if rows < _PASS:
        blocks, passes, stored = rows, rows, rows
    else:
        most = SUM_ROWS if lanes > 1 else SUM_ROWS * SUM_PIXELS
        blocks = ceil_div(rows - rows % _PASS, most) + (rows % _PASS > 0)
        passes, stored = ceil_div(rows, _PASS), round_up(rows, _PASS)
    is_int16, stretch = header.precision is Precision.INT16X8, call.table.number("INT16_STRETCH")
    pieces = ceil_div(columns, min(sweep.width, stretch) if is_int16 else sweep.width)
    units, way = ceil_div(columns, unit(call)), "lanes" if lanes > 1 else "pixel"
    gathers = (1, 1) if sweep.width == columns else (blocks, pieces)
    return {
        "group": 1,
        f"{way} block": blocks,
        f"{way} piece": blocks * pieces,
        f"{way} piece pass": passes * pieces,
        f"{way} unit": passes * units,
        f"{way} odd unit": passes * (units % _UNROLLED),
        "unaligned unit": passes * units * (is_int16 and columns % 4 > 0),
        "carried sum": is_int16 * stored * lanes * ((columns - 1) // stretch),
        **finishing(header, stored, lanes),
        **{name: count * lanes for name, count in _gathering(call, *gathers).items()},
    }


def finishing(header: Header, rows: float, pixels: int) -> dict[str, float]:
    """The work of storing `rows` rows of a block of sums, for one pixel or for several."""
    in_32_bits = header.precision is Precision.INT16X8 and not header.int64_sums
    return {f"{'lanes' if pixels > 1 else 'pixel'} row{' in 32 bits' * in_32_bits}": rows}


def _gathering(call: Call, times: int, pieces: int) -> dict[str, float]:
    """The work of gathering one lane's window `times` over, in so many pieces."""
    g, columns = call.header.geometry, call.header.columns
    inside = g.taps_inside / (g.pixels * g.kernel[0] * g.kernel[1])
    runs = g.inside(0) / g.output[0]
    if g.groups > 1 or g.dilation[1] > 1:
        runs *= g.inside(1) / g.output[1]
    elif g.kernel[1] == g.input[1] == g.inside(1) / g.output[1] and g.dilation[0] == 1:
        runs = 1
    is_ragged = round(columns * inside / max(runs, 1)) % max(unit(call), _UNROLLED) > 0
    return {
        "window": (not g.is_pointwise) / g.groups,
        "gathered lane": times * pieces,
        "run": times * (runs + pieces - 1),
        "ragged run": times * runs * is_ragged,
        "skipped run": times * runs * (pieces - 1) / 2,
        "gathered column": times * columns * inside,
        "cleared column": times * columns * min(1, 6 * (1 - inside)),
    }


def depthwise(header: Header, job_rows: float) -> dict[str, float]:
    """The work of one row of a depthwise layer, whose jobs have `job_rows`."""
    g, rows = header.geometry, round(job_rows)
    kind = "channels" if header.rows == g.channels else "multiplied"
    lines = g.pixels if g.kernel[1] == 1 else g.batches * g.inside(0) * g.output[1]
    counts = {"chunk pixel": g.pixels * ceil_div(rows, SUM_ROWS) / rows}
    counts |= finishing(header, g.pixels / SUM_PIXELS, SUM_PIXELS)
    for lanes, passes in (8, rows // 8), (4, rows % 8 // 4), (1, rows % 4):
        for name, count in ("pixel", g.pixels), ("line", lines), ("tap", g.taps_inside):
            counts[f"x{lanes} {kind} {name}"] = count * passes / rows
    return counts
