"""CSR with one byte for each entry.

row   = count (value | gap << 4)...
"""

import numpy as np

from tflm_sparse.base import int4
from tflm_sparse.packed.formats import stream
from tflm_sparse.packed.formats.encoding import Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix


def size(matrix: Matrix, block: Shape) -> Size | None:
    counts = stream.padded_counts(matrix.column, matrix.counts, 4)
    heads, entries = stream.count_bytes(counts), int(counts.sum())
    return None if heads is None else Size(heads + entries, entries)


def encode(matrix: Matrix, block: Shape) -> bytes:
    counts = stream.padded_counts(matrix.column, matrix.counts, 4)
    gaps, values = stream.padded_gaps(matrix.column, matrix.counts, matrix.values, 4)
    return stream.with_counts(values.view(np.uint8) & 15 | gaps << 4, counts, counts)


def decode(data: Array, block: Shape, out: Array) -> None:
    counts, offsets = stream.read_counts(data, len(out), 8)
    entries = data[stream.item_offsets(offsets, counts)]
    row = stream.owners(counts)
    stream.place(out, row, stream.positions(entries >> 4, counts), int4.parted(entries)[::2])
