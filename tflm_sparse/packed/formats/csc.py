"""Compressed columns, in panels of 64 rows whose sums fit on the stack.

panel  = (count (row value)...)...     one count for each column; a row is a byte, from the top
"""

import numpy as np

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed.formats import stream
from tflm_sparse.packed.formats.encoding import Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix

PANEL = 64


def size(matrix: Matrix, block: Shape) -> Size:
    counts = ceil_div(matrix.rows, PANEL) * matrix.columns
    return Size(counts + matrix.nonzeros * (1 + matrix.value_bytes), matrix.nonzeros)


def encode(matrix: Matrix, block: Shape) -> bytes:
    parts = []
    for top in range(0, matrix.rows, PANEL):
        panel = Matrix(matrix.weights[top : top + PANEL].T)
        body = stream.records(panel.column.astype("u1"), panel.values)
        parts.append(stream.with_counts(body, panel.counts, panel.counts * body.shape[1]))
    return b"".join(parts)


def decode(data: Array, block: Shape, out: Array) -> None:
    (rows, columns), length = out.shape, 1 + out.itemsize
    counts, offsets = stream.read_counts(data, ceil_div(rows, PANEL) * columns, 8 * length)
    at = stream.item_offsets(offsets, counts, length)
    panel, column = np.divmod(stream.owners(counts), columns)
    stream.place(
        out, panel * PANEL + data[at], column, stream.gather(data, at + 1, out.dtype)[:, 0]
    )
