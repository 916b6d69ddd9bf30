"""How the tile driver, custom_ops/kernels/tfs_tiled.c, shares out a call's pixels."""

from dataclasses import dataclass, replace

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.targets.loops.call import Call
from tflm_sparse.targets.loops.table import Loop, Tiling


@dataclass(frozen=True)
class Sweep:
    """The tiles that one tiling computes."""

    tiling: Tiling
    loop: Loop | None
    """None for the general loop."""
    fewest_pixels: int
    tiles: int = 0
    pixels: int = 0

    def has(self, trait: str) -> bool:
        return self.loop is not None and trait in self.loop.traits


@dataclass(frozen=True)
class TilePlan:
    sweeps: tuple[Sweep, ...]
    slides: bool = False
    direct_pixels: int = 0
    """Those left with no room for any tile."""

    @property
    def switches(self) -> set[str]:
        return {sweep.loop.switch for sweep in self.sweeps if sweep.loop}

    @property
    def main_switches(self) -> set[str]:
        """Without those for the last pixels, which a tile can take in their place."""
        return replace(self, sweeps=self.sweeps[:1]).switches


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
    """Whether it does, given room for a tile."""
    g = call.header.geometry
    overlaps = g.kernel[0] > g.stride[0] and g.dilation[0] == g.groups == 1
    return overlaps and tiling.lanes > 1 and g.output[1] % tiling.lanes == 0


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
    choices, left = _choices(call), call.header.geometry.pixels
    first = choices[0].tiling
    if _can_slide(call, first) and call.header.columns * first.column_bytes <= call.scratch_bytes:
        return TilePlan((replace(choices[0], tiles=left // first.lanes, pixels=left),), slides=True)
    sweeps = []
    for sweep in choices:
        if tiles := _tiles(call, sweep, left):
            pixels = min(left, tiles * sweep.tiling.lanes)
            sweeps.append(Sweep(sweep.tiling, sweep.loop, sweep.fewest_pixels, tiles, pixels))
            left -= pixels
    return TilePlan(tuple(sweeps), direct_pixels=left)


def scratch_sizes(call: Call) -> set[int]:
    """The amounts of scratch at which the plan changes."""
    tilings = [sweep.tiling for sweep in _choices(call)]
    if call.header.geometry.is_pointwise:
        tilings.pop()
    sizes = [call.header.columns * tiling.column_bytes for tiling in tilings]
    if tilings and _can_slide(call, tilings[0]):  # With room to advance, it is moved back less.
        sizes += [2 * sizes[0], 4 * sizes[0]]
    return {0, *sizes}


def pixels_together(call: Call) -> int:
    return _choices(call)[0].tiling.lanes
