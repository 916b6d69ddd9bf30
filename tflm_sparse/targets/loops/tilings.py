"""Each core family's ways to tile a layer: `tfs_*_tilings` in custom_ops/kernels."""

from dataclasses import dataclass

from tflm_sparse.ops.layers.arithmetic import ACTIVATION_TYPES
from tflm_sparse.ops.layers.layer import Geometry, Precision
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.packed.formats.stream import LONG_COUNT
from tflm_sparse.packed.header import Header

_PORTABLE_SCHEMES = (Scheme.DENSE, Scheme.CSR4, Scheme.CSR8, Scheme.BITMAP, Scheme.NM, Scheme.BLOCK)
_DSP_TILE_SCHEMES = (Scheme.DENSE, Scheme.CSR4, Scheme.CSR8, Scheme.BITMAP)
_DSP_PIXEL_SCHEMES = (*_DSP_TILE_SCHEMES, Scheme.CSR16, Scheme.QUAD)
_DSP_WIDEST_BLOCK = 16
ANY_BLOCK = "BLOCK any"
_DSP_N_OF_M = ((2, 4), (1, 4), (1, 8))
HELIUM_LANES = 16
HELIUM_TILE_SCHEMES = (Scheme.CSR4, Scheme.CSR8)
_HELIUM_MOST_TILE_ROWS = 0xFFFF // 7


@dataclass(frozen=True)
class Tiling:
    """See `tfs_tiling` in custom_ops/kernels/tfs_tile.h."""

    lanes: int
    fewest_pixels: int
    column_bytes: int
    tuned: str | None = None
    """A name for the tuned loop, by which the cost model prices it."""
    partial: bool = False
    any_row: bool = False
    rows_at_once: int = 1
    spills: bool = False
    """Whether the tuned loop sums wide rows too, a part at a time."""


def is_pointwise(g: Geometry) -> bool:
    """Whether a one-lane tile is the input itself."""
    return g.kernel == g.stride == (1, 1) and g.padding == (0, 0) and g.input == g.output


def _portable(header: Header) -> list[Tiling]:
    """Plain C, which every core uses for int16x8 and float32."""
    scheme, precision = header.encoding.scheme, header.precision
    name = ANY_BLOCK if scheme is Scheme.BLOCK else scheme.name
    loop = f"{name} {precision.name}" if scheme in _PORTABLE_SCHEMES else None
    pixel = Tiling(1, 1, ACTIVATION_TYPES[precision].itemsize, loop)
    if precision is Precision.INT8:
        return [Tiling(8, 4, 8, loop, partial=True), pixel]
    lanes = 4 if precision is Precision.FLOAT32 else 8
    fewest_pixels = 2 if lanes == 4 or header.target.isa == "helium" else 3
    return [Tiling(lanes, fewest_pixels, 16, loop, partial=True), pixel]


def dsp_pixel(encoding: Encoding) -> Tiling:
    """`tfs_dsp_pixel_tiling`."""
    scheme, (height, width) = encoding.scheme, encoding.block
    loop = scheme.name if scheme in _DSP_PIXEL_SCHEMES else None
    rows = 3 if scheme is Scheme.DENSE else 1
    if scheme is Scheme.NM and encoding.block in _DSP_N_OF_M:
        loop = f"NM {height}:{width}"
    elif scheme is Scheme.BLOCK and height == 1 and width in (4, 8, 16):
        loop = f"BLOCK 1x{width}"
    elif scheme is Scheme.BLOCK and height % 4 == 0 and width in (1, 4):
        loop, rows = f"BLOCK 4x{width}", 4
    return Tiling(1, 1, 1, loop, any_row=True, rows_at_once=rows)


def _dsp_tile_loops(header: Header) -> tuple[str | None, str | None]:
    """For eight lanes and for four."""
    scheme, (height, width) = header.encoding.scheme, header.encoding.block
    if scheme is Scheme.BLOCK and width <= _DSP_WIDEST_BLOCK:
        if (height, width) == (4, 1):
            return "BLOCK 4x1", ANY_BLOCK
        fixed = width in (1, 4) and header.columns % width == 0
        return f"BLOCK Nx{width}" if fixed else ANY_BLOCK, ANY_BLOCK
    loop = scheme.name if scheme in _DSP_TILE_SCHEMES else None
    if scheme is Scheme.NM and (height, width) in _DSP_N_OF_M:
        loop = "NM"
    return loop, loop


def _dsp(header: Header) -> list[Tiling]:
    (eight, four), pixel = _dsp_tile_loops(header), dsp_pixel(header.encoding)
    if header.geometry.pixels == 1 or (pixel.tuned and not eight):
        return [pixel]
    return [Tiling(8, 5, 16, eight, spills=True), Tiling(4, 2, 8, four, spills=True), pixel]


def _helium_pixel(header: Header) -> Tiling:
    scheme, (height, width) = header.encoding.scheme, header.encoding.block
    if scheme is Scheme.BLOCK and height == 1 and 4 <= width <= HELIUM_LANES:
        regular = width in (4, 8, 16) and header.columns in range(0, LONG_COUNT * width, width)
        return Tiling(1, 1, 1, f"BLOCK 1x{width}" if regular else "BLOCK 1xN")
    if scheme in (Scheme.DENSE, Scheme.CSR16):
        return Tiling(1, 1, 1, scheme.name)
    return dsp_pixel(header.encoding)


def _helium(header: Header) -> list[Tiling]:
    scheme, pixel = header.encoding.scheme, _helium_pixel(header)
    if scheme not in HELIUM_TILE_SCHEMES or header.rows > _HELIUM_MOST_TILE_ROWS:
        return [pixel]
    return [Tiling(HELIUM_LANES, 2, HELIUM_LANES, scheme.name, partial=True), pixel]


def tilings(header: Header) -> list[Tiling]:
    """Those of the header's target, widest first."""
    if header.precision is not Precision.INT8 or header.target.isa == "portable":
        return _portable(header)
    return _helium(header) if header.target.isa == "helium" else _dsp(header)
