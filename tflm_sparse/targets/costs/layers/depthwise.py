"""The work of the depthwise driver and its loops, as named counts."""

from collections import Counter, defaultdict

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.targets.costs.layers.depthwise_loops import LOOPS, Jobs, is_rectified
from tflm_sparse.targets.loops import Call
from tflm_sparse.targets.loops.depthwise import DepthwisePlan

_LARGEST_SMALL_GAIN = 7


def work(call: Call, plan: DepthwisePlan, entries: int) -> dict[str, float]:
    header, g, rows = call.header, call.header.geometry, call.header.rows
    counts: defaultdict[str, float] = defaultdict(float, call=1)
    traits = plan.loop.traits if plan.loop else frozenset()
    lines = ceil_div(call.table.number("PATCH_PIXELS"), g.output[1])
    patches = g.batches * (1 if "WHOLE_IMAGES" in traits else ceil_div(g.output[0], lines))
    runs = _runs(rows, call.shift, plan.expanded_rows)
    counts["run"] = sum(runs.values())
    if plan.expanded_rows:  # Each slice of a call in place decodes its way from the first row.
        decoded = (ceil_div(rows, call.shift or rows) + 1) / 2
        counts["expanded row"], counts["expanded entry"] = rows * decoded, entries * decoded
        counts["expanded column"] = rows * decoded * header.columns
    if call.shift:
        counts["homed word"] = g.pixels * call.shift * call.element_bytes / 4
        counts["homed pixel"] = g.pixels
    if header.has_narrow_range:
        counts["clamp"] = g.pixels * rows

    usual, alone = _shares(call, plan)
    together = call.shift or rows
    most = rows if "ORDERLY" in traits and patches == 1 else together
    most = most if rows == g.channels else rows // g.channels
    general_rows: float = rows - usual - alone
    for share, cuts in (usual / rows, (1 - usual / rows) * usual / rows), (alone / rows, 1.0):
        for (run_rows, step), times in runs.items() if share else ():
            assert plan.loop
            each = max(1, share / (ceil_div(run_rows, most) / run_rows + cuts))
            jobs = Jobs(patches, each, step, together, plan.whole_images)
            found = {"job": patches / each, "row": patches, **LOOPS[plan.loop.function](call, jobs)}
            general_rows += found.pop("left", 0) * share * run_rows * times
            for name, count in found.items():
                counts[f"{plan.loop.function} {name}"] += count * share * run_rows * times
    if plan.loop and header.wide_rows and "TAKES_ALL" not in traits:
        counts["sorted row"], counts["sorted wide row"] = rows, header.wide_rows
    counts["general row"] = patches * general_rows
    counts["general output"] = g.pixels * general_rows
    counts["general line"] = g.pixels * g.kernel[0] * general_rows
    counts["general tap"] = g.pixels * header.columns * general_rows
    counts["general product"] = general_rows and g.taps_inside * general_rows
    return counts


def _shares(call: Call, plan: DepthwisePlan) -> tuple[int, int]:
    """The rows that the tuned loop takes among others, and those that it takes one by one."""
    header, small = call.header, call.header.small_wide_exponents
    if plan.loop is None:
        return 0, 0
    traits = plan.loop.traits
    if "TAKES_ALL" in traits:
        return header.rows, 0
    if "TAKES_FRACTIONS" in traits:
        takes_gains = "TAKES_SMALL_GAINS" in traits and is_rectified(header)
        gains = takes_gains * sum(0 <= exponent <= _LARGEST_SMALL_GAIN for exponent in small)
        return header.rows - header.gains + gains, 0
    alone = ("TRIES_WIDE" in traits) * sum(exponent < 0 for exponent in small)
    return header.rows - header.wide_rows, alone


def _runs(rows: int, shift: int, expanded_rows: int) -> Counter[tuple[int, int]]:
    """How often the driver takes so many rows together, with such a step between their pixels."""
    runs: Counter[tuple[int, int]] = Counter()
    # The first slice of a call in place goes to scratch, where its pixels lie closer.
    most = shift if shift and expanded_rows else rows
    later, last = divmod(rows - shift, most)
    for length, step, times in (shift, shift, 1), (most, rows, later), (last, rows, 1):
        whole, rest = divmod(length, expanded_rows or rows)
        runs[expanded_rows or rows, step] += whole * times
        runs[rest, step] += bool(rest) * times
    return +runs
