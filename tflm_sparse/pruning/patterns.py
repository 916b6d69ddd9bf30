"""Which weights of a matrix may be removed together. Scores say how much each weight matters."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.errors import SparseError


@dataclass(frozen=True)
class Blocks:
    """Aligned blocks of outputs by inputs. Those at the edges may be ragged."""

    name: str
    rows: int
    columns: int | None
    """None for a whole row, which is an output channel."""

    def units(self, scores: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The summed score and the size of each step of pruning, in the order they are taken."""
        sums, sizes = self._sums(scores).ravel(), self._sizes(scores.shape).ravel()
        order = np.argsort(sums / sizes)[:-1]
        return sums[order], sizes[order]

    def keep(self, scores: NDArray[Any], sparsity: float) -> NDArray[np.bool_]:
        """A mask without the share `sparsity` of the blocks. The best block always stays."""
        height, width = self._block(scores.shape)
        means = scores if height * width == 1 else self._sums(scores) / self._sizes(scores.shape)
        removed = min(round(sparsity * means.size), means.size - 1)
        kept = np.ones(means.shape, bool)
        kept.flat[np.argpartition(means, removed, axis=None)[:removed]] = False
        return kept.repeat(height, 0).repeat(width, 1)[: scores.shape[0], : scores.shape[1]]

    def _block(self, shape: tuple[int, ...]) -> tuple[int, int]:
        return min(self.rows, shape[0]), min(self.columns or shape[1], shape[1])

    def _sums(self, values: NDArray[Any]) -> NDArray[Any]:
        for axis, step in enumerate(self._block(values.shape)):
            if step > 1:
                values = np.add.reduceat(values, np.arange(0, values.shape[axis], step), axis)
        return values

    def _sizes(self, shape: tuple[int, ...]) -> NDArray[Any]:
        return self._sums(np.ones(shape, np.int32))


@dataclass(frozen=True)
class NofM:
    """At most `n` non-zeros in each run of `m` inputs. A layer takes it whole or not at all."""

    name: str
    n: int
    m: int

    def units(self, scores: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        removed = scores[~self.keep(scores, 1)]
        steps = min(removed.size, 1)
        return np.full(steps, removed.sum()), np.full(steps, removed.size)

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
