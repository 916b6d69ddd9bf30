"""The work of Helium's dense driver, as named counts."""

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.ops.layers import Geometry
from tflm_sparse.packed import Header
from tflm_sparse.packed.formats import Scheme
from tflm_sparse.targets.loops.bands import FOUR_ROWS, TRIPLE, Bands
from tflm_sparse.targets.loops.tilings import HELIUM_LANES, is_pointwise


def edge_count(g: Geometry, axis: int) -> int:
    """How many windows along the axis have a tap in the padding."""
    room = g.input[axis] - (g.kernel[axis] - 1) * g.dilation[axis]
    first, end = (ceil_div(g.padding[axis] + limit, g.stride[axis]) for limit in (0, room))
    return g.output[axis] - max(0, min(end, g.output[axis]) - first)


def band_work(header: Header, entries: int, bands: Bands) -> dict[str, float]:
    g, scheme = header.geometry, header.encoding.scheme
    rows = header.rows // g.groups
    sweeps = g.groups * ceil_div(rows, bands.rows)
    triples = ceil_div(g.pixels, TRIPLE)
    blocks = ceil_div(g.pixels // TRIPLE * TRIPLE, bands.pixels) + (g.pixels % TRIPLE > 0)
    pairs, fours = (g.groups * ceil_div(rows, size) for size in (2, FOUR_ROWS))
    counts: dict[str, float] = {
        "sweep": sweeps,
        "block": sweeps * blocks,
        "block of four rows": fours * blocks,
        "pair": pairs * triples,
        "pair vector": pairs * triples * ceil_div(header.columns, HELIUM_LANES),
        "four rows": fours * triples,
        "wide block": header.wide_rows * blocks,
        "wide triple": header.wide_rows * triples,
    }
    if scheme is not Scheme.DENSE:
        counts[f"{scheme.name} entry"] = entries
        counts[f"{scheme.name} row"] = header.rows
        counts["mask" if scheme is Scheme.BITMAP else "zeroed"] = header.rows * header.columns / 32
    if not is_pointwise(g):
        counts |= {name: sweeps * count for name, count in _copying(header, blocks).items()}
    return {f"band {name}": count for name, count in counts.items()}


def _copying(header: Header, blocks: int) -> dict[str, float]:
    g = header.geometry
    depth, lines = g.channels // g.groups, g.batches * g.output[0]
    taps = g.kernel[1] if g.groups == g.dilation[1] == 1 else 1
    edges = lines * edge_count(g, 1)
    segments = blocks + lines
    runs_each = g.kernel[0] * g.kernel[1] / taps
    vectors = ceil_div(taps * depth, HELIUM_LANES)
    return {
        "copied block": blocks,
        "copied segment": segments,
        "copied edge": edges,
        "copied line": (segments + edges) * runs_each,
        "zeroed vector": edges * header.columns / HELIUM_LANES,
        "short run" if vectors == 1 else "long run": g.pixels * runs_each,
        "copied vector": g.pixels * runs_each * vectors,
    }
