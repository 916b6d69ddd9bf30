"""Which parts of the kernel library a packed layer uses: see custom_ops/kernels/tfs_config.h."""

from tflm_sparse.formats import Scheme
from tflm_sparse.layers.layer import Kind, Precision
from tflm_sparse.packed.header import Header, read_header

_NARROWEST_TILE = 4


def header_features(header: Header) -> frozenset[str]:
    scheme = header.encoding.scheme
    names = {header.precision.name, scheme.name}
    if header.kind is Kind.DEPTHWISE_CONV_2D:
        names.add("DEPTHWISE")
    elif header.precision is Precision.INT8 and scheme is not Scheme.CSC:
        pixels = header.geometry.pixels
        if pixels >= _NARROWEST_TILE:
            names.add(f"{scheme.name}_TILE")
        if pixels < _NARROWEST_TILE or pixels % 8 == 1 or not header.scratch_bytes:
            names.add(f"{scheme.name}_PIXEL")
    return frozenset(names)


def features(blob: bytes) -> frozenset[str]:
    """The switches that this layer needs, each without its `TFS_WITH_` prefix."""
    return header_features(read_header(blob))
