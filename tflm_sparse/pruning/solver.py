"""The sparse weights that best stand in for one layer.

With `A` the covariance of the layer's inputs and `G` that of the gradients at its outputs, a
change `D` in the weights costs about `trace(G D A Dᵀ)` in squared logits. Kept weights can then
make up for removed ones both along a row and across rows. ADMM minimises that cost under the
pattern. Arrays have the layer's groups on their first axis.
"""

from collections.abc import Iterator, Sequence
from copy import copy

import numpy as np

from tflm_sparse.ops.layers import Layer
from tflm_sparse.pruning import real
from tflm_sparse.pruning.moments import Moments
from tflm_sparse.pruning.patterns import Pattern
from tflm_sparse.pruning.real import Array
from tflm_sparse.pruning.recipe import Cut

_SOLVE_MACS, _FEWEST_STEPS, _MOST_STEPS = 1e11, 250, 600
"""A solution takes as many steps as these multiplies pay for, within bounds."""
_POLISH_STEPS, _SWEEP_STEPS = 30, 8
_PENALTY_FROM, _PENALTY_TO, _POLISH_PENALTY = 0.025, 1.0, 0.3
_FEWEST_ROUNDS, _MOST_ROUNDS, _ROUND_STEPS, _ROUND_PENALTY = 24, 96, 8, 0.5
_QUICK_ROUNDS, _QUICK_ROUND_STEPS = 6, 4
_CLIPPINGS = np.geomspace(1, 0.25, 25)
"""The shares of its largest weight at which a grid may end."""
_DAMPING, _CLASS_PRIOR = 12, 0.4
"""How many samples the dense weights count for: in all, and for each input of a classifier."""
_INPUT_FLOOR, _GRADIENT_FLOOR = 2, 10
"""Imagined samples in which each channel is as lively as the average. Rare ones matter too."""
_MOST_GAIN = 1.3
_TINY = 1e-20


class Problem:
    """`moments` has the layer's inputs and, if they differ from the dense ones, its targets."""

    def __init__(self, layer: Layer, moments: Moments, gradients: Array, samples: int) -> None:
        self._layer = layer
        dense = real.weights(layer).reshape(layer.geometry.groups, -1, layer.columns)
        mean, covariance = moments.result()
        self._mean_input, self._mean_output = np.split(mean, [layer.columns], axis=1)
        inputs, cross = np.split(covariance, [layer.columns], axis=1)
        self._inputs = inputs + (prior := _prior(layer, dense, inputs, moments.count, samples))
        if cross.size:
            best = _t(np.linalg.solve(self._inputs, _t(cross + dense @ prior)))
        else:
            best = dense
            self._mean_output = _apply(dense, self._mean_input) + real.bias(layer).reshape(
                len(dense), -1
            )

        # ADMM works on weights scaled so that each one alone costs its square.
        column_scales, column_values, self._columns = _decompose(self._inputs)
        self._gradients = _shrunk(layer, gradients, samples)
        row_scales, row_values, self._rows = _decompose(self._gradients)
        self._scales = row_scales[:, :, None] * column_scales[:, None, :]
        self._curvature = row_values[:, :, None] * column_values[:, None, :]
        self._best = (best * self._scales).astype(np.float32)
        self._sparse, self._dual, self._penalty = self._best, np.zeros_like(self._best), 1.0

    def solve(self, pattern: Pattern, cut: Cut) -> Layer:
        """The layer refitted to this cut. The zeros that it has stay, and so do four bits."""
        macs = 2 * self._best.size * sum(self._best.shape[1:])
        steps = int(np.clip(_SOLVE_MACS / macs, _FEWEST_STEPS, _MOST_STEPS))
        for penalty in np.geomspace(_PENALTY_FROM, _PENALTY_TO, steps if cut.removes else 1):
            kept = self._project(self._relax(float(penalty)), pattern, cut)
        for _ in range(_POLISH_STEPS):
            self._keep(self._relax(_POLISH_PENALTY), kept)
        if not cut.four_bits and real.bits(self._layer) != 4:
            return self.layer()
        self._best = (self._restored() * self._scales).astype(np.float32)
        rounds = np.clip(_SOLVE_MACS / macs / _ROUND_STEPS, _FEWEST_ROUNDS, _MOST_ROUNDS)
        grid = self._round(int(rounds), _ROUND_STEPS)
        return self._requantized(self._sparse / self._scales, grid)

    def sweep(self, pattern: Pattern, sparsities: Sequence[float]) -> Iterator[float]:
        """The cost of a quick solution at each of these rising sparsities."""
        for sparsity in sparsities:
            for penalty in np.geomspace(_PENALTY_FROM, _PENALTY_TO, _SWEEP_STEPS):
                self._project(self._relax(float(penalty)), pattern, Cut(sparsity))
            yield self._cost()

    def rounding_cost(self) -> float:
        """The cost of a quick solution in four bits, with no more zeros. It is not kept."""
        (trial := copy(self))._round(_QUICK_ROUNDS, _QUICK_ROUND_STEPS)
        return trial._cost()

    def input_cost(self) -> tuple[Array, Array]:
        """`A`, and `Wᵀ G W` for the best weights `W`, of a layer with one group."""
        best = self._best / self._scales
        return self._inputs[0], (_t(best) @ self._gradients @ best)[0]

    def layer(self) -> Layer:
        """The latest solution, requantised."""
        return self._requantized(self._restored())

    def _restored(self) -> Array:
        """The latest solution's real weights, with the slope that each row should have."""
        sparse, best = self._sparse / self._scales, self._best / self._scales
        # Least squares shrinks what it cannot fit, and most of all the peaks that a ReLU lets
        # through and that decide a class. Restoring each row's slope beats a lower cost.
        response = best @ self._inputs
        gain = ((response * best).sum(2) + _TINY) / ((response * sparse).sum(2) + _TINY)
        sparse *= gain.clip(1, _MOST_GAIN)[..., None] ** (1 if self._layer.activation else 0.6)
        return np.asarray(sparse)

    def _requantized(self, weights: Array, grid: Array | None = None) -> Layer:
        bias = self._mean_output - _apply(weights, self._mean_input)
        matrix = weights.reshape(self._layer.rows, -1)
        return real.requantized(self._layer, matrix, bias.ravel(), grid)

    def _cost(self) -> float:
        return float((self._rotated(self._sparse - self._best) ** 2 * self._curvature).sum())

    def _round(self, rounds: int, steps: int) -> Array:
        """Moves the best weights onto a four-bit grid, and returns the grid's steps.

        Each round fixes the costliest of those that are still loose, and the rest make up for them.
        """
        grid = _grid(self._layer, self._best / self._scales, self._scales)
        rows = np.broadcast_to(grid, self._layer.rows).reshape(len(self._best), -1, 1)
        unit = (np.maximum(rows, _TINY) * self._scales).astype(np.float32)
        loose, reach = self._best != 0, real.LARGEST_NIBBLE * unit
        self._sparse, self._dual = self._best.clip(-reach, reach), np.zeros_like(self._best)
        order = np.flatnonzero(loose)[np.argsort(-unit[loose], kind="stable")]
        for fixed in np.array_split(order, rounds):
            step = unit.flat[fixed]
            self._sparse.flat[fixed] = np.rint(self._sparse.flat[fixed] / step) * step
            loose.flat[fixed] = False
            for _ in range(steps if loose.any() else 0):
                weights = self._relax(_ROUND_PENALTY)
                self._sparse = np.where(loose, weights.clip(-reach, reach), self._sparse)
                self._dual = weights - self._sparse
        return grid

    def _rotated(self, weights: Array) -> Array:
        return np.asarray(_t(self._rows) @ weights @ self._columns)

    def _relax(self, penalty: float) -> Array:
        """Dense weights between the best ones and the sparse ones, plus the dual variable."""
        self._dual *= self._penalty / penalty
        self._penalty = penalty
        pull = self._rotated(self._sparse - self._dual - self._best)
        pull *= penalty / (self._curvature + penalty)
        return np.asarray(self._best + self._rows @ pull @ _t(self._columns) + self._dual)

    def _project(self, weights: Array, pattern: Pattern, cut: Cut) -> Array:
        alive = self._layer.weights != 0
        kept: Array = cut.mask(pattern, weights.reshape(alive.shape) ** 2 * alive) & alive
        self._keep(weights, kept)
        return kept

    def _keep(self, weights: Array, kept: Array) -> None:
        self._sparse = weights * kept.reshape(weights.shape)
        self._dual = weights - self._sparse


