"""CSR with 16-bit columns, in groups that one pixel's kernel loads as whole words.

    row   = count group...                the count is of groups
    group = column0..column3 value0..value3

A row's last group is filled with zero values at column 0.
"""

import numpy as np

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed.formats import stream
from tflm_sparse.packed.formats.encoding import Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix

GROUP = 4


def size(matrix: Matrix, block: Shape) -> Size | None:
    groups = ceil_div(matrix.counts, GROUP)
    heads = stream.count_bytes(groups)
    if heads is None or matrix.columns > 1 << 16:
        return None
    entries = GROUP * int(groups.sum())
    return Size(heads + entries * (2 + matrix.value_bytes), entries)


def encode(matrix: Matrix, block: Shape) -> bytes:
    groups = ceil_div(matrix.counts, GROUP)
    columns = np.zeros((groups.sum(), GROUP), "<u2")
    values = np.zeros(columns.shape, matrix.weights.dtype)
    places = stream.item_offsets(GROUP * stream.starts(groups), matrix.counts)
    columns.ravel()[places] = matrix.column
    values.ravel()[places] = matrix.values
    body = stream.records(columns, values)
    return stream.with_counts(body, groups, groups * body.shape[1])


def decode(data: Array, block: Shape, out: Array) -> None:
    length = GROUP * (2 + out.itemsize)
    groups, offsets = stream.read_counts(data, len(out), 8 * length)
    at = stream.item_offsets(offsets, groups, length)
    stream.place(
        out,
        stream.owners(groups)[:, None],
        stream.gather(data, at, "<u2", GROUP),
        stream.gather(data, at + 2 * GROUP, out.dtype, GROUP),
    )
