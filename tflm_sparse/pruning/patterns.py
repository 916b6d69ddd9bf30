"""Which weights of a matrix may be removed together. Scores say how much each weight matters."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.base.errors import SparseError


@dataclass(frozen=True)
class Blocks:
    """Aligned blocks of outputs by inputs. Those at the edges may be ragged."""

    name: str
    rows: int
    columns: int | None
    """The block's width, or None for a whole row, which is an output channel."""

    @property
    def levels(self) -> NDArray[np.float64]:
        """The sparsities that a layer steps through. Under 1/8, no format saves a byte."""
        return np.arange(25, 197) / 200

    @property
    def grid(self) -> list[float]:
        """The few sparsities at which a layer's harm is worked out."""
        return [0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.87, 0.92, 0.96, 0.98]

    @property
    def group(self) -> int:
        """How many neighbouring channels must be removed together for the pattern to survive."""
        return math.lcm(self.rows, self.columns or 1)

    def keep(self, scores: NDArray[Any], sparsity: float) -> NDArray[np.bool_]:
        """A mask that drops at least the share `sparsity` of weights, but keeps the best block."""
        wanted = int(np.ceil(round(sparsity * scores.size, 6)))
        height, width = self._block(scores.shape)
        if height * width == 1:
            kept = np.ones(scores.shape, bool)
            count = min(wanted, scores.size - 1)
            kept.flat[np.argpartition(scores, count, axis=None)[:count]] = False
            return kept
        sizes = self._sums(np.ones(scores.shape, np.int32))
        order = np.argsort(self._sums(scores) / sizes, axis=None)[:-1]
        kept = np.ones(sizes.shape, bool)
        kept.flat[order[sizes.flat[order].cumsum() - sizes.flat[order] < wanted]] = False
        return kept.repeat(height, 0).repeat(width, 1)[: scores.shape[0], : scores.shape[1]]

    def capacity(self, shape: tuple[int, ...]) -> float:
        """The highest sparsity that a layer may be given."""
        return min(float(self.levels[-1]), 1 - math.prod(self._block(shape)) / math.prod(shape))

    def _block(self, shape: tuple[int, ...]) -> tuple[int, int]:
        return min(self.rows, shape[0]), min(self.columns or shape[1], shape[1])

    def _sums(self, values: NDArray[Any]) -> NDArray[Any]:
        for axis, step in enumerate(self._block(values.shape)):
            if step > 1:
                values = np.add.reduceat(values, np.arange(0, values.shape[axis], step), axis)
        return values


@dataclass(frozen=True)
class NofM:
    """At most `n` non-zeros in each run of `m` inputs. A layer takes it whole or not at all."""

    name: str
    n: int
    m: int

    @property
    def levels(self) -> NDArray[np.float64]:
        return np.array(self.grid)

    @property
    def grid(self) -> list[float]:
        return [1 - self.n / self.m]

    @property
    def group(self) -> int:
        return self.m

    def capacity(self, shape: tuple[int, ...]) -> float:
        runs, rest = divmod(shape[1], self.m)
        return 1 - (runs * self.n + min(rest, self.n)) / shape[1]

    def keep(self, scores: NDArray[Any], sparsity: float) -> NDArray[np.bool_]:
        if sparsity == 0:
            return np.ones(scores.shape, bool)
        rows, columns = scores.shape
        padded = np.pad(scores, ((0, 0), (0, -columns % self.m)), constant_values=-1)
        runs = padded.reshape(rows, -1, self.m)
        kept = np.zeros(runs.shape, bool)
        np.put_along_axis(kept, np.argsort(runs)[..., -self.n :], True, axis=-1)
        return kept.reshape(rows, -1)[:, :columns]


Pattern = Blocks | NofM
UNSTRUCTURED = Blocks("unstructured", 1, 1)
CHANNEL = Blocks("channel", 1, None)


def parse(name: str) -> Pattern:
    for pattern in (UNSTRUCTURED, CHANNEL):
        if name == pattern.name:
            return pattern
    if match := re.fullmatch(r"([1-9]\d*)([x:])([1-9]\d*)", name):
        first, second = int(match[1]), int(match[3])
        if match[2] == "x":
            return Blocks(name, first, second)
        if first < second <= 256:
            return NofM(name, first, second)
    raise SparseError(
        f"unknown pattern {name!r}: use unstructured, channel, a block of outputs x inputs such "
        "as 1x4, or N:M with N < M <= 256 such as 2:4"
    )