def _t(matrices: Array) -> Array:
    return matrices.swapaxes(1, 2)


def _apply(matrices: Array, vectors: Array) -> Array:
    return np.asarray((matrices * vectors[:, None]).sum(axis=2))


def _variances(covariance: Array) -> Array:
    return covariance.diagonal(axis1=1, axis2=2)


def _diagonal(values: Array) -> Array:
    return values[..., None] * np.eye(values.shape[1])


def _grid(layer: Layer, weights: Array, importance: Array) -> Array:
    """For each of the layer's scales, the four-bit step with the least weighted error."""
    peaks = real.peaks(layer, weights)
    weights, importance = (it.astype("f4").reshape(len(peaks), -1) for it in (weights, importance))
    largest = real.LARGEST_NIBBLE
    grids = np.outer(_CLIPPINGS, peaks / largest).astype("f4")

    def error(grid: Array) -> Array:
        step = np.maximum(grid, _TINY)[:, None]
        rounded = np.rint(weights / step).clip(-largest, largest) * step
        return np.asarray((((rounded - weights) * importance) ** 2).sum(axis=1))

    return np.asarray(grids[np.argmin([*map(error, grids)], axis=0), np.arange(len(peaks))])


def _prior(layer: Layer, dense: Array, inputs: Array, observations: int, samples: int) -> Array:
    """The covariance of imagined inputs, on which the dense weights are right."""
    variances = _variances(inputs)
    damping = _DAMPING / samples + 0.1 * layer.columns / observations
    prior = _diagonal(damping * variances + _INPUT_FLOOR / samples * variances.mean() + _TINY)
    if layer.geometry.pixels == 1:
        # A classifier may get no sample of most classes, but its rows show what they are like.
        centred = dense - dense.mean(axis=1, keepdims=True)
        classes = _t(centred) @ centred
        weight = _CLASS_PRIOR * layer.columns / samples * variances.sum()
        prior += classes * (weight / (_variances(classes).sum() + _TINY))
    return prior


def _shrunk(layer: Layer, gradients: Array, samples: int) -> Array:
    """The gradients' covariance, trusted less between rows where samples are few."""
    scarcity = layer.rows / samples / layer.geometry.pixels**0.5
    trust = 0.97 / (1 + scarcity)
    gradients = gradients / (_variances(gradients).mean() + _TINY)
    own = (1 - trust) * _variances(gradients) + _GRADIENT_FLOOR / samples
    return np.asarray(trust * gradients + _diagonal(own))


def _decompose(covariance: Array) -> tuple[Array, Array, Array]:
    """The standard deviations, and the eigenvalues and eigenvectors of the correlation."""
    scales = np.sqrt(_variances(covariance))
    values, vectors = np.linalg.eigh(covariance / scales[:, :, None] / scales[:, None, :])
    return scales, values.clip(0).astype(np.float32), vectors.astype(np.float32)
