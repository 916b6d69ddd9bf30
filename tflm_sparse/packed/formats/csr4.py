"""CSR with 4-bit gaps.

    row   = count [gap value] pair...     the lone entry is there when the count is odd
    pair  = (gap0 | gap1 << 4) value0 value1

The odd entry comes first so that every entry lies at a fixed distance from the row's end, which
lets a kernel jump into the middle of an unrolled loop.
"""

import numpy as np

from tflm_sparse.packed.formats import stream
from tflm_sparse.packed.formats.encoding import Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix


def _lengths(counts: Array, value_bytes: int) -> Array:
    return np.asarray(counts * value_bytes + (counts + 1) // 2)


def _layout(counts: Array, offsets: Array, value_bytes: int) -> tuple[Array, Array, Array]:
    """Each entry's gap byte offset, gap shift and value offset."""
    rank, odd = stream.ranks(counts), np.repeat(counts & 1, counts)
    pair, second = (rank + odd) >> 1, (rank + odd) & 1 & (rank > 0)
    value_at = np.repeat(offsets, counts) + rank * value_bytes + pair + 1
    return value_at - 1 - second * value_bytes, 4 * second, value_at


def size(matrix: Matrix, block: Shape) -> Size | None:
    counts = stream.padded_counts(matrix.column, matrix.counts, 4)
    heads = stream.count_bytes(counts)
    if heads is None:
        return None
    return Size(heads + int(_lengths(counts, matrix.value_bytes).sum()), int(counts.sum()))


def encode(matrix: Matrix, block: Shape) -> bytes:
    counts = stream.padded_counts(matrix.column, matrix.counts, 4)
    gaps, values = stream.padded_gaps(matrix.column, matrix.counts, matrix.values, 4)
    lengths = _lengths(counts, matrix.value_bytes)
    gap_at, shift, value_at = _layout(counts, stream.starts(lengths), matrix.value_bytes)
    body = np.zeros(lengths.sum(), np.uint8)
    for nibble in (0, 4):
        body[gap_at[shift == nibble]] |= gaps[shift == nibble] << nibble
    body[value_at[:, None] + np.arange(matrix.value_bytes)] = stream.records(values)
    return stream.with_counts(body, counts, lengths)


def decode(data: Array, block: Shape, out: Array) -> None:
    counts, offsets = stream.read_counts(data, len(out), 4 + 8 * out.itemsize)
    gap_at, shift, value_at = _layout(counts, offsets, out.itemsize)
    column = stream.positions(data[gap_at] >> shift & 15, counts)
    row = stream.owners(counts)
    stream.place(out, row, column, stream.gather(data, value_at, out.dtype)[:, 0])
