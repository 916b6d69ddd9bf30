"""Pruning without samples: the smallest real weights go, and the others stay as they are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tflm_sparse.model import Model
from tflm_sparse.pruning import real
from tflm_sparse.pruning.allocation import Prices, Shares, free, marginal
from tflm_sparse.pruning.patterns import Pattern
from tflm_sparse.pruning.scope import Part

_TINY = 1e-30


def prices(parts: Sequence[Part], pattern: Pattern) -> Prices:
    """LAMP scores: a weight's square over the sum of the squares that its layer has left."""
    found = {}
    for part in free(parts):
        squares = real.weights(part.layer).astype(np.float64) ** 2
        left = np.array([squares[pattern.keep(squares, level)].sum() for level in pattern.grid])
        found[part] = marginal(part, pattern, np.log((squares.sum() + _TINY) / (left + _TINY)))
    return found


def prune(model: Model, pattern: Pattern, shares: Shares) -> Model:
    layers = {}
    for part, share in shares.items():
        kept = pattern.keep(real.weights(part.layer) ** 2, share)
        layers[part.operator] = replace(part.layer, weights=np.where(kept, part.layer.weights, 0))
    return real.with_layers(model, layers)
