"""A packed layer as a record, and any record from its bytes."""

from functools import cached_property

from tflm_sparse import ops
from tflm_sparse.ops.layers import Layer, Precision
from tflm_sparse.ops.record import Shape
from tflm_sparse.ops.stored import Stored
from tflm_sparse.packed import formats
from tflm_sparse.packed.bands import layer_shape
from tflm_sparse.packed.header import HEADER_BYTES, Header
from tflm_sparse.packed.tensor import read_header, unpack


class LayerRecord:
    def __init__(self, blob: bytes, entries: int | None = None) -> None:
        """Give `entries` if they are known, to save decoding the weights."""
        self.blob, self._entries = blob, entries

    @cached_property
    def header(self) -> Header:
        return read_header(self.blob)

    @cached_property
    def shape(self) -> Shape:
        return layer_shape(self.header)

    @property
    def entries(self) -> int:
        """How many values the layer stores, padding included."""
        return self.know(unpack(self.blob)) if self._entries is None else self._entries

    def know(self, layer: Layer) -> int:
        """Works out `entries` from the layer that it holds."""
        size = formats.size(formats.Matrix(layer.weights), self.header.encoding)
        self._entries = size.entries if size else layer.weights.size
        return self._entries

    @property
    def is_exact(self) -> bool:
        return self.header.precision is not Precision.FLOAT32

    def to_bytes(self) -> bytes:
        return self.blob

    def with_header(self, header: Header) -> "LayerRecord":
        return LayerRecord(header.to_bytes() + self.blob[HEADER_BYTES:], self._entries)


AnyRecord = Stored | LayerRecord


def read_record(data: bytes) -> AnyRecord:
    return LayerRecord(data) if data[:2] == b"TS" else ops.parse(data)
