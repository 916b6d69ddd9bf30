"""What is to be done to each layer, and what every way of doing it offers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from tflm_sparse.model import Model, Operator
from tflm_sparse.pruning.patterns import Pattern
from tflm_sparse.pruning.real import Array
from tflm_sparse.pruning.scope import Part

Shares = dict[Operator, float]
"""The sparsity of each layer that is to be pruned."""
Prices = Mapping[Operator, Array]
"""Each free layer's harm of one more zero, on the way to each of the pattern's levels."""


@dataclass(frozen=True)
class Kept:
    """The rows and columns that a layer has left once some channels are removed."""

    rows: tuple[int, ...]
    columns: tuple[int, ...]


@dataclass(frozen=True)
class Cut:
    """What is done to one layer."""

    sparsity: float = 0
    """The share of zeros among the weights in `kept`."""
    four_bits: bool = False
    kept: Kept | None = None

    @property
    def removes(self) -> bool:
        return bool(self.sparsity or self.kept)

    def mask(self, pattern: Pattern, scores: Array) -> Array:
        """Which weights stay, given how much each one matters."""
        if self.kept is None:
            return pattern.keep(scores, self.sparsity)
        mask, left = np.zeros(scores.shape, bool), np.ix_(self.kept.rows, self.kept.columns)
        mask[left] = pattern.keep(scores[left], self.sparsity)
        return mask


@dataclass(frozen=True)
class Recipe:
    shares: Shares = field(default_factory=dict)
    four_bits: frozenset[Operator] = frozenset()
    """The layers whose values are rounded to four bits."""
    kept: Mapping[Operator, Kept] = field(default_factory=dict)

    @property
    def cuts(self) -> dict[Operator, Cut]:
        """The cut of each layer that changes."""
        return {
            op: Cut(self.shares.get(op, 0), op in self.four_bits, self.kept.get(op))
            for op in (*self.shares, *self.four_bits, *self.kept)
        }


class Method(Protocol):
    """A way to prune one model in one pattern. Its harms are comparable with each other."""

    def prices(self) -> Prices: ...

    def rounding_harm(self, part: Part) -> float:
        """The harm of rounding the dense layer to four bits."""

    def input_harm(self, part: Part, period: int) -> tuple[Array, Array]:
        """The covariance `A` of the layer's columns, and `M = Wᵀ G W` for its weights `W`.

        A change `D` in the weights does the harm `trace(G D A Dᵀ)`. Runs of `period` columns are
        taken as independent and alike, and both matrices have that size.
        """

    def prune(self, recipe: Recipe) -> Model:
        """The model with the recipe's zeros and values. Its shapes stay."""
