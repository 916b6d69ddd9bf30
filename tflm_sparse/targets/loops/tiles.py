"""How the tile driver, custom_ops/kernels/tfs_tiled.c, shares out a call's pixels."""

from dataclasses import dataclass, replace

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed import Header
from tflm_sparse.targets.loops.call import Call
from tflm_sparse.targets.loops.table import Loop, Row, Tiling

_A_FEW = 4
"""A count of pixels. So many are left to a lesser tiling only for want of room."""


@dataclass(frozen=True)
class Sweep:
    """The tiles that one tiling computes."""

    tiling: Tiling
    loop: Loop | None
    """The tuned loop, or None for the general one."""
    fewest_pixels: int
    tiles: int = 0
    pixels: int = 0

    def has(self, trait: str) -> bool:
        return self.loop is not None and trait in self.loop.traits


@dataclass(frozen=True)
class TilePlan:
    header: Header
    sweeps: tuple[Sweep, ...]
    slides: bool = False
    left: int = 0
    """The pixels that no tile takes."""
    split: Row | None = None
    """The split driver's loop for the pixels left, or None if each entry looks its input up."""

    @property
    def switches(self) -> set[str]:
        names = {row.switch for row in (self.split, *(s.loop for s in self.sweeps)) if row}
        if self.sweeps and not self.header.geometry.is_pointwise:
            names.add("WINDOWS")
        if any(not s.loop or (self.header.wide_rows and not s.has("ANY_ROW")) for s in self.sweeps):
            names.add("GENERAL_ROWS")
        return names

    @property
    def main_switches(self) -> set[str]:
        """The switches, less those for the last pixels, which a tile can take instead."""
        needed = [s for s in self.sweeps if s is self.sweeps[0] or s.pixels >= _A_FEW]
        return replace(self, sweeps=tuple(needed)).switches


def _choices(call: Call) -> list[Sweep]:
    """The tilings that the driver goes through, from the most lanes down."""
    scheme = call.header.encoding.scheme
    *tiles, one_lane = (
        Sweep(t, next(call.counting(t.loops.get(scheme, ())), None), t.fewest_pixels)
        for t in call.counting(call.table.tilings)
    )
    if tiles and one_lane.loop and not tiles[0].loop:
        return [one_lane]
    if tiles and tiles[-1].loop and not one_lane.loop:
        tiles[-1] = replace(tiles[-1], fewest_pixels=1)
    return [*tiles, one_lane]


def _can_slide(call: Call, tiling: Tiling) -> bool:
    """Whether the tiling slides down the image, given room for a tile."""
    g = call.header.geometry
    overlaps = g.kernel[0] > g.stride[0] and g.dilation[0] == g.groups == 1
    width, lanes = g.output[1], tiling.lanes
    pays = -width % lanes * call.header.rows <= call.table.number("SLIDE_ROWS") * width
    return overlaps and width >= lanes > 1 and pays


def _tiles(call: Call, sweep: Sweep, left: int) -> int:
    """How many tiles the tiling takes of the `left` pixels."""
    header, lanes = call.header, sweep.tiling.lanes
    if sweep.loop and not sweep.has("PARTIAL") and header.geometry.pixels < lanes:
        return 0
    tile_bytes = header.columns * sweep.tiling.column_bytes
    if tile_bytes <= call.scratch_bytes or (lanes == 1 and header.geometry.is_pointwise):
        return left // lanes + (left % lanes >= sweep.fewest_pixels)
    borrowed_pixels = ceil_div(tile_bytes + 3, header.rows * call.element_bytes)
    return max(0, left - borrowed_pixels) // lanes


def plan(call: Call) -> TilePlan:
    g = call.header.geometry
    choices, left = _choices(call), g.pixels
    first = choices[0].tiling
    if _can_slide(call, first) and call.header.columns * first.column_bytes <= call.scratch_bytes:
        tiles = left // g.output[1] * ceil_div(g.output[1], first.lanes)
        sweep = replace(choices[0], tiles=tiles, pixels=tiles * first.lanes)
        return TilePlan(call.header, (sweep,), slides=True)
    sweeps = []
    split = next((row for row in call.table.splits if row.precision is first.precision), None)
    for sweep in choices:
        may_split = sweep is choices[-1] and left >= call.table.number("SPLIT_FEWEST")
        if split and may_split and (not sweep.loop or split.suits(call.fields)):
            break
        if tiles := _tiles(call, sweep, left):
            pixels = min(left, tiles * sweep.tiling.lanes)
            sweeps.append(Sweep(sweep.tiling, sweep.loop, sweep.fewest_pixels, tiles, pixels))
            left -= pixels
    return TilePlan(call.header, tuple(sweeps), left=left, split=split if left else None)


def scratch_sizes(call: Call) -> set[int]:
    """The amounts of scratch at which the plan changes."""
    tilings = [sweep.tiling for sweep in _choices(call)]
    if call.header.geometry.is_pointwise:
        tilings.pop()
    sizes = [call.header.columns * tiling.column_bytes for tiling in tilings]
    if tilings and _can_slide(call, tilings[0]):  # With room to advance, it is moved back less.
        sizes += [2 * sizes[0], 4 * sizes[0]]
    # The split driver gains from any room beyond its own.
    own = call.table.number("SPLIT_STACK_BYTES")
    between = (size for size in (2 * own, 4 * own, 8 * own) if size < max(sizes, default=0))
    return {0, *sizes, *(size for size in between if plan(replace(call, scratch_bytes=size)).split)}


def pixels_together(call: Call) -> int:
    return _choices(call)[0].tiling.lanes
