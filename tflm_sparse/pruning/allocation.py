"""Spreads a model's sparsity over its layers, taking the cheapest zeros first."""

from collections.abc import Sequence

import numpy as np

from tflm_sparse.pruning.patterns import NofM, Pattern
from tflm_sparse.pruning.real import Array
from tflm_sparse.pruning.recipe import Prices, Shares
from tflm_sparse.pruning.scope import Part


def free(parts: Sequence[Part]) -> list[Part]:
    return [part for part in parts if not part.spared and part.pinned is None]


def pinned(parts: Sequence[Part]) -> Shares:
    return {part.operator: part.pinned for part in parts if part.pinned}


def uniform_prices(parts: Sequence[Part], pattern: Pattern) -> Prices:
    return {part.operator: pattern.levels for part in free(parts)}


def marginal(part: Part, pattern: Pattern, harm: Array) -> Array:
    """A layer's prices, from its harm at each sparsity of the pattern's grid."""
    edges = np.array([0, *pattern.grid])
    slopes = (np.diff(harm, prepend=0) / np.diff(edges)).clip(0) / part.layer.weights.size
    # Harm grows about as the fourth power of sparsity, so the cube root of its slope is smooth.
    middles = (edges[:-1] + edges[1:]) / 2
    return np.asarray(np.interp(pattern.levels, middles, np.cbrt(slopes)) ** 3)


def steps(parts: Sequence[Part], prices: Prices) -> list[tuple[Part, int]]:
    """Every free layer's levels as (layer, level number) pairs, the cheapest first."""
    ranked = sorted(
        (price, level, number)
        for number, part in enumerate(parts)
        if part.operator in prices
        for level, price in enumerate(np.maximum.accumulate(prices[part.operator]).tolist())
    )
    return [(parts[number], level) for _, level, number in ranked]


def allocate(parts: Sequence[Part], pattern: Pattern, prices: Prices, sparsity: float) -> Shares:
    """Shares that give the model at least `sparsity`, or else as much as they can."""
    shares, levels = pinned(parts), pattern.levels
    missing = (sparsity - overall(parts, pattern, shares)) * _weights(parts)
    for part, number in steps(parts, prices):
        if missing <= 1e-6:
            break
        size, before, level = part.layer.weights.size, _zeros(part, pattern, shares), levels[number]
        share = level if isinstance(pattern, NofM) else min(level, before + missing / size)
        if share > before or isinstance(pattern, NofM):
            shares[part.operator] = float(share)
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
    capacity = pattern.capacity(part.layer.weights.shape)
    return max(part.zeros, min(shares.get(part.operator, 0), capacity))
