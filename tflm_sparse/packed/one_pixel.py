"""Which layers can take the schemes that are for one pixel."""

from collections.abc import Iterable

from tflm_sparse.ops.layers import Geometry, Kind, Layer, Precision
from tflm_sparse.packed import formats, tables
from tflm_sparse.packed.formats import Encoding, Scheme, Size

_COUNTERPARTS = {
    Scheme.DENSE: Scheme.PAIRED,
    Scheme.CSR4: Scheme.WORD_CSR4,
    Scheme.CSR8: Scheme.WORD_CSR8,
    Scheme.CSC: Scheme.WORD_CSC,
}


def is_one_window(kind: Kind, precision: Precision, g: Geometry) -> bool:
    """Whether the layer is one int8 pixel that reads its whole input, in order."""
    is_plain = g.pixels == g.groups == 1 and g.padding == (0, 0) and g.dilation == (1, 1)
    is_matrix = kind is not Kind.DEPTHWISE_CONV_2D and precision is Precision.INT8
    return is_matrix and is_plain and g.kernel == g.input


def size(layer: Layer, encoding: Encoding) -> Size | None:
    """What `formats.size` gives, or None if the layer does not suit the scheme."""
    if encoding.scheme.is_for_one_pixel and not (
        is_one_window(layer.kind, layer.precision, layer.geometry)
        and tables.biases_fit(layer, encoding)
    ):
        return None
    return formats.size(formats.Matrix(layer.weights), encoding)


def counterparts(layer: Layer, encodings: Iterable[Encoding]) -> dict[Encoding, Size]:
    """The encodings for one pixel that can stand in for these, with their sizes."""
    if not is_one_window(layer.kind, layer.precision, layer.geometry):
        return {}
    schemes = (
        Scheme.WORD_QUAD if each.label == "block 1x4" else _COUNTERPARTS.get(each.scheme)
        for each in encodings
    )
    sizes = {Encoding(s): size(layer, Encoding(s)) for s in dict.fromkeys(schemes) if s}
    return {encoding: found for encoding, found in sizes.items() if found}
