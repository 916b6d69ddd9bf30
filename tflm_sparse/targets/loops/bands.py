"""How Helium's dense driver, custom_ops/kernels/helium/tfs_helium_dense.c, will use its room."""

from dataclasses import dataclass

from tflm_sparse.base.rounding import round_up
from tflm_sparse.ops.layers.layer import Precision
from tflm_sparse.packed.formats import Scheme
from tflm_sparse.packed.header import Header
from tflm_sparse.targets.loops.tilings import HELIUM_TILE_SCHEMES, is_pointwise

TRIPLE = 3
FOUR_ROWS = 4
_STACK_ROOM = 384
_MOST_PIXELS = 18
_BANDS_OFFERED = (4, 12, 28, 60)


@dataclass(frozen=True)
class Bands:
    rows: int
    """In a band, which meets every pixel."""
    pixels: int
    """Multiplied at a time."""


def _suits(header: Header) -> bool:
    return (
        header.target.isa == "helium"
        and header.precision is Precision.INT8
        and header.encoding.scheme not in (Scheme.CSC, *HELIUM_TILE_SCHEMES)
        and header.geometry.pixels >= TRIPLE
    )


def bands(header: Header) -> Bands | None:
    """None if the layer is left to the tile driver."""
    if not _suits(header):
        return None
    slots = max(header.scratch_bytes, _STACK_ROOM) // header.columns
    kept = 0 if is_pointwise(header.geometry) else TRIPLE
    rows = header.rows // header.geometry.groups
    if header.encoding.scheme is not Scheme.DENSE:
        rows = min(rows, (slots - kept) // FOUR_ROWS * FOUR_ROWS)
        slots -= rows
    if rows <= 0 or slots < kept:
        return None
    return Bands(rows, min(slots if kept else _MOST_PIXELS, _MOST_PIXELS) // TRIPLE * TRIPLE)


def band_scratch_sizes(header: Header) -> set[int]:
    """The amounts of scratch worth offering this driver, if it suits the layer."""
    if not _suits(header):
        return set()
    rows = header.rows // header.geometry.groups
    expands = header.encoding.scheme is not Scheme.DENSE
    band_slots = {min(band, round_up(rows, FOUR_ROWS)) for band in _BANDS_OFFERED}
    windows = (0,) if is_pointwise(header.geometry) else (TRIPLE, 6, 12, _MOST_PIXELS)
    # Windows get more than a triple only once the band holds every row.
    slots = {band * expands + windows[0] for band in band_slots}
    if not expands or rows <= max(band_slots):
        slots |= {rows * expands + count for count in windows}
    return {0, *(n * header.columns for n in slots if n * header.columns > _STACK_ROOM)}
