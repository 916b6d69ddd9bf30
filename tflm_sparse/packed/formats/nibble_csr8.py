"""CSR with four-bit values and eight-bit steps, in aligned words.

    row   = head group...
    head  = u16 count, u16 0              if the row's fours are even in number
          | u16 count, four values, four steps
    group = eight values, eight steps

A step is the distance from the column before, or from column 0. Entries of zeros in front, which
the count leaves out, make whole fours. So each entry lies at a fixed distance from the row's end.
"""

import numpy as np

from tflm_sparse.base import int4
from tflm_sparse.packed.formats import stream
from tflm_sparse.packed.formats.encoding import Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix

_LONGEST_STEP = 255
_GROUP, _GROUP_BYTES = 8, 12


def _lengths(counts: Array) -> Array:
    fours = (counts + 3) // 4
    return np.asarray(4 + 4 * (fours % 2) + _GROUP_BYTES * (fours // 2))


def _layout(counts: Array, ends: Array) -> tuple[Array, Array]:
    """The offset of each entry's step, and its value's place among the nibbles."""
    group, place = np.divmod(stream.ranks(counts) - np.repeat(counts, counts), _GROUP)
    step_at = np.repeat(ends, counts) + _GROUP_BYTES * group + 4 + place
    in_head = np.repeat(ends - _lengths(counts), counts) == step_at - place
    return step_at, 2 * (step_at - place - 4 + 4 * in_head) + place


def _entries(matrix: Matrix) -> tuple[Array, Array, Array]:
    """The rows' counts, and the steps and values, with long steps bridged by zeros."""
    row, steps = matrix.row, np.diff(matrix.column, prepend=0)
    first = stream.starts(matrix.counts)[matrix.counts > 0]
    steps[first] = matrix.column[first]
    bridges = np.maximum(steps - 1, 0) // _LONGEST_STEP
    before = stream.owners(bridges)
    return (
        matrix.counts + np.bincount(row[before], minlength=matrix.rows),
        np.insert(steps - _LONGEST_STEP * bridges, before, _LONGEST_STEP),
        np.insert(matrix.values, before, 0),
    )


def size(matrix: Matrix, block: Shape) -> Size | None:
    counts = _entries(matrix)[0]
    if counts.max() > stream.MAX_COUNT:
        return None
    return Size(int(_lengths(counts).sum()), int(counts.sum()))


def encode(matrix: Matrix, block: Shape) -> bytes:
    counts, steps, values = _entries(matrix)
    lengths = _lengths(counts)
    step_at, value_at = _layout(counts, np.cumsum(lengths))
    halves = np.zeros(2 * lengths.sum(), np.int8)
    halves[value_at] = values
    data = int4.joined(halves)
    data[step_at] = steps
    data.view("<u2")[stream.starts(lengths) // 2] = counts
    return data.tobytes()


def decode(data: Array, block: Shape, out: Array) -> None:
    counts, at = np.zeros(len(out), np.int64), 0
    for row in range(len(out)):
        counts[row] = int(data[at]) | int(data[at + 1]) << 8
        at += int(_lengths(counts[row]))
    step_at, value_at = _layout(counts, np.cumsum(_lengths(counts)))
    # A step is a gap plus one, but a row's first is one less than that.
    column = stream.positions(data[step_at].astype(np.int64) - 1, counts) + 1
    rows = stream.owners(counts)
    stream.place(out, rows, column, int4.parted(data)[value_at])
