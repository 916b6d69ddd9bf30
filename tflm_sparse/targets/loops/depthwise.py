"""Which loops the depthwise driver, custom_ops/kernels/tfs_depthwise.c, will use for a layer."""

from tflm_sparse.ops.layers.layer import Kind, Precision
from tflm_sparse.packed.formats import Scheme
from tflm_sparse.packed.header import Header

LONGEST_STEP = 0xFFFF
_EXPANDED_BYTES = 192
_MOST_HELIUM_TAPS = 64


def rows_together(header: Header) -> int:
    """How many rows' weights the driver has at hand at once; 0 if another driver runs the layer."""
    if header.kind is not Kind.DEPTHWISE_CONV_2D or header.encoding.scheme is Scheme.CSC:
        return 0
    if header.encoding.scheme is Scheme.TAPS:
        return header.rows
    rows = _EXPANDED_BYTES // (header.columns * (4 if header.precision is Precision.FLOAT32 else 1))
    return rows // 4 * 4 or rows


def tuned_loop(header: Header) -> str | None:
    """The loop for rows that are not wide, as its switch names it after `DEPTHWISE_`."""
    loop = scalar_loop(header)
    if loop and header.target.isa == "helium" and header.columns <= _MOST_HELIUM_TAPS:
        return "HELIUM"
    return loop


def scalar_loop(header: Header) -> str | None:
    """The same without Helium."""
    g = header.geometry
    if header.precision is not Precision.INT8:
        return None
    if g.kernel != (3, 3) or g.dilation != (1, 1) or g.pixels == 1:
        return "LANES"
    small = [(2, 2), (3, 3)] if header.target.isa == "portable" else [(2, 2)]
    if g.input in small and (g.output, g.stride, header.rows) == (g.input, (1, 1), g.channels):
        return "SMALL"
    slides = min(g.input) >= 3 and g.stride[1] <= 2 and header.rows <= LONGEST_STEP
    return "3X3" if slides else "LANES"


def depthwise_features(header: Header) -> set[str]:
    names = [tuned_loop(header)]
    if header.wide_rows and scalar_loop(header) == "3X3":  # it takes them over from Helium's
        names.append("3X3")
    if header.encoding.scheme is not Scheme.TAPS:
        names.append("SPARSE")
    return {f"DEPTHWISE_{name}" for name in names if name}
