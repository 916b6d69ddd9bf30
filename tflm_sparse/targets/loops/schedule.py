"""How the tile driver, custom_ops/kernels/tfs_tiled.c, will share out a layer's pixels."""

from dataclasses import dataclass

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.ops.layers.arithmetic import ACTIVATION_TYPES
from tflm_sparse.packed.header import Header
from tflm_sparse.targets.loops.bands import band_scratch_sizes
from tflm_sparse.targets.loops.depthwise import rows_together
from tflm_sparse.targets.loops.tilings import Tiling, is_pointwise, tilings


@dataclass(frozen=True)
class Schedule:
    tiles: dict[Tiling, int]
    """How many tiles each tiling computes."""
    slides: bool = False
    direct_pixels: int = 0
    """Those left with no room for any tile."""


def _can_slide(header: Header, tiling: Tiling) -> bool:
    g = header.geometry
    fits = header.columns * tiling.column_bytes <= header.scratch_bytes
    overlaps = g.kernel[0] > g.stride[0] and g.dilation[0] == g.groups == 1
    return fits and overlaps and tiling.lanes > 1 and g.output[1] % tiling.lanes == 0


def _sweep(header: Header, tiling: Tiling, left: int) -> int:
    """How many tiles the tiling takes of the `left` pixels."""
    if tiling.tuned and not tiling.partial and header.geometry.pixels < tiling.lanes:
        return 0
    tile_bytes = header.columns * tiling.column_bytes
    if tile_bytes <= header.scratch_bytes or (tiling.lanes == 1 and is_pointwise(header.geometry)):
        return left // tiling.lanes + (left % tiling.lanes >= tiling.fewest_pixels)
    pixel_bytes = header.rows * ACTIVATION_TYPES[header.precision].itemsize
    borrowed_pixels = ceil_div(tile_bytes + 3, pixel_bytes)
    return max(0, left - borrowed_pixels) // tiling.lanes


def schedule(header: Header) -> Schedule:
    """For the header's target and scratch."""
    choices, left = tilings(header), header.geometry.pixels
    if _can_slide(header, choices[0]):
        return Schedule({choices[0]: left // choices[0].lanes}, slides=True)
    tiles = {}
    for tiling in choices:
        if count := _sweep(header, tiling, left):
            tiles[tiling] = count
            left = max(0, left - count * tiling.lanes)
    return Schedule(tiles, direct_pixels=left)


def scratch_sizes(header: Header) -> list[int]:
    """The amounts of scratch at which the layer's speed changes, least first."""
    if rows_together(header):
        return [0]
    if for_bands := band_scratch_sizes(header):
        return sorted(for_bands)
    sizes = [header.columns * tiling.column_bytes for tiling in tilings(header)]
    # A sliding tile with room to advance is moved back less often.
    return sorted({0, *sizes, 2 * sizes[0], 4 * sizes[0]})
