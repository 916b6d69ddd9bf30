"""The order in which zeros buy the most flash or cycles for the least harm."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tflm_sparse.ops.layers import Layer
from tflm_sparse.pruning import allocation, real
from tflm_sparse.pruning.patterns import NofM, Pattern
from tflm_sparse.pruning.real import Array
from tflm_sparse.pruning.recipe import Prices, Shares
from tflm_sparse.pruning.scope import Part

LayerCosts = Callable[[Layer], Mapping[str, int]]
"""A layer's estimated flash and cycles, once converted."""

_MIXES = 0.5, 0.25, 0.75, 0.1, 0.9, 0.02, 0.98
"""The weights that are tried for the first of two goals."""
_STOPS = 400


@dataclass(frozen=True, eq=False)
class _Curve:
    """One layer's harm and savings at each of the pattern's levels."""

    harm: Array
    saved: Array
    """The savings by level and goal, as a share of what that goal needs saved."""


class Routes:
    """Prices the free layers once, and then finds a route for any savings."""

    def __init__(
        self, parts: Sequence[Part], pattern: Pattern, prices: Prices, costs: LayerCosts
    ) -> None:
        self._parts, self._pattern, self._prices = parts, pattern, prices
        self._saved = {part: _savings(part, pattern, costs) for part in allocation.free(parts)}

    def towards(self, needs: Mapping[str, int], evenly: bool) -> list[Shares]:
        """Ever sparser shares, from none to all, on the least harmful way to save `needs`.

        With `evenly`, the prices are followed as they are, whatever each zero saves.
        """
        curves = {
            part: _Curve(self._harm(part), np.stack([saved[k] / n for k, n in needs.items()], 1))
            for part, saved in self._saved.items()
        }
        mixes = [np.ones(1)] if len(needs) == 1 else [np.array([w, 1 - w]) for w in _MIXES]
        routes = []
        for mix in mixes if curves else ():
            hulls = {part.operator: _hull(it.harm, it.saved @ mix) for part, it in curves.items()}
            steps = allocation.steps(self._parts, self._prices if evenly else hulls)
            harm, saved = (_running(steps, curves, name) for name in ("harm", "saved"))
            enough = (saved >= 1).all(axis=1)
            routes.append((harm[enough.argmax()] if enough.any() else np.inf, steps, saved @ mix))
        if not routes:
            return [allocation.pinned(self._parts)]
        _, steps, progress = min(routes, key=lambda route: route[0])
        return self._stops(steps, np.maximum.accumulate(progress))

    def _harm(self, part: Part) -> Array:
        zeros = np.diff(self._pattern.levels.clip(part.zeros), prepend=part.zeros)
        prices = np.maximum.accumulate(self._prices[part.operator])
        return np.cumsum(prices * zeros * part.layer.weights.size)

    def _stops(self, steps: Sequence[tuple[Part, int]], progress: Array) -> list[Shares]:
        """The shares at even distances along the route, and at its end."""
        marks = np.searchsorted(progress, np.linspace(0, progress[-1], _STOPS + 1)[1:])
        wanted, levels = {*marks.tolist(), len(steps) - 1}, self._pattern.levels
        shares = allocation.pinned(self._parts)
        stops = [shares.copy()]
        for position, (part, number) in enumerate(steps):
            level = min(levels[number], self._pattern.capacity(part.layer.weights.shape))
            if isinstance(self._pattern, NofM) or level > part.zeros:
                shares[part.operator] = float(level)
            if position in wanted:
                stops.append(shares.copy())
        return stops


def _savings(part: Part, pattern: Pattern, costs: LayerCosts) -> dict[str, Array]:
    """What the layer saves at each level, going by a few masks of its smallest weights."""
    layer, grid = part.layer, [0, *pattern.grid]
    scores = real.weights(layer) ** 2
    found = [
        costs(replace(layer, weights=np.where(pattern.keep(scores, level), layer.weights, 0)))
        for level in grid
    ]
    return {
        name: np.interp(pattern.levels, grid, [dense - each[name] for each in found])
        for name, dense in found[0].items()
    }


def _hull(harm: Array, saved: Array) -> Array:
    """The harm for each unit saved, on the way to each level.

    Levels that pay only together with later ones, such as those before a sparse format wins, share
    one price. Those that never pay have an infinite one.
    """
    prices, start, base = np.full(len(harm), np.inf), 0, (0.0, 0.0)
    while (gains := saved[start:] - base[1]).max(initial=0) > 0:
        slopes = np.divide(
            harm[start:] - base[0], gains, out=prices[start:].copy(), where=gains > 0
        )
        end = start + int(slopes.argmin())
        prices[start : end + 1] = slopes.min()
        start, base = end + 1, (harm[end], saved[end])
    return prices


def _running(steps: Sequence[tuple[Part, int]], curves: Mapping[Part, _Curve], name: str) -> Array:
    """The whole model's harm or savings after each step."""
    changes = {part: np.diff(getattr(it, name), axis=0, prepend=0) for part, it in curves.items()}
    return np.cumsum([changes[part][level] for part, level in steps], axis=0)
