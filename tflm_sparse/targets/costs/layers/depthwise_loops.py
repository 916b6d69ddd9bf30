"""The work of each tuned depthwise loop for one row, as named counts."""

from collections.abc import Callable
from typing import NamedTuple

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed import Header
from tflm_sparse.targets.costs.layers import pieces
from tflm_sparse.targets.loops import Call

_LONGEST_STEP = 0xFFFF
_CHUNK = 16
_LANES = 4
_VECTOR = 16
_BLOCK = 6
_USUAL_LINES = 6


class Jobs(NamedTuple):
    """How the driver hands rows to a loop."""

    patches: int
    rows: float
    """The number of rows in a job."""
    output_step: int
    together: int
    whole_images: bool


def is_rectified(header: Header) -> bool:
    return header.limits[0] >= header.zero_points[1]


def _small(call: Call, jobs: Jobs) -> dict[str, float]:
    return {}


def _slides_downwards(call: Call, jobs: Jobs) -> tuple[bool, list[bool]]:
    """Whether a 3x3 loop slides downwards, and by axis whether input and output keep in step."""
    g = call.header.geometry
    height, width = g.batches * g.output[0] / jobs.patches, g.output[1]
    steps = [(g.channels * g.input[1], jobs.output_step * width), (g.channels, jobs.output_step)]
    equal = [input_step == output_step for input_step, output_step in steps]
    possible = g.stride[0] <= 2 and steps[0][0] <= _LONGEST_STEP
    return possible and height > (1 if equal[0] else 3) * width, equal


def _slide(call: Call, jobs: Jobs) -> dict[str, float]:
    g = call.header.geometry
    downwards = g.input[0] < 3 or _slides_downwards(call, jobs)[0]
    along, across = (0, 1) if downwards else (1, 0)
    parts = jobs.patches if downwards else g.batches
    return {
        f"stride {g.stride[along]} output": g.pixels,
        f"stride {g.stride[along]} line": parts * g.output[across],
        "edge": parts * (3 * g.output[across] - g.inside(across)),
    }


def _dsp_slide(call: Call, jobs: Jobs) -> dict[str, float]:
    header, g = call.header, call.header.geometry
    downwards, equal = _slides_downwards(call, jobs)
    along, across = (0, 1) if downwards else (1, 0)
    parts = jobs.patches if downwards else g.batches
    lines, edges = parts * g.output[across], parts * g.edge_count(across)
    length = g.pixels / lines
    quick = (equal[along] and is_rectified(header)) * (1 - header.wide_rows / header.rows)
    counts = {"image": quick * g.batches if jobs.whole_images else 0}
    for kind, share in ("quick", 0 if jobs.whole_images else quick), ("full", 1 - quick):
        loop = f"{kind} {g.stride[0]}"
        counts[f"{loop} output"] = share * (lines - edges) * length
        counts[f"{loop} line"] = share * (lines - edges)
        counts[f"{loop} edge output"] = share * edges * length
        counts[f"{loop} edge"] = share * edges
    return counts | {"full row": (1 - quick) * jobs.patches}


