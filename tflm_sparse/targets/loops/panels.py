"""How the panel driver, custom_ops/kernels/dsp/tfs_dsp_panels.c, uses its scratch."""

from dataclasses import dataclass
from functools import cached_property

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed import Header
from tflm_sparse.targets.loops.call import Call
from tflm_sparse.targets.loops.table import Row

LANES = 3
PANEL_ROWS = 4
_COLUMN_BYTES = 8
_END_BYTES = 52
_STEPS_OFFERED = (2, 3, 4, 6, 9, 16, 32)


class Walk:
    """A call's image as strips, in which three pixels step along its longer axis."""

    def __init__(self, header: Header) -> None:
        g = header.geometry
        self.along = along = 0 if g.output[0] > g.output[1] else 1
        self.width, self.lines = g.output[along], g.output[1 - along]
        self.taps, self.taps_across = g.kernel[along], g.kernel[1 - along]
        self.advance = min(g.stride[along], self.taps)
        self.hop = g.stride[along] if self.taps == 1 else g.dilation[along]
        self.third = ceil_div(self.width, LANES)
        self.longest = self.width if self.lines >= LANES else self.third
        if self.hop * self.advance != g.stride[along]:
            self.longest = 1
        self.panels = ceil_div(header.rows, PANEL_ROWS)
        self.row_bytes = header.columns * _COLUMN_BYTES
        self.panel_bytes = self.row_bytes + _END_BYTES
        self.switches = [] if g.is_pointwise and g.output[0] == 1 else ["WINDOWS"]
        self.switches += ["SIGNED_PANELS"] * (header.zero_points[1] != -128)
        self.expanded_bytes = PANEL_ROWS * header.columns * header.encoding.scheme.has_masks
        self.step_bytes = self.row_bytes // self.taps * self.advance

    @cached_property
    def steps(self) -> int:
        return self.lines // LANES * self.width + self.lines % LANES * self.third

    def strips(self, most: int) -> int:
        """The number of strips, if none has over `most` steps."""
        whole, rest = divmod(self.lines, LANES)
        return whole * ceil_div(self.width, most) + rest * ceil_div(self.third, most)

    def strip_bytes(self, steps: int) -> int:
        return self.row_bytes + (steps - 1) * self.step_bytes


@dataclass(frozen=True)
class PanelPlan:
    driver: Row
    walk: Walk
    strips: int
    sweeps: int
    """How often the weights are spread."""
    holds_all: bool

    @property
    def switches(self) -> set[str]:
        return {self.driver.switch, *self.walk.switches}

    main_switches = switches


def plan(call: Call, driver: Row) -> PanelPlan | None:
    """The driver's plan for the call, or None if it declines for want of room."""
    walk = Walk(call.header)
    scratch_bytes = call.scratch_bytes - walk.expanded_bytes
    held = (scratch_bytes - walk.strip_bytes(2)) // walk.panel_bytes
    if held < 1:
        return None
    holds_all = held >= walk.panels
    room = scratch_bytes - walk.panel_bytes * (walk.panels if holds_all else 1)
    most = min(walk.longest, (room - walk.row_bytes) // walk.step_bytes + 1)
    slots = min(room // walk.strip_bytes(most), call.table.number("PANEL_STRIPS"))
    strips = walk.strips(most)
    return PanelPlan(driver, walk, strips, 1 if holds_all else ceil_div(strips, slots), holds_all)


def scratch_sizes(call: Call) -> set[int]:
    """The amounts of scratch worth offering."""
    walk = Walk(call.header)
    slots = min(walk.strips(walk.longest), call.table.number("PANEL_STRIPS"))

    def tile_bytes(steps: int) -> int:
        """The bytes of a tile of about that many steps, in strips that come out even."""
        length = ceil_div(walk.longest, ceil_div(walk.longest, steps))
        count = min(slots, steps // length) if length == walk.longest else 1
        return max(count * walk.strip_bytes(length), walk.strip_bytes(2))

    tiles = sorted({walk.expanded_bytes + tile_bytes(steps) for steps in _STEPS_OFFERED})
    all_panels = walk.panels * walk.panel_bytes
    one = {walk.panel_bytes + tile for tile in tiles}
    if walk.steps <= _STEPS_OFFERED[-1] and max(one) < all_panels:
        return one
    return {size for size in one if size < all_panels} | {all_panels + tile for tile in tiles[::2]}


def pixels_together(call: Call) -> int:
    return LANES
