"""Blocks of rows x columns with 8-bit gaps. Blocks of 1x1 are CSR with 8-bit gaps.

    panel = count (gap values)...         one panel for each `rows` rows; values go row by row

Gaps are in units of gcd(block columns, matrix columns). A ragged last block is moved left until it
fits, with zeros where it overlaps its neighbour, so that no kernel reads past an input's end.
"""

from math import gcd

import numpy as np

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed.formats import stream
from tflm_sparse.packed.formats.encoding import Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix


def _positions(matrix: Matrix, occupied: Matrix, columns: int) -> Array:
    first = np.minimum(occupied.column * columns, matrix.columns - columns)
    return np.asarray(first // gcd(columns, matrix.columns))


def size(matrix: Matrix, block: Shape) -> Size | None:
    if block[1] > matrix.columns:
        return None
    occupied = matrix.occupied(block)
    counts = stream.padded_counts(_positions(matrix, occupied, block[1]), occupied.counts, 8)
    heads = stream.count_bytes(counts)
    if heads is None:
        return None
    entries = int(counts.sum()) * block[0] * block[1]
    return Size(heads + int(counts.sum()) + entries * matrix.value_bytes, entries)


def encode(matrix: Matrix, block: Shape) -> bytes:
    rows, columns = block
    whole = matrix.columns - matrix.columns % columns
    weights = np.pad(matrix.weights, ((0, -matrix.rows % rows), (0, 0)))
    weights = np.insert(weights, [whole] * (-matrix.columns % columns), 0, axis=1)
    blocks = weights.reshape(-1, rows, weights.shape[1] // columns, columns)
    occupied = matrix.occupied(block)
    position = _positions(matrix, occupied, columns)
    counts = stream.padded_counts(position, occupied.counts, 8)
    values = blocks[occupied.row, :, occupied.column]
    body = stream.records(*stream.padded_gaps(position, occupied.counts, values, 8))
    return stream.with_counts(body, counts, counts * body.shape[1])


def decode(data: Array, block: Shape, out: Array) -> None:
    rows, columns = block
    length = 1 + rows * columns * out.itemsize
    counts, offsets = stream.read_counts(data, ceil_div(len(out), rows), 8 * length)
    at = stream.item_offsets(offsets, counts, length)
    top = np.repeat(np.arange(len(counts)) * rows, counts)
    left = stream.positions(data[at], counts) * gcd(columns, out.shape[1])
    stream.place(
        out,
        top[:, None, None] + np.arange(rows)[:, None],
        left[:, None, None] + np.arange(columns),
        stream.gather(data, at + 1, out.dtype, rows * columns).reshape(-1, rows, columns),
    )
