"""Finds the recipe that a sparsity, or limits on flash, arena, cycles or accuracy, ask for.

A fit is slow, so recipes are first tried by magnitude, which leaves as many zeros.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tflm_sparse.model import Model, Operator
from tflm_sparse.ops.layers import find
from tflm_sparse.pruning import allocation, channels
from tflm_sparse.pruning.goals import Figures
from tflm_sparse.pruning.magnitude import Magnitude
from tflm_sparse.pruning.patterns import Pattern
from tflm_sparse.pruning.recipe import Kept, Method, Prices, Recipe, Shares
from tflm_sparse.pruning.route import LayerCosts, Routes
from tflm_sparse.pruning.scope import Part

_DROP_STEP = 0.01
_MOST_FITS, _FIRST_MARGIN = 6, 0.001
"""After each fit that misses a limit, the search aims lower: by the miss, and a growing margin."""


@dataclass(frozen=True, eq=False)
class Candidate:
    recipe: Recipe
    fitted: Model
    """The pruned model, still with the dense model's shapes."""

    @cached_property
    def model(self) -> Model:
        """The fitted model without the channels that the recipe removes."""
        return channels.narrowed(self.fitted, self.recipe.kept) if self.recipe.kept else self.fitted


@dataclass(frozen=True, eq=False)
class Search:
    dense: Model
    parts: Sequence[Part]
    pattern: Pattern
    method: Method
    evenly: bool
    """Whether all free layers get the same share of zeros."""
    four_bits: frozenset[Operator]
    figures: Callable[[Model], Figures]
    layer_costs: LayerCosts

    def at(self, sparsity: float) -> Candidate:
        return self._fit(Recipe(self._spread(self.parts, sparsity), self.four_bits))

    def most_that_holds(self, holds: Callable[[Model], bool]) -> Candidate:
        """The sparsest candidate that `holds`, or else the one with the fewest new zeros."""
        least = allocation.overall(self.parts, self.pattern, allocation.pinned(self.parts))
        ceiling = allocation.ceiling(self.parts, self.pattern)
        grid = np.arange(0, ceiling, _DROP_STEP).round(6).tolist()
        levels = [0.0] * bool(self.four_bits) + [it for it in grid if it > least] + [ceiling]
        tried: dict[float, Candidate] = {}

        def fails(level: float) -> bool:
            tried[level] = self.at(level)
            return not holds(tried[level].model)

        return tried[levels[max(bisect_left(levels, True, key=fails) - 1, 0)]]

    def least_that_fits(self, limits: Figures, sparsity: float | None) -> Candidate:
        """The least harmful candidate within the limits, or else the closest.

        The arena's limit chooses the channels. The others choose the zeros, unless `sparsity` does.
        """
        aims, candidate = dict(limits), None
        for attempt in range(_MOST_FITS):
            recipe = self._recipe(aims, sparsity)
            if candidate is None or recipe != candidate.recipe:
                candidate = self._fit(recipe)
                figures = self.figures(candidate.model)
            misses = {name: figures[name] - it for name, it in limits.items() if figures[name] > it}
            if not misses or not self._fits(recipe, aims):
                break
            for name, miss in misses.items():
                aims[name] -= miss + int(limits[name] * _FIRST_MARGIN * 2**attempt)
        assert candidate is not None
        return candidate

    def _recipe(self, aims: Figures, sparsity: float | None) -> Recipe:
        recipe, arena = Recipe(four_bits=self.four_bits), aims.get("arena")
        if arena is not None:
            recipe = self._with_channels(recipe, arena)
        if sparsity is None:
            recipe = self._with_zeros(recipe, {k: aims[k] for k in aims if k != "arena"})
        else:
            recipe = replace(recipe, shares=self._spread(self._narrowed(recipe.kept), sparsity))
        # Zeros change the layers' formats, and with those their scratch.
        if arena is not None and not self._fits(recipe, {"arena": arena}):
            recipe = self._with_channels(recipe, arena)
        return recipe

    def _with_channels(self, recipe: Recipe, limit: int) -> Recipe:
        def arena(kept: Mapping[Operator, Kept]) -> int:
            return self._foreseen(replace(recipe, kept=kept))["arena"]

        return replace(recipe, kept=self._narrowing.within(limit, arena))

    def _with_zeros(self, base: Recipe, aims: Figures) -> Recipe:
        sites = zip(find(self.dense), find(self._stand_in(base)), strict=True)
        layers = {was.operator: now.layer for was, now in sites}
        parts = [replace(part, layer=layers[part.operator] or part.layer) for part in self.parts]
        start = self._foreseen(least := replace(base, shares=allocation.pinned(parts)))
        if not (needs := {k: start[k] - aim for k, aim in aims.items() if start[k] > aim}):
            return least
        routes = Routes(parts, self.pattern, self._prices, self.layer_costs)
        stops = [replace(base, shares=shares) for shares in routes.towards(needs, self.evenly)]
        last = len(stops) - 1
        return stops[bisect_left(stops, True, hi=last, key=lambda it: self._fits(it, aims))]

    def _narrowed(self, kept: Mapping[Operator, Kept]) -> list[Part]:
        """The parts with the weights that they keep, for counting their zeros."""
        return [
            replace(part, layer=replace(part.layer, weights=part.layer.weights[left]))
            for part in self.parts
            for it in [kept.get(part.operator)]
            for left in [np.ix_(it.rows, it.columns) if it else ...]
        ]

    def _spread(self, parts: Sequence[Part], sparsity: float) -> Shares:
        is_forced = sparsity == 0 or sparsity >= allocation.ceiling(parts, self.pattern)
        prices = allocation.uniform_prices(parts, self.pattern) if is_forced else self._prices
        return allocation.allocate(parts, self.pattern, prices, sparsity)

    def _fit(self, recipe: Recipe) -> Candidate:
        return Candidate(recipe, self.method.prune(recipe))

    def _stand_in(self, recipe: Recipe) -> Model:
        return Candidate(
            recipe, Magnitude(self.dense, self.parts, self.pattern).prune(recipe)
        ).model

    def _foreseen(self, recipe: Recipe) -> Figures:
        return self.figures(self._stand_in(recipe))

    def _fits(self, recipe: Recipe, limits: Figures) -> bool:
        figures = self._foreseen(recipe)
        return all(figures[name] <= limit for name, limit in limits.items())

    @cached_property
    def _prices(self) -> Prices:
        uniform = allocation.uniform_prices(self.parts, self.pattern)
        return uniform if self.evenly else self.method.prices()

    @cached_property
    def _narrowing(self) -> channels.Narrowing:
        return channels.Narrowing(self.dense, self.parts, self.method, self.pattern.group)
