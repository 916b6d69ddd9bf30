"""Spreads a model's sparsity over its layers, taking the cheapest zeros first."""

from collections.abc import Mapping, Sequence

import numpy as np

from tflm_sparse.pruning.patterns import NofM, Pattern
from tflm_sparse.pruning.real import Array
from tflm_sparse.pruning.scope import Part

Shares = dict[Part, float]
"""The sparsity of each layer that is to be pruned."""
Prices = Mapping[Part, Array]
"""For each free layer, the harm of one more zero on the way to each of the pattern's levels."""


def free(parts: Sequence[Part]) -> list[Part]:
    return [part for part in parts if not part.spared and part.pinned is None]


def uniform_prices(parts: Sequence[Part], pattern: Pattern) -> Prices:
    return dict.fromkeys(free(parts), pattern.levels)


def marginal(part: Part, pattern: Pattern, harm: Array) -> Array:
    """A layer's prices, from its harm at each sparsity of the pattern's grid."""
    edges = np.array([0, *pattern.grid])
    slopes = (np.diff(harm, prepend=0) / np.diff(edges)).clip(0) / part.layer.weights.size
    # Harm grows about as the fourth power of sparsity, so the cube root of its slope is smooth.
    middles = (edges[:-1] + edges[1:]) / 2
    return np.asarray(np.interp(pattern.levels, middles, np.cbrt(slopes)) ** 3)


def allocate(parts: Sequence[Part], pattern: Pattern, prices: Prices, sparsity: float) -> Shares:
    """Shares that give the model at least `sparsity`, or else as much as they can."""
    shares = {part: part.pinned for part in parts if part.pinned}
    missing = (sparsity - overall(parts, pattern, shares)) * _weights(parts)
    steps = sorted(
        (price, level, number)
        for number, part in enumerate(parts)
        if part in prices
        for price, level in zip(np.maximum.accumulate(prices[part]), pattern.levels, strict=True)
    )
    for _, level, number in steps:
        if missing <= 1e-6:
            break
        part = parts[number]
        size, before = part.layer.weights.size, _zeros(part, pattern, shares)
        share = level if isinstance(pattern, NofM) else min(level, before + missing / size)
        if share > before or isinstance(pattern, NofM):
            shares[part] = float(share)
        missing -= (_zeros(part, pattern, shares) - before) * size
    return shares


def ceiling(parts: Sequence[Part], pattern: Pattern) -> float:
    """The highest sparsity that the model can be given."""
    return overall(parts, pattern, allocate(parts, pattern, uniform_prices(parts, pattern), 1))


def overall(parts: Sequence[Part], pattern: Pattern, shares: Shares) -> float:
    """The least sparsity that the model has once these shares are pruned."""
    zeros = sum(_zeros(part, pattern, shares) * part.layer.weights.size for part in parts)
    return zeros / _weights(parts)


def _weights(parts: Sequence[Part]) -> int:
    return sum(part.layer.weights.size for part in parts)


def _zeros(part: Part, pattern: Pattern, shares: Shares) -> float:
    return max(part.zeros, min(shares.get(part, 0), pattern.capacity(part.layer.weights.shape)))
