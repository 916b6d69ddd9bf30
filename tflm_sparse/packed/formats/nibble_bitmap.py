"""One bit for each weight, least significant first, and four more for each non-zero.

    row   = mask (value0 | value1 << 4)...

The mask covers the whole row, and each of the two parts is padded to a byte with zeros.
"""

import numpy as np

from tflm_sparse.base import int4
from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed.formats import stream
from tflm_sparse.packed.formats.encoding import Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix


def _lengths(counts: Array) -> Array:
    """The bytes that rows of so many values take."""
    return np.asarray((counts + 1) // 2)


def _places(counts: Array, offsets: Array) -> Array:
    """Each value's place among the nibbles, for rows that start at these bytes."""
    return stream.item_offsets(2 * offsets, counts)


def size(matrix: Matrix, block: Shape) -> Size:
    masks = matrix.rows * ceil_div(matrix.columns, 8)
    return Size(masks + int(_lengths(matrix.counts).sum()), matrix.nonzeros)


def encode(matrix: Matrix, block: Shape) -> bytes:
    masks = np.packbits(matrix.mask, axis=1, bitorder="little")
    lengths = _lengths(matrix.counts)
    offsets, values = stream.starts(lengths), np.zeros(2 * lengths.sum(), np.int8)
    values[_places(matrix.counts, offsets)] = matrix.values
    body = int4.joined(values)
    return np.insert(body, np.repeat(offsets, masks.shape[1]), masks.ravel()).tobytes()


def decode(data: Array, block: Shape, out: Array) -> None:
    rows, columns = out.shape
    raw, length, starts, at = data.tobytes(), ceil_div(columns, 8), [], 0
    for _ in range(rows):
        starts.append(at)
        at += length + (int.from_bytes(raw[at : at + length], "little").bit_count() + 1) // 2
    offsets = np.array(starts)
    masks = stream.gather(data, offsets, np.uint8, length)
    mask = np.unpackbits(masks, axis=1, count=columns, bitorder="little").view(bool)
    out[mask] = int4.parted(data)[_places(mask.sum(axis=1), offsets + length)]
