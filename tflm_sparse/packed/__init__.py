"""The packed tensor: one self-describing constant that holds a whole layer."""

from tflm_sparse.packed.bands import band_header, layer_shape
from tflm_sparse.packed.header import HEADER_BYTES, OP_NAME, STRETCHED, VERSION, Header
from tflm_sparse.packed.tensor import (
    make_header,
    overhead_bytes,
    pack,
    read_header,
    unpack,
    weights_offset,
    why_unpackable,
)

__all__ = [
    "HEADER_BYTES",
    "OP_NAME",
    "STRETCHED",
    "VERSION",
    "Header",
    "band_header",
    "layer_shape",
    "make_header",
    "overhead_bytes",
    "pack",
    "read_header",
    "unpack",
    "weights_offset",
    "why_unpackable",
]
