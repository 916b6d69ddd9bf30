"""ELLPACK: every row is as long as the longest.

    stream = width (column value)...      `width` entries for each row; the width takes 4 bytes

A column takes 1, 2 or 4 bytes, the fewest that hold the last one. Shorter rows end with zero
values at column 0, and no other value is zero.
"""

import numpy as np

from tflm_sparse.packed.formats import stream
from tflm_sparse.packed.formats.encoding import Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix


def _entry(columns: int, values: Array) -> np.dtype[np.void]:
    return np.dtype([("column", stream.index_type(columns - 1)), ("value", values.dtype)])


def size(matrix: Matrix, block: Shape) -> Size:
    """The encoded size. Zeros that fill rows up are no entries, as the tuned loops skip them."""
    stored = matrix.rows * int(matrix.counts.max())
    return Size(4 + stored * _entry(matrix.columns, matrix.weights).itemsize, matrix.nonzeros)


def encode(matrix: Matrix, block: Shape) -> bytes:
    width = int(matrix.counts.max())
    body = np.zeros((matrix.rows, width), _entry(matrix.columns, matrix.weights))
    used = np.arange(width) < matrix.counts[:, None]
    body["column"][used] = matrix.column
    body["value"][used] = matrix.values
    return width.to_bytes(4, "little") + body.tobytes()


def decode(data: Array, block: Shape, out: Array) -> None:
    rows, width = len(out), int(data[:4].view("<u4")[0])
    body = np.frombuffer(data, _entry(out.shape[1], out), rows * width, 4).reshape(rows, width)
    stream.place(out, np.arange(rows)[:, None], body["column"], body["value"])
