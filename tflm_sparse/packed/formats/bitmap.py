"""One bit for each weight, least significant first.

    row   = (mask values)...              a mask for each 32 columns, then its set bits' values

A row's last mask has only as many bytes as its columns need.
"""

import numpy as np

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed.formats import stream
from tflm_sparse.packed.formats.encoding import Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix

MASK_BYTES = 4


def size(matrix: Matrix, block: Shape) -> Size:
    masks = matrix.rows * ceil_div(matrix.columns, 8)
    return Size(masks + matrix.nonzeros * matrix.value_bytes, matrix.nonzeros)


def encode(matrix: Matrix, block: Shape) -> bytes:
    masks = np.packbits(matrix.mask, axis=1, bitorder="little")
    first_column = np.arange(masks.shape[1]) // MASK_BYTES * MASK_BYTES * 8
    first = np.arange(matrix.rows)[:, None] * matrix.columns + first_column
    places = np.searchsorted(np.flatnonzero(matrix.mask), first.ravel()) * matrix.value_bytes
    return np.insert(stream.records(matrix.values).ravel(), places, masks.ravel()).tobytes()


def decode(data: Array, block: Shape, out: Array) -> None:
    rows, columns = out.shape
    whole, rest = divmod(ceil_div(columns, 8), MASK_BYTES)
    raw, masks, values, at = data.tobytes(), bytearray(), bytearray(), 0
    for length in ([MASK_BYTES] * whole + [rest]) * rows:
        mask = raw[at : at + length]
        end = at + length + int.from_bytes(mask, "little").bit_count() * out.itemsize
        masks += mask
        values += raw[at + length : end]
        at = end
    bits = np.frombuffer(masks, np.uint8).reshape(rows, -1)
    mask_matrix = np.unpackbits(bits, axis=1, count=columns, bitorder="little")
    out[mask_matrix.view(bool)] = np.frombuffer(values, out.dtype)
