"""The work of the depthwise driver and its loops, as named counts."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed import Header
from tflm_sparse.targets.loops import Call
from tflm_sparse.targets.loops.depthwise import DepthwisePlan

_LONGEST_STEP = 0xFFFF
_CHUNK = 16
_LANES = 4
_VECTOR = 16


@dataclass(frozen=True)
class _Jobs:
    """How the driver hands rows to a loop."""

    patches: int
    rows: float
    """In a job."""
    output_step: int


def work(call: Call, plan: DepthwisePlan, entries: int) -> dict[str, float]:
    header, g, rows = call.header, call.header.geometry, call.header.rows
    counts: defaultdict[str, float] = defaultdict(float, call=1)
    lines = ceil_div(call.table.number("PATCH_PIXELS"), g.output[1])
    patches = g.batches * ceil_div(g.output[0], lines)
    runs = _runs(rows, call.shift, plan.expanded_rows)
    counts["run"] = sum(runs.values())
    counts["patch"] = counts["run"] * patches
    if plan.expanded_rows:  # Each slice of a call in place decodes its way from the first row.
        decoded = (ceil_div(rows, call.shift or rows) + 1) / 2
        counts["expanded row"], counts["expanded entry"] = rows * decoded, entries * decoded
        counts["expanded column"] = rows * decoded * header.columns
    if call.shift:
        counts["homed word"] = g.pixels * call.shift * call.element_bytes / 4
        counts["homed pixel"] = g.pixels
    if header.has_narrow_range:
        counts["clamp"] = g.pixels * rows

    def add(function: str, share: float, cuts: float) -> None:
        """Counts a share of the rows, in jobs that are cut short `cuts` times for each row."""
        for (run_rows, step), times in runs.items() if share else ():
            whole = run_rows if rows == g.channels else min(run_rows, rows // g.channels)
            jobs = _Jobs(patches, max(1, share / (1 / whole + cuts)), step)
            each = _LOOPS[function](header, jobs) | {"job": patches / jobs.rows, "row": patches}
            for name, count in each.items():
                counts[f"{function} {name}"] += count * share * run_rows * times

    general_rows, wide = header.wide_rows if plan.usual else rows, header.wide_rows / rows
    if plan.usual and "SPANS_WIDE" in plan.usual.traits:
        add(plan.usual.function, 1, 0)
    elif plan.usual:
        add(plan.usual.function, 1 - wide, wide * (1 - wide))
    if plan.wide:
        largest = call.table.number("SLIDE_LARGEST_EXPONENT") if _is_rectified(header) else -1
        taken = sum(exponent <= largest for exponent in header.small_wide_exponents)
        add(plan.wide.function, taken / rows, 1)
        general_rows -= taken
    counts["general row"] = patches * general_rows
    counts["general output"] = g.pixels * general_rows
    counts["general line"] = general_rows and g.batches * g.inside(0) * g.output[1] * general_rows
    counts["general tap"] = general_rows and g.taps_inside * general_rows
    return counts


def _runs(rows: int, shift: int, expanded_rows: int) -> Counter[tuple[int, int]]:
    """How often the driver takes so many rows together, with such a step between their pixels."""
    runs: Counter[tuple[int, int]] = Counter()
    # The first slice of a call in place goes to scratch, where its pixels lie closer.
    later, last = divmod(rows - shift, shift or rows)
    for length, step, times in (shift, shift, 1), (shift or rows, rows, later), (last, rows, 1):
        whole, rest = divmod(length, expanded_rows or rows)
        runs[expanded_rows or rows, step] += whole * times
        runs[rest, step] += bool(rest) * times
    return +runs


def _is_rectified(header: Header) -> bool:
    return header.limits[0] >= header.zero_points[1]


def _small(header: Header, jobs: _Jobs) -> dict[str, float]:
    return {}


def _slide(header: Header, jobs: _Jobs) -> dict[str, float]:
    g = header.geometry
    height, width = g.batches * g.output[0] / jobs.patches, g.output[1]
    steps = [(g.channels * g.input[1], jobs.output_step * width), (g.channels, jobs.output_step)]
    equal = [input_step == output_step for input_step, output_step in steps]
    possible = g.stride[0] <= 2 and max(steps[0]) <= _LONGEST_STEP
    downwards = g.input[0] < 3 or (possible and height > (1 if equal[0] else 3) * width)
    along, across = (0, 1) if downwards else (1, 0)
    edges = 3 * g.output[across] - g.inside(across)
    quick = equal[along] and _is_rectified(header)
    if quick and g.input == g.output == (3, 3):
        return {"image": g.batches}
    loop = f"{'quick' if quick else 'full'} {g.stride[along]}"
    return {
        f"{loop} output": g.pixels,
        f"{loop} line": g.pixels / (height if downwards else width),
        "edge": edges * (jobs.patches if downwards else g.batches),
    }


def _lanes(header: Header, jobs: _Jobs) -> dict[str, float]:
    g, rows = header.geometry, round(jobs.rows)
    lanes = _LANES if rows >= _LANES else 1
    passes, chunks = ceil_div(rows, lanes) / rows, ceil_div(rows, _CHUNK) / rows
    ys, xs = g.inside(0), g.inside(1)
    runs = g.output[0] * xs if g.kernel[0] > g.kernel[1] else ys * g.output[1]
    taps = g.batches * ys * xs
    unfolds = taps < g.pixels * header.columns and header.zero_points[0] != 0
    loop = f"x{lanes} {'channels' if header.rows == g.channels else 'multiplied'}"
    return {
        "chunk": jobs.patches * chunks,
        "chunk pixel": g.pixels * chunks,
        "unfolded tap": jobs.patches * header.columns * unfolds,
        f"x{lanes} pixel": g.pixels * passes,
        f"x{lanes} run": g.batches * runs * passes,
        f"{loop} tap": taps * passes,
    }


def _vectors(header: Header, jobs: _Jobs) -> dict[str, float]:
    g, rows = header.geometry, round(jobs.rows)
    vectors = ceil_div(rows, _VECTOR) / rows
    lines = min(g.batches * g.output[0], g.batches * g.edge_count(0) + jobs.patches)
    regions = lines * min(g.output[1], g.edge_count(1) + 1)
    whole = rows // _VECTOR / rows if header.rows == g.channels else 0
    taps = g.taps_inside
    return {
        "region": regions / rows,
        "listed tap": regions * header.columns / rows,
        "region vector": regions * vectors,
        "region vector tap": regions * vectors * header.columns,
        "vector": g.pixels * vectors,
        "whole tap": taps * whole,
        "partial tap": taps * (vectors - whole),
    }


_LOOPS: dict[str, Callable[[Header, _Jobs], dict[str, float]]] = {
    "tfs_depthwise_slide": _slide,
    "tfs_portable_depthwise_lanes": _lanes,
    "tfs_portable_depthwise_2x2": _small,
    "tfs_portable_depthwise_3x3": _small,
    "tfs_helium_depthwise": _vectors,
}
"""The work of each loop in the tables, for one row."""
