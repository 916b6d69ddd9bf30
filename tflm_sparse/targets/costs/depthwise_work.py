"""The work of the depthwise driver and its loops, as named counts."""

from collections import defaultdict

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed import Header
from tflm_sparse.packed.formats import Scheme
from tflm_sparse.targets.costs.helium_work import edge_count
from tflm_sparse.targets.loops.depthwise import LONGEST_STEP, rows_together, scalar_loop, tuned_loop
from tflm_sparse.targets.loops.tilings import HELIUM_LANES

_BAND_PIXELS = 256
_CHUNK = 16
_LANES = 4


def depthwise_work(header: Header, entries: int) -> dict[str, float]:
    g, rows = header.geometry, header.rows
    counts: defaultdict[str, float] = defaultdict(float)
    bands = g.batches * ceil_div(g.output[0], ceil_div(_BAND_PIXELS, g.output[1]))
    job_rows = min(rows_together(header), rows if rows == g.channels else rows // g.channels)
    if header.encoding.scheme is not Scheme.TAPS:
        counts["expanded row"] = rows
        counts["expanded entry"] = entries

    loop = tuned_loop(header)
    general_rows = header.wide_rows if loop else rows
    if scalar_loop(header) == "3X3" and _is_rectified(header) and header.target.isa != "portable":
        general_rows = 0  # Most wide rows are so for their exponent, which that loop can take.
    general = f"{header.precision.name} general"
    counts[f"{general} row"] = bands * general_rows
    counts[f"{general} output"] = g.pixels * general_rows
    counts[f"{general} line"] = g.batches * g.inside(0) * g.output[1] * general_rows
    counts[f"{general} tap"] = g.taps_inside * general_rows

    shares = {loop: rows - general_rows}
    if loop == "HELIUM":  # It runs over the wide rows too, which are then done again.
        shares = {loop: rows, "3X3": header.wide_rows - general_rows}
    for taker, taken in shares.items():
        if taker and taken:
            each_row = _LOOPS[taker](header, bands, job_rows)
            each_row |= {"job": bands / job_rows, "row": bands}
            counts.update({f"{taker} {name}": count * taken for name, count in each_row.items()})
    return {f"depthwise {name}": count for name, count in counts.items()}


def _is_rectified(header: Header) -> bool:
    return header.limits[0] >= header.zero_points[1]


def _small(header: Header, bands: int, job_rows: int) -> dict[str, float]:
    return {"output": header.geometry.pixels}


def _slide(header: Header, bands: int, job_rows: int) -> dict[str, float]:
    g = header.geometry
    height, width = g.batches * g.output[0] / bands, g.output[1]
    steps = [(g.channels * g.input[1], header.rows * width), (g.channels, header.rows)]
    equal = [input_step == output_step for input_step, output_step in steps]
    possible = g.stride[0] <= 2 and max(steps[0]) <= LONGEST_STEP
    downwards = possible and height > (1 if equal[0] else 3) * width
    along, across = (0, 1) if downwards else (1, 0)
    edges = 3 * g.output[across] - g.inside(across)
    quick = equal[along] and _is_rectified(header)
    if quick and g.input == g.output == (3, 3):
        return {"image": g.batches}
    loop = f"{'quick' if quick else 'full'} {g.stride[along]}"
    return {
        f"{loop} output": g.pixels,
        f"{loop} line": g.pixels / (height if downwards else width),
        "edge": edges * (bands if downwards else g.batches),
    }


def _lanes(header: Header, bands: int, job_rows: int) -> dict[str, float]:
    g = header.geometry
    lanes = _LANES if job_rows >= _LANES else 1
    passes = ceil_div(job_rows, lanes) / job_rows
    chunks = ceil_div(job_rows, _CHUNK) / job_rows
    ys, xs = g.inside(0), g.inside(1)
    runs = g.output[0] * xs if g.kernel[0] > g.kernel[1] else ys * g.output[1]
    padded = g.taps_inside < g.pixels * header.columns
    loop = f"x{lanes} {'channels' if header.rows == g.channels else 'multiplied'}"
    return {
        "chunk": bands * chunks,
        "chunk pixel": g.pixels * chunks,
        "unfolded tap": bands * header.columns * (padded and header.zero_points[0] != 0),
        f"x{lanes} pixel": g.pixels * passes,
        f"x{lanes} run": g.batches * runs * passes,
        f"{loop} tap": g.taps_inside * passes,
    }


def _helium(header: Header, bands: int, job_rows: int) -> dict[str, float]:
    g = header.geometry
    vectors = ceil_div(job_rows, HELIUM_LANES) / job_rows
    edge_lines, edge_pixels = (edge_count(g, axis) for axis in (0, 1))
    lines = min(g.batches * g.output[0], g.batches * edge_lines + bands)
    regions = lines * min(g.output[1], edge_pixels + 1)
    whole = job_rows // HELIUM_LANES / job_rows if header.rows == g.channels else 0
    return {
        "region": regions / job_rows,
        "listed tap": regions * header.columns / job_rows,
        "region vector": regions * vectors,
        "region vector tap": regions * vectors * header.columns,
        "vector": g.pixels * vectors,
        "whole tap": g.taps_inside * whole,
        "partial tap": g.taps_inside * (vectors - whole),
    }


_LOOPS = {"3X3": _slide, "LANES": _lanes, "SMALL": _small, "HELIUM": _helium}
