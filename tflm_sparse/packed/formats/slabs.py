"""Sparse int8 weights for layers of one pixel, in which every word is aligned.

    stream = slab...                      for each panel of rows, each of its parts from the left
    slab   = length words (count bytes)... end padding

A slab holds some lines: rows, or for WORD_CSC columns. Each line has whole words, which lie
together, and single bytes, which follow its count. `length` is a u32, the bytes that the words
take. `end` is 255 0 0, and zeros pad the slab to a multiple of four.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from tflm_sparse.base.rounding import ceil_div, round_up
from tflm_sparse.packed.formats import stream
from tflm_sparse.packed.formats.encoding import Scheme, Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix

_WORD = 4
_END = bytes([stream.LONG_COUNT, 0, 0])


class Lines(Protocol):
    """How a slab's lines are stored. A line's count is of items."""

    @property
    def item_entries(self) -> int: ...

    def counts(self, lines: Matrix) -> Array | None:
        """Each line's count, or None if the scheme cannot hold the lines."""

    def words(self, count: Array) -> Array:
        """How many words lines with these counts have."""

    def singles(self, count: Any) -> Any:
        """How many single bytes such lines have, for one count or an array of them."""

    def encode(self, lines: Matrix) -> tuple[Array, Array]:
        """All the words, and all the single bytes."""

    def decode(self, counts: Array, words: Array, single: Array) -> tuple[Array, Array]:
        """Each entry's place in its line, and its value."""


