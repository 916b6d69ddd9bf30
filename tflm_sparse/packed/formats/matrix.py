"""A weight matrix with the views of its non-zeros that several formats need."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.base import int4

Array = NDArray[Any]


class Matrix:
    """A matrix whose non-zeros are listed row by row, left to right. Views are computed once."""

    def __init__(self, weights: Array) -> None:
        self.weights = np.ascontiguousarray(weights)
        self.rows, self.columns = (int(n) for n in weights.shape)
        self.value_bytes = weights.dtype.itemsize
        self.mask: Array = self.weights != 0

    @cached_property
    def fits_nibbles(self) -> bool:
        return int4.fits(self.weights)

    @cached_property
    def _flat(self) -> Array:
        return np.flatnonzero(self.mask)

    @property
    def nonzeros(self) -> int:
        return len(self._flat)

    @cached_property
    def counts(self) -> Array:
        """The number of non-zeros in each row."""
        return np.diff(np.searchsorted(self._flat, np.arange(self.rows + 1) * self.columns))

    @property
    def row(self) -> Array:
        return np.repeat(np.arange(self.rows), self.counts)

    @cached_property
    def column(self) -> Array:
        return np.asarray(self._flat - self.row * self.columns)

    @property
    def values(self) -> Array:
        return np.asarray(self.weights.ravel()[self._flat])

    def occupied(self, block: tuple[int, int]) -> "Matrix":
        """A matrix with one element for each block, which is true where that holds a weight."""
        if block == (1, 1):
            return self
        rows, columns = block
        mask = np.pad(self.mask, ((0, -self.rows % rows), (0, -self.columns % columns)))
        mask = np.logical_or.reduce([mask[i::rows] for i in range(rows)])
        return Matrix(np.logical_or.reduce([mask[:, i::columns] for i in range(columns)]))
