"""The work of Helium's dense driver, as named counts."""

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed import Header
from tflm_sparse.packed.formats import Scheme
from tflm_sparse.targets.loops import Call
from tflm_sparse.targets.loops.dense import FOUR_ROWS, TRIPLE, DensePlan

_VECTOR = 16
_MOST_HELD = 3
"""The most vectors that a row may have and still stay in registers."""


def work(call: Call, plan: DensePlan, entries: int) -> dict[str, float]:
    header = call.header
    g, scheme = header.geometry, header.encoding.scheme
    rows = header.rows // g.groups
    sweeps = g.groups * ceil_div(rows, plan.rows)
    triples = ceil_div(g.pixels, TRIPLE)
    blocks = ceil_div(g.pixels // TRIPLE * TRIPLE, plan.pixels) + (g.pixels % TRIPLE > 0)
    pairs, fours = (g.groups * ceil_div(rows, size) for size in (2, FOUR_ROWS))
    vectors = ceil_div(header.columns, _VECTOR)
    wide_fours = fours * (1 - (1 - header.wide_rows / header.rows) ** min(rows, FOUR_ROWS))
    counts: dict[str, float] = {
        "call": 1,
        "sweep": sweeps,
        "block": sweeps * blocks,
        "block of four rows": fours * blocks,
        "block of two rows": pairs * blocks * (vectors > 1),
        "four rows": fours * triples,
        "wide block": wide_fours * blocks,
        "wide triple": wide_fours * triples,
    }
    if vectors > _MOST_HELD:
        counts |= {"pair": pairs * triples, "pair vector": pairs * triples * vectors}
    else:
        counts[f"{vectors} held"] = (pairs if vectors > 1 else fours) * triples
    if scheme is not Scheme.DENSE:
        counts[f"{scheme.name} entry"] = entries
        counts[f"{scheme.name} row"] = header.rows
    if scheme not in (Scheme.DENSE, Scheme.NIBBLES):
        counts["mask" if scheme.has_masks else "zeroed"] = header.rows * header.columns / 32
    if not g.is_pointwise:
        counts |= {name: sweeps * count for name, count in _copying(header, blocks).items()}
    return counts


def _copying(header: Header, blocks: int) -> dict[str, float]:
    g = header.geometry
    depth, lines = g.channels // g.groups, g.batches * g.output[0]
    taps = g.kernel[1] if g.groups == g.dilation[1] == 1 else 1
    edges = lines * g.edge_count(1)
    segments = blocks + lines
    runs_each = g.kernel[0] * g.kernel[1] / taps
    vectors = ceil_div(taps * depth, _VECTOR)
    return {
        "copied block": blocks,
        "copied segment": segments,
        "copied edge": edges,
        "copied line": (segments + edges) * runs_each,
        "copying loop": (min(segments * vectors, g.pixels) + edges) * runs_each,
        "zeroed vector": edges * header.columns / _VECTOR,
        "copied run": g.pixels * runs_each,
        "copied vector": g.pixels * runs_each * vectors,
    }
