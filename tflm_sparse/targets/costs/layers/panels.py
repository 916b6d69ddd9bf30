"""The work of the panel driver, as named counts."""

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed.formats import Scheme
from tflm_sparse.packed.stretches import GROUP
from tflm_sparse.targets.loops import Call
from tflm_sparse.targets.loops.panels import LANES, PANEL_ROWS, PanelPlan


def work(call: Call, plan: PanelPlan, entries: int) -> dict[str, float]:
    header, walk = call.header, plan.walk
    g, columns = header.geometry, header.columns
    blocks, spread = walk.steps * walk.panels, plan.sweeps * walk.panels
    stretches = ceil_div(columns, header.stretch * GROUP)
    # One large scale sends its whole panel to the general finish.
    large = max(header.gains, sum(exponent > -2 for exponent in header.small_wide_exponents))
    general = 1 if stretches > 1 or header.rows < PANEL_ROWS else min(1, large / walk.panels)
    places = walk.steps * walk.advance + plan.strips * (walk.taps - walk.advance)
    # A strip that starts or ends at a side has places there, and a line at the top has all its own.
    sides = g.edge_count(walk.along) * walk.advance * walk.strips(walk.width) * walk.taps_across
    tops = min(walk.lines, g.edge_count(1 - walk.along)) * ceil_div(walk.taps_across - 1, 4)
    runs = places * walk.taps_across
    edges = min(runs, sides + tops * places * LANES / max(walk.lines, LANES))
    is_reordered = walk.along == 1 and min(g.kernel) > 1
    scheme = header.encoding.scheme
    expansions, nibble_panels = plan.sweeps * scheme.has_masks, spread * (scheme is Scheme.NIBBLES)
    return {
        "call": 1,
        "strip": plan.strips,
        "window strip": plan.strips * (not g.is_pointwise),
        "strip panel": plan.strips * walk.panels,
        "strip panel alone": plan.strips * walk.panels * (not plan.holds_all),
        "pixel run": (runs - edges) * (walk.taps_across > 1 or walk.hop > 1 or not walk.along),
        "pixel column": (runs - edges) * g.channels,
        "edge run": edges,
        "edge column": edges * g.channels,
        "panel": spread,
        "panel alone": spread * (not plan.holds_all),
        "panel reordered": spread * is_reordered,
        "panel tap": spread * is_reordered * walk.taps * walk.taps_across,
        "expanded panel": expansions * walk.panels,
        "expanded column": expansions * walk.panels * columns,
        f"{scheme.name} entry": expansions * entries * walk.panels * PANEL_ROWS / header.rows,
        "wide row": plan.sweeps * header.wide_rows,
        "panel column": spread * columns,
        "nibble column": nibble_panels * columns,
        "nibble run": nibble_panels * (walk.taps * walk.taps_across if is_reordered else 1),
        "block": blocks,
        "block column": blocks * columns,
        "block group": blocks * ceil_div(columns, GROUP),
        "signed block": blocks * (1 - general) * (header.zero_points[1] != -128),
        "general block": blocks * general,
        "stretch": blocks * (stretches - 1),
        "clamped output": g.pixels * header.rows * header.has_narrow_range,
    }
