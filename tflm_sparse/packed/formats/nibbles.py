"""Every weight in four bits, row by row. The other four-bit schemes store values the same way.

    row   = (value0 | value1 << 4)...     an odd row ends in a nibble of 0

A value is in two's complement, from -8 to 7.
"""

import numpy as np

from tflm_sparse.packed.formats import stream
from tflm_sparse.packed.formats.encoding import Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix


def joined(low: Array, high: Array) -> Array:
    """The bytes that have these nibbles."""
    return np.asarray(low.view(np.uint8) & 15 | high.view(np.uint8) << 4)


def parted(data: Array) -> Array:
    """The signed nibbles of these bytes, the low one first, along the last axis."""
    halves = np.stack([data << 4, data], axis=-1).view(np.int8) >> 4
    return halves.reshape(*data.shape[:-1], 2 * data.shape[-1])


def lengths(counts: Array) -> Array:
    """The bytes that rows of so many values take."""
    return np.asarray((counts + 1) // 2)


def places(counts: Array, offsets: Array) -> Array:
    """Each value's place among the nibbles, for rows that start at these bytes."""
    return np.asarray(2 * np.repeat(offsets, counts) + stream.ranks(counts))


def size(matrix: Matrix, block: Shape) -> Size:
    return Size(matrix.rows * ((matrix.columns + 1) // 2), matrix.weights.size)


def encode(matrix: Matrix, block: Shape) -> bytes:
    values = np.pad(matrix.weights, ((0, 0), (0, matrix.columns % 2)))
    return joined(values[:, ::2], values[:, 1::2]).tobytes()


def decode(data: Array, block: Shape, out: Array) -> None:
    rows, columns = out.shape
    length = (columns + 1) // 2
    out[:] = parted(data[: rows * length].reshape(rows, length))[:, :columns]
