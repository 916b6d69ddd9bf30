"""Byte-level pieces that the formats share: fields, row counts and gaps."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tflm_sparse.packed.formats.matrix import Array

LONG_COUNT = 255
"""A row starts with its count in one byte, or with this byte and the count in two more."""
MAX_COUNT = 0xFFFF


def records(*fields: Array) -> Array:
    """One row of bytes for each item of the equally long `fields`, which lie side by side."""
    return np.concatenate(
        [
            np.ascontiguousarray(field)
            .view(np.uint8)
            .reshape(len(field), field.itemsize * int(np.prod(field.shape[1:])))
            for field in fields
        ],
        axis=1,
    )


def gather(data: Array, offsets: Array, dtype: Any, count: int = 1) -> Array:
    """The `count` values of `dtype` at each of the unaligned `offsets`, one row an offset."""
    places = offsets[:, None] + np.arange(np.dtype(dtype).itemsize * count)
    return np.asarray(data[places].view(dtype))


def starts(lengths: Array) -> Array:
    return np.asarray(np.cumsum(lengths) - lengths)


def ranks(counts: Array) -> Array:
    """Each item's place in its row, for rows of these lengths."""
    return np.asarray(np.arange(counts.sum()) - np.repeat(starts(counts), counts))


def owners(counts: Array) -> Array:
    """Each item's row, for rows of these lengths."""
    return np.repeat(np.arange(len(counts)), counts)


def item_offsets(offsets: Array, counts: Array, length: int = 1) -> Array:
    """Where each item of `length` units starts, in rows that start at `offsets`."""
    return np.asarray(np.repeat(offsets, counts) + ranks(counts) * length)


def index_type(largest: int) -> np.dtype[Any]:
    """The narrowest unsigned type that holds `largest`."""
    return np.min_scalar_type(largest)


def count_bytes(counts: Array) -> int | None:
    """The size of these rows' counts, or None if one is too large to store."""
    if counts.max() > MAX_COUNT:
        return None
    return len(counts) + 2 * int((counts >= LONG_COUNT).sum())


def with_counts(body: Array, counts: Array, lengths: Array) -> bytes:
    """Put each row's count before its `lengths` bytes of `body`."""
    heads = records(np.minimum(counts, LONG_COUNT).astype("u1"), counts.astype("<u2"))
    used = np.where(counts >= LONG_COUNT, 3, 1)
    places = np.repeat(starts(lengths), used)
    return np.insert(body.ravel(), places, heads[np.arange(3) < used[:, None]]).tobytes()


def read_counts(data: Array, rows: int, bits: int) -> tuple[Array, Array]:
    """Each row's count and the offset of its body, where an item takes `bits`."""
    return read_lines(data, rows, lambda count: (count * bits + 7) // 8)


def read_lines(data: Array, rows: int, length: Callable[[int], int]) -> tuple[Array, Array]:
    """Each row's count and the offset of its body, which takes `length(count)` bytes."""
    raw = data.data
    counts, offsets, at = [], [], 0
    for _ in range(rows):
        count, at = raw[at], at + 1
        if count == LONG_COUNT:
            count, at = raw[at] | raw[at + 1] << 8, at + 2
        counts.append(count)
        offsets.append(at)
        at += length(count)
    if at > len(raw):
        raise IndexError("the last row is cut short")
    return np.array(counts), np.array(offsets)


def _gaps(position: Array, counts: Array) -> Array:
    gaps = np.diff(position, prepend=0) - 1
    first = starts(counts)[counts > 0]
    gaps[first] = position[first]
    return np.asarray(gaps)


def _row_sums(values: Array, counts: Array) -> Array:
    total = np.concatenate([[0], np.cumsum(values)])
    return np.asarray(np.diff(total[np.cumsum(counts)], prepend=0))


def padded_counts(position: Array, counts: Array, bits: int) -> Array:
    """Each row's entries once gaps too long for `bits` are bridged with zero entries."""
    return np.asarray(counts + _row_sums(_gaps(position, counts) >> bits, counts))


def padded_gaps(position: Array, counts: Array, values: Array, bits: int) -> tuple[Array, Array]:
    """The gap before each entry, and its values, with the bridging entries in place."""
    gaps = _gaps(position, counts)
    places = np.cumsum((gaps >> bits) + 1) - 1
    total = int(places[-1]) + 1 if len(places) else 0
    longest = (1 << bits) - 1
    all_gaps = np.full(total, longest, np.uint8)
    all_gaps[places] = gaps & longest
    all_values = np.zeros((total, *values.shape[1:]), values.dtype)
    all_values[places] = values
    return all_gaps, all_values


def positions(gaps: Array, counts: Array) -> Array:
    """The inverse of `padded_gaps`: each entry's position in its row."""
    steps = gaps.astype(np.int64) + 1
    return np.asarray(np.cumsum(steps) - np.repeat(starts(_row_sums(steps, counts)), counts) - 1)


def place(out: Array, row: Array, column: Array, values: Array) -> None:
    """Write entries into a zeroed matrix. Padding is zero, and may repeat a position."""
    kept = values != 0
    row, column, _ = np.broadcast_arrays(row, column, values)
    out[row[kept], column[kept]] = values[kept]
