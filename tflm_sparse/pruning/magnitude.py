"""Pruning without samples: the smallest real weights go, and the others are at most rounded."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tflm_sparse.model import Model
from tflm_sparse.ops.layers import Layer
from tflm_sparse.pruning import real
from tflm_sparse.pruning.allocation import free, marginal
from tflm_sparse.pruning.patterns import Pattern
from tflm_sparse.pruning.real import Array
from tflm_sparse.pruning.recipe import Prices, Recipe
from tflm_sparse.pruning.scope import Part

_TINY = 1e-30


class Magnitude:
    """The `Method` whose harm is the share of a layer's squared weights that changes."""

    def __init__(self, model: Model, parts: Sequence[Part], pattern: Pattern) -> None:
        self._model, self._parts, self._pattern = model, parts, pattern

    def prices(self) -> Prices:
        """LAMP scores: a weight's square over the sum of the squares that its layer has left."""
        found, pattern = {}, self._pattern
        for part in free(self._parts):
            squares = real.weights(part.layer).astype(np.float64) ** 2
            left = np.array([squares[pattern.keep(squares, level)].sum() for level in pattern.grid])
            harm = np.log((squares.sum() + _TINY) / (left + _TINY))
            found[part.operator] = marginal(part, pattern, harm)
        return found

    def rounding_harm(self, part: Part) -> float:
        was, now = real.weights(part.layer), real.weights(_rounded(part.layer))
        return float(np.sum((now - was) ** 2) / (np.sum(was**2) + _TINY))

    def input_harm(self, part: Part, period: int) -> tuple[Array, Array]:
        weights = real.weights(part.layer).astype(np.float64).reshape(-1, period)
        return np.eye(period), weights.T @ weights / (np.sum(weights**2) + _TINY)

    def prune(self, recipe: Recipe) -> Model:
        layers, cuts = {}, recipe.cuts
        for part in self._parts:
            if cut := cuts.get(part.operator):
                kept = cut.mask(self._pattern, real.weights(part.layer) ** 2)
                layer = replace(part.layer, weights=np.where(kept, part.layer.weights, 0))
                layers[part.operator] = _rounded(layer) if cut.four_bits else layer
        return real.with_layers(self._model, layers)


def _rounded(layer: Layer) -> Layer:
    weights = real.weights(layer)
    steps = real.peaks(layer, weights) / real.LARGEST_NIBBLE
    return real.requantized(layer, weights, real.bias(layer), steps)