class _Gaps:
    """An item is two entries with 4-bit gaps. Items beyond a multiple of four come first, as bytes.

        bytes = ((gap0 | gap1 << 4) value0 value1)...
        words = (gaps value0..value3 value4..value7)...     byte i of `gaps` has gaps i and i + 4

    An odd line stores its first zero too.
    """

    item_entries = 2

    def counts(self, lines: Matrix) -> Array | None:
        pairs = ceil_div(stream.padded_counts(lines.column, lines.counts, 4), 2)
        return pairs if pairs.max() <= min(lines.columns // 2, stream.MAX_COUNT) else None

    def words(self, count: Array) -> Array:
        return np.asarray(count // 4 * 3)

    def singles(self, count: Any) -> Any:
        return count % 4 * 3

    def encode(self, lines: Matrix) -> tuple[Array, Array]:
        counts = stream.padded_counts(lines.column, lines.counts, 4)
        gaps, _ = stream.padded_gaps(lines.column, lines.counts, lines.values, 4)
        stored, odd = np.zeros(lines.weights.shape, bool), counts % 2 == 1
        stored[stream.owners(counts), stream.positions(gaps, counts)] = True
        stored[odd, stored[odd].argmin(axis=1)] = True
        counts = counts + odd
        gaps, values = stream.padded_gaps(Matrix(stored).column, counts, lines.weights[stored], 4)
        loose = _is_loose(counts)
        pairs, eights = gaps[loose].reshape(-1, 2), gaps[~loose].reshape(-1, 2, 4)
        return (
            stream.records(eights[:, 0] | eights[:, 1] << 4, values[~loose].reshape(-1, 8)),
            stream.records(pairs[:, 0] | pairs[:, 1] << 4, values[loose].reshape(-1, 2)),
        )

    def decode(self, counts: Array, words: Array, single: Array) -> tuple[Array, Array]:
        loose = _is_loose(2 * counts)
        gaps, values = np.zeros((2, len(loose)), np.uint8)
        for where, items in (loose, single.reshape(-1, 3)), (~loose, words.reshape(-1, 12)):
            both, stored = np.hsplit(items, [items.shape[1] // 3])
            gaps[where], values[where] = np.hstack([both & 15, both >> 4]).ravel(), stored.ravel()
        return stream.positions(gaps, 2 * counts), values


def _is_loose(entries: Array) -> Array:
    """Which entries of lines of these lengths are stored as single bytes."""
    return stream.ranks(entries) < np.repeat(entries % 8, entries)


@dataclass(frozen=True)
class _Places:
    """An item is a word of four values, and a byte for each run of `width` of them: its first
    column over `width`. A line's last word is filled with zeros at place 0."""

    width: int
    item_entries = _WORD

    def counts(self, lines: Matrix) -> Array | None:
        if lines.columns % self.width:
            return None
        items = ceil_div(lines.occupied((1, self.width)).counts * self.width, _WORD)
        return items if items.max() < stream.LONG_COUNT else None

    def words(self, count: Array) -> Array:
        return count

    def singles(self, count: Any) -> Any:
        return count * (_WORD // self.width)

    def encode(self, lines: Matrix) -> tuple[Array, Array]:
        occupied = lines.occupied((1, self.width))
        filled = occupied.counts + -occupied.counts % (_WORD // self.width)
        at = stream.item_offsets(stream.starts(filled), occupied.counts)
        places = np.zeros(filled.sum(), np.uint8)
        values = np.zeros((len(places), self.width), np.int8)
        places[at] = occupied.column
        values[at] = lines.weights.reshape(lines.rows, -1, self.width)[occupied.mask]
        return values, places

    def decode(self, counts: Array, words: Array, single: Array) -> tuple[Array, Array]:
        return (single[:, None].astype(int) * self.width + np.arange(self.width)).ravel(), words


@dataclass(frozen=True)
class Slabs:
    """The codec of one scheme that is stored in slabs."""

    lines: Lines
    height: int
    width: int
    """`height` and `width` are the most rows and columns in a slab."""
    by_column: bool = False

    def count(self, rows: int, columns: int) -> Shape:
        """How many panels such a matrix has, and how many slabs each has."""
        return ceil_div(rows, self.height), ceil_div(columns, self.width)

    def _parts(self, weights: Array) -> Iterator[Array]:
        """Views of each slab's lines."""
        for top, left in np.ndindex(self.count(*weights.shape)):
            part = weights[top * self.height :, left * self.width :][: self.height, : self.width]
            yield part.T if self.by_column else part

    def _matrices(self, matrix: Matrix) -> Iterator[Matrix]:
        """Yields each slab's lines. A column may store a zero just below an odd panel."""
        for part in self._parts(matrix.weights):
            yield Matrix(np.pad(part, ((0, 0), (0, part.shape[1] % 2))) if self.by_column else part)

    def size(self, matrix: Matrix, block: Shape) -> Size | None:
        total = items = 0
        for lines in self._matrices(matrix):
            if (counts := self.lines.counts(lines)) is None:
                return None
            single = (
                (stream.count_bytes(counts) or 0) + self.lines.singles(counts).sum() + len(_END)
            )
            total += _WORD * (1 + self.lines.words(counts).sum()) + round_up(single, _WORD)
            items += counts.sum()
        return Size(int(total), int(items) * self.lines.item_entries)

    def encode(self, matrix: Matrix, block: Shape) -> bytes:
        parts = []
        for lines in self._matrices(matrix):
            counts, (words, single) = self.lines.counts(lines), self.lines.encode(lines)
            assert counts is not None
            rest = stream.with_counts(single, counts, self.lines.singles(counts)) + _END
            parts += [words.nbytes.to_bytes(_WORD, "little"), words.tobytes(), rest]
            parts.append(bytes(-len(rest) % _WORD))
        return b"".join(parts)

    def decode(self, data: Array, block: Shape, out: Array) -> None:
        for part in self._parts(out):
            words, data = np.split(data[_WORD:], [int(data[:_WORD].view("<u4")[0])])
            counts, offsets = stream.read_lines(data, len(part), self.lines.singles)
            lengths = self.lines.singles(counts)
            single = data[stream.item_offsets(offsets, lengths)]
            if len(words) != _WORD * self.lines.words(counts).sum():
                raise ValueError("the counts and the words disagree")
            places, values = self.lines.decode(counts, words, single)
            line = stream.owners(counts * self.lines.item_entries)
            stream.place(part, line, places, values.view(np.int8))
            data = data[round_up(int(offsets[-1] + lengths[-1]) + len(_END), _WORD) :]


_ANY_WIDTH = 1 << 24
CODECS = {
    Scheme.WORD_CSR4: Slabs(_Gaps(), 128, _ANY_WIDTH),
    Scheme.WORD_CSR8: Slabs(_Places(1), 128, 256),
    Scheme.WORD_QUAD: Slabs(_Places(4), 128, 1024),
    Scheme.WORD_CSC: Slabs(_Gaps(), 256, _ANY_WIDTH, by_column=True),
}
