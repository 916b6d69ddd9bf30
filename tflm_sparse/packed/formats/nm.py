"""N values in every M columns, where M is 2, 4, 8 or 16.

    row   = (places values)...            eight entries at a time, and fewer at the row's end

A place is an entry's column within its group of M, in log2(M) bits, least significant first. A
group with fewer than N weights is filled with zero values at place 0.
"""

import numpy as np

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed.formats import stream
from tflm_sparse.packed.formats.encoding import Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix

GROUP_WIDTHS = (2, 4, 8, 16)
RUN = 8


def group_counts(matrix: Matrix, m: int) -> Array:
    """The number of non-zeros in each group of `m` columns."""
    mask = np.pad(matrix.mask, ((0, 0), (0, -matrix.columns % m))).view(np.uint8)
    return np.asarray(np.add.reduce([mask[:, i::m] for i in range(m)], dtype=np.uint8))


def _layout(columns: int, block: Shape, value_bytes: int) -> tuple[int, int, Array]:
    """A row's entries, the bits of a place, and which of the row's bytes hold places."""
    n, m = block
    entries, bits = n * ceil_div(columns, m), m.bit_length() - 1
    whole, rest = divmod(entries, RUN)
    lengths = [bits, RUN * value_bytes] * whole + [ceil_div(rest * bits, 8), rest * value_bytes]
    return entries, bits, np.repeat([True, False] * (whole + 1), lengths)


def size(matrix: Matrix, block: Shape) -> Size | None:
    if group_counts(matrix, block[1]).max() > block[0]:
        return None
    entries, _, is_place = _layout(matrix.columns, block, matrix.value_bytes)
    return Size(matrix.rows * len(is_place), matrix.rows * entries)


def encode(matrix: Matrix, block: Shape) -> bytes:
    n, m = block
    entries, bits, is_place = _layout(matrix.columns, block, matrix.value_bytes)
    slot = matrix.column // m * n + stream.ranks(group_counts(matrix, m).ravel().astype(int))
    places = np.zeros((matrix.rows, entries), np.uint8)
    values = np.zeros(places.shape, matrix.weights.dtype)
    places[matrix.row, slot] = matrix.column % m
    values[matrix.row, slot] = matrix.values
    place_bits = np.unpackbits(places[..., None], axis=2, count=bits, bitorder="little")
    body = np.empty((matrix.rows, len(is_place)), np.uint8)
    body[:, is_place] = np.packbits(place_bits.reshape(matrix.rows, -1), axis=1, bitorder="little")
    body[:, ~is_place] = stream.records(values)
    return body.tobytes()


def decode(data: Array, block: Shape, out: Array) -> None:
    (n, m), (rows, columns) = block, out.shape
    if m not in GROUP_WIDTHS:
        raise ValueError(f"groups of {m}")
    entries, bits, is_place = _layout(columns, block, out.itemsize)
    body = data[: rows * len(is_place)].reshape(rows, len(is_place))
    place_bits = np.unpackbits(body[:, is_place], axis=1, count=entries * bits, bitorder="little")
    places = np.packbits(place_bits.reshape(rows, entries, bits), axis=2, bitorder="little")
    values = np.ascontiguousarray(body[:, ~is_place]).view(out.dtype)
    column = np.arange(entries) // n * m + places[..., 0]
    stream.place(out, np.arange(rows)[:, None], column, values)
