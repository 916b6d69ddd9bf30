"""What is kept of streamed samples, which is mostly running sums."""

from dataclasses import dataclass

import numpy as np

from tflm_sparse.model import Tensor
from tflm_sparse.ops.layers import Layer
from tflm_sparse.pruning import real, windows
from tflm_sparse.pruning.real import Array

_ROWS_AT_ONCE, _MOST_COLUMNS = 2048, 2048


class Moments:
    """The means of `x` and `y`, and their covariances with `x`, in each of a layer's groups.

    Both come as (observations, groups, values). Without `y`, there are only those of `x`.
    """

    def __init__(self) -> None:
        self.count = 0
        self._waiting: list[Array] = []
        self._shift = self._sums = self._products = np.zeros(())

    def add(self, x: Array, *y: Array) -> None:
        self._width = x.shape[-1]
        self._waiting.append(np.concatenate([x, *y], axis=-1))
        if len(self._waiting) * len(x) >= _ROWS_AT_ONCE:
            self._flush()

    def result(self) -> tuple[Array, Array]:
        """The mean of `[x, y]`, and its covariance with `x`."""
        self._flush()
        mean = self._sums / self.count
        covariance = self._products / self.count - mean[..., None] * mean[:, None, : self._width]
        return mean + self._shift, covariance

    def _flush(self) -> None:
        if not self._waiting:
            return
        batch, self._waiting = np.concatenate(self._waiting), []
        if not self.count:
            self._shift = batch.mean(axis=0)  # Single precision needs the values near zero.
        batch -= self._shift
        self.count += len(batch)
        self._sums = self._sums + batch.sum(axis=0, dtype=np.float64)
        products = batch.transpose(1, 2, 0) @ batch[..., : self._width].swapaxes(0, 1)
        self._products = self._products + products.astype(np.float64)


class Observations:
    """Takes what `Moments` does, for one group, and keeps it whole."""

    def __init__(self) -> None:
        self.count = 0
        self._rows: list[Array] = []

    def add(self, x: Array, *y: Array) -> None:
        self.count += len(x)
        self._rows.append(np.concatenate([x, *y], axis=-1)[:, 0])

    def result(self) -> tuple[Array, Array]:
        """The mean of `[x, y]`, and each observation less that."""
        rows = np.concatenate(self._rows)
        rows -= (mean := rows.mean(axis=0, dtype=np.float64, keepdims=True))
        return mean, rows


def is_wide(layer: Layer) -> bool:
    """Whether its inputs are cheaper to keep as `Observations` than as `Moments`."""
    return layer.columns > _MOST_COLUMNS and layer.geometry.pixels == layer.geometry.groups == 1


class Spread:
    """How each value of a tensor varies from one sample to the next."""

    def __init__(self) -> None:
        self.count, self.least = 0, np.inf
        self._first = self._sums = self._squares = np.zeros(1)

    def add(self, values: Array) -> None:
        both = np.append(values, values.sum(dtype=np.float64))
        if not self.count:
            self._first = both
        self.count, self.least = self.count + 1, min(self.least, float(values.min(initial=np.inf)))
        self._sums = self._sums + (both - self._first)
        self._squares = self._squares + (both - self._first) ** 2

    @property
    def variances(self) -> Array:
        return self._variances()[:-1]

    @property
    def variance_of_sum(self) -> float:
        return float(self._variances()[-1])

    @property
    def mean_square(self) -> float:
        means = (self._first + self._sums / self.count)[:-1]
        return float(np.mean(means**2 + self.variances))

    def _variances(self) -> Array:
        return np.asarray((self._squares / self.count - (self._sums / self.count) ** 2).clip(0))


@dataclass(frozen=True, eq=False)
class Pixels:
    """A random choice among a layer's output pixels. Most layers have far more than a fit needs."""

    layer: Layer
    chosen: Array

    @staticmethod
    def draw(layer: Layer, count: int, rng: np.random.Generator) -> "Pixels":
        return Pixels(layer, rng.permutation(layer.geometry.pixels)[:count])

    def inputs(self, stored: Array, tensor: Tensor) -> Array:
        """The real values that each group's columns multiply."""
        geometry, count = self.layer.geometry, len(self.chosen)
        every = windows.gather(stored, geometry, tensor.affine[1])
        taps = every[np.unravel_index(self.chosen, every.shape[:3])]
        grouped = taps.reshape(count, -1, geometry.groups, geometry.channels // geometry.groups)
        return real.values(grouped.swapaxes(1, 2).reshape(count, geometry.groups, -1), tensor)

    def outputs(self, values: Array) -> Array:
        """The chosen pixels of values that are laid out like the layer's output."""
        geometry = self.layer.geometry
        return values.reshape(geometry.pixels, geometry.groups, -1)[self.chosen]
