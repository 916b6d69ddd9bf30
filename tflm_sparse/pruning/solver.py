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
from tflm_sparse.pruning.moments import Moments, Observations
from tflm_sparse.pruning.patterns import Pattern
from tflm_sparse.pruning.real import Array
from tflm_sparse.pruning.recipe import Cut
from tflm_sparse.pruning.spectrum import TINY, decompose, diagonal, spectrum, variances

_SOLVE_MACS, _FEWEST_STEPS, _MOST_STEPS = 1e11, 250, 600
"""A solution takes as many steps as these multiplies pay for, within bounds."""
_POLISH_STEPS, _SWEEP_STEPS = 30, 8
_PENALTY_FROM, _PENALTY_TO, _POLISH_PENALTY = 0.025, 1.0, 0.3
_FEWEST_ROUNDS, _MOST_ROUNDS, _ROUND_STEPS, _ROUND_PENALTY = 24, 96, 8, 0.5
_QUICK_ROUNDS, _QUICK_ROUND_STEPS = 6, 4
_CLIPPINGS = np.geomspace(1, 0.25, 25)
"""The shares of its largest weight at which a grid may end."""
_GRADIENT_FLOOR = 10
"""How many samples are imagined in which each row matters as much as the average."""
_MOST_GAIN = 1.3


class Problem:
    """One layer's fit. `seen` has its inputs, and its targets once the inputs have changed."""

    def __init__(
        self, layer: Layer, seen: Moments | Observations, gradients: Array, samples: int
    ) -> None:
        self._layer, self._inputs = layer, (inputs := spectrum(layer, seen, samples))
        self._mean_output = inputs.mean_target
        if not self._mean_output.size:
            bias = real.bias(layer).reshape(len(inputs.best), -1)
            self._mean_output = _apply(inputs.best, inputs.mean_input) + bias

        # ADMM works on weights scaled so that each one alone costs its square.
        self._gradients, self._columns = _shrunk(layer, gradients, samples), inputs.vectors
        row_scales, row_values, self._rows = decompose(self._gradients)
        self._scales = row_scales[:, :, None] * inputs.scales[:, None, :]
        self._curvature = row_values[:, :, None] * inputs.values[:, None, :]
        self._rest = row_values[:, :, None] * inputs.rest
        """The curvature in the directions that `_columns` leaves out, if there are any."""
        self._best = (inputs.best * self._scales).astype(np.float32)
        self._sparse, self._dual, self._penalty = self._best, np.zeros_like(self._best), 1.0

    def solve(self, pattern: Pattern, cut: Cut) -> Layer:
        """The layer refitted to this cut. The zeros that it has stay, and so do four bits."""
        macs = 2 * self._best.size * (self._rows.shape[2] + self._columns.shape[2])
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

    def input_cost(self, period: int) -> tuple[Array, Array]:
        """`A`, and `Wᵀ G W` for the best weights `W`, within each run of `period` columns."""
        best = (self._best / self._scales)[0]
        importance = (self._gradients[0] @ best).reshape(-1, period)
        return self._inputs.folded(period), best.reshape(-1, period).T @ importance

    def layer(self) -> Layer:
        """The latest solution, requantised."""
        return self._requantized(self._restored())

    def _restored(self) -> Array:
        """The latest solution's real weights, with the slope that each row should have."""
        sparse, best = self._sparse / self._scales, self._best / self._scales
        # Least squares shrinks what it cannot fit, and most of all the peaks that a ReLU lets
        # through and that decide a class. Restoring each row's slope beats a lower cost.
        response = self._inputs.times(best)
        gain = ((response * best).sum(2) + TINY) / ((response * sparse).sum(2) + TINY)
        sparse *= gain.clip(1, _MOST_GAIN)[..., None] ** (1 if self._layer.activation else 0.6)
        return np.asarray(sparse)

    def _requantized(self, weights: Array, grid: Array | None = None) -> Layer:
        bias = self._mean_output - _apply(weights, self._inputs.mean_input)
        matrix = weights.reshape(self._layer.rows, -1)
        return real.requantized(self._layer, matrix, bias.ravel(), grid)

    def _cost(self) -> float:
        change = _t(self._rows) @ (self._sparse - self._best)
        along = (change @ self._columns) ** 2 * (self._curvature - self._rest)
        return float(along.sum() + (change**2 * self._rest).sum())

    def _round(self, rounds: int, steps: int) -> Array:
        """Moves the best weights onto a four-bit grid, and returns the grid's steps.

        Each round fixes the costliest of those that are still loose, and the rest make up for them.
        """
        grid = _grid(self._layer, self._best / self._scales, self._scales)
        rows = np.broadcast_to(grid, self._layer.rows).reshape(len(self._best), -1, 1)
        unit = (np.maximum(rows, TINY) * self._scales).astype(np.float32)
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

    def _relax(self, penalty: float) -> Array:
        """Dense weights between the best ones and the sparse ones, plus the dual variable."""
        self._dual *= self._penalty / penalty
        self._penalty = penalty
        pull = _t(self._rows) @ (self._sparse - self._dual - self._best)
        along, shares = pull @ self._columns, penalty / (self._curvature + penalty)
        if self._inputs.rest:
            rest = penalty / (self._rest + penalty)
            pull = self._rows @ (along * (shares - rest) @ _t(self._columns) + pull * rest)
        else:
            pull = self._rows @ (along * shares) @ _t(self._columns)
        return np.asarray(self._best + pull + self._dual)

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


def _grid(layer: Layer, weights: Array, importance: Array) -> Array:
    """The four-bit step with the least weighted error, for each of the layer's scales."""
    peaks = real.peaks(layer, weights)
    weights, importance = (it.astype("f4").reshape(len(peaks), -1) for it in (weights, importance))
    largest = real.LARGEST_NIBBLE
    grids = np.outer(_CLIPPINGS, peaks / largest).astype("f4")

    def error(grid: Array) -> Array:
        step = np.maximum(grid, TINY)[:, None]
        rounded = np.rint(weights / step).clip(-largest, largest) * step
        return np.asarray((((rounded - weights) * importance) ** 2).sum(axis=1))

    return np.asarray(grids[np.argmin([*map(error, grids)], axis=0), np.arange(len(peaks))])


def _shrunk(layer: Layer, gradients: Array, samples: int) -> Array:
    """The gradients' covariance, trusted less between rows where samples are few."""
    scarcity = layer.rows / samples / layer.geometry.pixels**0.5
    trust = 0.97 / (1 + scarcity)
    gradients = gradients / (variances(gradients).mean() + TINY)
    own = (1 - trust) * variances(gradients) + _GRADIENT_FLOOR / samples
    return np.asarray(trust * gradients + diagonal(own))