def _plane(call: Call, jobs: Jobs) -> dict[str, float]:
    g, longest = call.header.geometry, call.table.number("PLANE_TAPS")

    def effort(a: int) -> int:
        blocks = g.output[1 - a] * ceil_div(g.output[a], _BLOCK)
        return blocks * (g.kernel[1 - a] * (g.kernel[a] // 2 + 2) + 7)

    def inputs(a: int, outputs: int) -> int:
        return (outputs - 1) * g.stride[a] + g.kernel[a]

    def fitting(a: int, inputs: int) -> int:
        return max(0, (inputs - g.kernel[a]) // g.stride[a] + 1)

    def cut(a: int, most: int) -> tuple[int, int, float]:
        """Along an axis, the patches, their blocks, and the inputs that they copy."""
        phases = min(g.dilation[a], g.output[a])
        whole, rest = divmod(ceil_div(g.output[a], phases), most)
        count, blocks = whole + bool(rest), whole * ceil_div(most, _BLOCK) + ceil_div(rest, _BLOCK)
        overlap = (count - 1) * phases * (g.kernel[a] - g.stride[a])
        copied = min(g.input[a], phases * inputs(a, ceil_div(g.output[a], phases))) + overlap
        return phases * count, phases * blocks, max(copied, 0)

    downwards = g.kernel[0] > longest or (g.kernel[1] <= longest and effort(0) < effort(1))
    along, across = (0, 1) if downwards else (1, 0)
    runs, taps = g.kernel[across], g.kernel[along]
    if taps > longest:
        runs, taps = ceil_div(taps, longest - 1), longest - 1
    pairs = max(2, taps // 2 + 1)
    room = call.table.number("PLANE_BYTES") // 4 - 2 * runs * pairs - 1
    length = fitting(along, room // inputs(across, min(g.output[across], _USUAL_LINES)) * 2)
    if length < g.output[along]:
        length = max(_BLOCK, length // _BLOCK * _BLOCK)
    pitch = ceil_div(inputs(along, min(length, g.output[along])), 2)
    columns, blocks, width = cut(along, min(length, g.output[along]))
    bands, _, height = cut(across, fitting(across, room // pitch))
    patches, lines = g.batches * bands * columns, g.batches * g.output[across]
    rows = min(jobs.rows, jobs.together) if bands * columns > 1 else jobs.rows
    copies = g.batches / (1 if call.header.rows == g.channels else rows)
    is_padded = g.edge_count(0) or g.edge_count(1)
    return {
        "job": g.batches / rows,
        "patch": patches / rows,
        "filled word": bool(is_padded) * g.batches * columns * height * pitch / rows,
        "row": patches,
        "weight": patches * call.header.columns,
        "weight run": patches * runs,
        "copied line": copies * height * columns,
        "copied input": copies * height * width,
        "line": lines * columns,
        "block": lines * blocks,
        "output": g.pixels,
        f"stride {g.stride[along]} run": lines * blocks * runs,
        f"stride {g.stride[along]} pair": lines * blocks * runs * pairs,
    }


def _quads(call: Call, jobs: Jobs) -> dict[str, float]:
    header, g = call.header, call.header.geometry
    lists = g.batches * ceil_div(g.pixels // g.batches, call.table.number("QUAD_PIXELS"))
    rows = round(min(jobs.rows, jobs.together) if lists > g.batches else jobs.rows)
    left = rows % _LANES if rows < _LANES or rows > jobs.together else 0
    quads, (ys, xs) = ceil_div(rows - left, _LANES) / rows, (g.inside(0), g.inside(1))
    runs = g.output[0] * xs if g.kernel[0] > g.kernel[1] else ys * g.output[1]
    taps = g.batches * ys * xs
    unfolds = taps < g.pixels * header.columns and header.zero_points[0] != 0
    return {
        "left": left / rows,
        "job": g.batches / rows,
        "listed pixel": bool(quads) * g.pixels / rows,
        "row": lists * quads,
        "summed tap": lists * quads * header.columns * unfolds,
        "pixel": g.pixels * quads,
        "run": g.batches * runs * quads,
        "tap": taps * quads,
        "unaligned tap": taps * quads * bool(g.channels % _LANES),
    }


def _window(call: Call, jobs: Jobs) -> dict[str, float]:
    rows = round(jobs.rows)
    quads = ceil_div(rows, _LANES) / rows * (rows >= _LANES)
    taps = quads * call.header.columns
    return {
        "left": rows < _LANES,
        "row": quads,
        "tap": taps,
        "unaligned tap": taps * bool(call.header.rows % _LANES),
    }


def _lanes(call: Call, jobs: Jobs) -> dict[str, float]:
    header, g, rows = call.header, call.header.geometry, round(jobs.rows)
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


def _vectors(call: Call, jobs: Jobs) -> dict[str, float]:
    header, g = call.header, call.header.geometry
    width = min(round(jobs.rows), jobs.together, _VECTOR)
    groups = ceil_div(round(jobs.rows), width) / round(jobs.rows)
    is_narrow = width == g.channels == jobs.output_step and width <= _VECTOR // 2
    is_packed = [is_narrow and g.stride[0] == g.input[1] == 1, is_narrow and g.stride[1] == 1]
    taller = g.batches * g.output[0] > jobs.patches * g.output[1] and not is_packed[1]
    downwards = taller if g.kernel[0] == g.kernel[1] else g.kernel[0] > g.kernel[1]
    along, across = (0, 1) if downwards else (1, 0)
    taps, edges = g.kernel[along], g.edge_count(along)
    middle = ceil_div(g.output[along] - edges, _VECTOR // width if is_packed[along] else 1)
    lines, runs = g.batches * g.output[across], g.batches * g.inside(across)
    parts = jobs.patches / g.batches if downwards else 1
    slow = min(lines, g.batches * (g.edge_count(across) + 1)) * parts
    edge = "edge threes" if taps == 3 else "edge"
    usual = "threes" if taps == 3 else "fives" if taps == 5 else "taps"
    if width < _VECTOR:
        usual = "partial threes" if taps == 3 else edge
    wide = 1 - (1 - header.wide_rows / header.rows) ** width
    counts = {
        "row": jobs.patches,
        "copied tap" if width == _VECTOR else "gathered tap": jobs.patches * header.columns,
        "sorted group": jobs.patches * bool(header.wide_rows),
        "line": lines * parts,
        "tested run": slow * g.kernel[across],
        "padded tap": (lines * g.kernel[across] - runs) * taps * parts,
        "segment": lines * (bool(middle) * parts + min(edges, 2)),
        "wide vector": wide * lines * (middle + edges),
    }
    for routine, vectors in (usual, middle), (edge, edges):
        for name, count in ("vector", lines), ("run", runs), ("tap", runs * taps):
            counts[f"{routine} {name}"] = counts.get(f"{routine} {name}", 0) + vectors * count
    return {name: count * groups for name, count in counts.items()}


def _channels(call: Call, jobs: Jobs) -> dict[str, float]:
    return pieces.depthwise(call.header, jobs.rows)


LOOPS: dict[str, Callable[[Call, Jobs], dict[str, float]]] = {
    "tfs_depthwise_slide": _slide,
    "tfs_portable_depthwise_lanes": _lanes,
    "tfs_portable_depthwise_2x2": _small,
    "tfs_portable_depthwise_3x3": _small,
    "tfs_dsp_depthwise_slide": _dsp_slide,
    "tfs_dsp_depthwise_plane": _plane,
    "tfs_dsp_depthwise_quads": _quads,
    "tfs_dsp_depthwise_window": _window,
    "tfs_helium_depthwise": _vectors,
    "tfs_portable_int16_depthwise": _channels,
    "tfs_portable_float_depthwise": _channels,
}
"""Each loop's counter, by name. It may count "job", "row" and rows "left" to the general loop."""
