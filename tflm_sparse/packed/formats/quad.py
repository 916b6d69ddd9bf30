"""Blocks of 1x4 that hold their own place, so that one pixel's kernel adds up no gaps.

    row   = count (value0..value3 place)...

A place is the block's first column over four, so the columns are a multiple of four, 1,024 at most.
"""

import numpy as np

from tflm_sparse.packed.formats import stream
from tflm_sparse.packed.formats.encoding import Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix

WIDTH = 4
_PLACES = 256


def size(matrix: Matrix, block: Shape) -> Size | None:
    if matrix.columns % WIDTH or matrix.columns > WIDTH * _PLACES:
        return None
    occupied = matrix.occupied((1, WIDTH))
    heads, entries = stream.count_bytes(occupied.counts), WIDTH * occupied.nonzeros
    assert heads is not None
    return Size(heads + occupied.nonzeros + entries * matrix.value_bytes, entries)


def encode(matrix: Matrix, block: Shape) -> bytes:
    occupied = matrix.occupied((1, WIDTH))
    values = matrix.weights.reshape(matrix.rows, -1, WIDTH)[occupied.row, occupied.column]
    body = stream.records(values, occupied.column.astype(np.uint8))
    return stream.with_counts(body, occupied.counts, occupied.counts * body.shape[1])


def decode(data: Array, block: Shape, out: Array) -> None:
    length = WIDTH * out.itemsize + 1
    counts, offsets = stream.read_counts(data, len(out), 8 * length)
    at = stream.item_offsets(offsets, counts, length)
    stream.place(
        out,
        stream.owners(counts)[:, None],
        data[at + length - 1, None].astype(int) * WIDTH + np.arange(WIDTH),
        stream.gather(data, at, out.dtype, WIDTH),
    )
