"""Removes channels where they set the arena. Zeros shrink no activation, but this does."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property

import numpy as np

from tflm_sparse.compiler.passes import dead_channels
from tflm_sparse.compiler.passes.bundles import Bundle, find_bundles
from tflm_sparse.compiler.passes.editing import own_layers
from tflm_sparse.compiler.passes.ranges import channel_ranges
from tflm_sparse.model import Model, Operator, Tensor
from tflm_sparse.pruning.moments import is_wide
from tflm_sparse.pruning.real import Array
from tflm_sparse.pruning.recipe import Kept, Method
from tflm_sparse.pruning.scope import Part
from tflm_sparse.targets.arena.lifetimes import lifetimes

_LEAST_KEPT_SHARE, _FEWEST_KEPT = 1 / 8, 2
_Counts = tuple[int, ...]
"""How many groups of channels each bundle loses."""


def narrowed(model: Model, kept: Mapping[Operator, Kept]) -> Model:
    """The model without the channels that `kept` leaves out, whose weights are zero already."""
    smaller = model.copy()
    rows = {operator.index: it.rows for operator, it in kept.items()}
    layers = own_layers(smaller)
    for bundle in find_bundles(smaller.subgraphs[0], layers):
        if len(left := rows.get(bundle.writers[0].index, range(bundle.size))) < bundle.size:
            live = np.isin(np.arange(bundle.size), left)
            dead_channels.keep_channels(live, bundle, layers, channel_ranges(bundle, layers))
    return smaller


class Narrowing:
    """Finds the least harmful channels whose removal brings the arena within a limit.

    They go in aligned groups of `group`, so that blocks and N:M runs stay whole.
    """

    def __init__(self, model: Model, parts: Sequence[Part], method: Method, group: int) -> None:
        self._parts = {p.operator: p for p in parts if p.is_editable and p.pinned != 0}
        self._bundles = [
            _Ranking(bundle, [self._parts[reader] for reader in bundle.readers], method, group)
            for bundle in find_bundles(model.subgraphs[0], own_layers(model))
            if self._parts.keys() >= {*bundle.writers, *bundle.readers} and not bundle.size % group
        ]
        self._route, self._ahead = [(0,) * len(self._bundles)], self._walk(model)

    def within(
        self, limit: int, arena: Callable[[Mapping[Operator, Kept]], int]
    ) -> dict[Operator, Kept]:
        """What the layers keep to fit `limit`, or else to take the least arena there is."""
        size, end = cache(lambda counts: arena(self._kept(counts))), 0
        while size(self._route[end]) > limit and self._extend(2 * end + 1) > end:
            end = min(2 * end + 1, len(self._route) - 1)

        def fits(counts: _Counts) -> bool:
            return size(counts) <= max(limit, size(self._route[end]))

        counts = self._route[bisect_left(self._route, True, hi=end, key=fits)]
        # The route goes by live tensors, and a compiler may overlap those or never hold them whole.
        harms = [sum(it.harms[:count]) for it, count in zip(self._bundles, counts, strict=True)]
        for number in np.argsort(harms)[::-1].tolist():
            counts = _restored(counts, number, fits)
        return self._kept(counts)

    def _extend(self, position: int) -> int:
        """Works the route out as far as `position`, and returns its last position."""
        while len(self._route) <= position and (counts := next(self._ahead, None)):
            self._route.append(counts)
        return len(self._route) - 1

    def _walk(self, model: Model) -> Iterator[_Counts]:
        """Takes one channel after another from the fullest step that has any to give."""
        lives = lifetimes(model)
        activations = [t for t in model.subgraphs[0].tensors if t in lives and t.data is None]
        steps = np.arange(max(last for _, last in lives.values()) + 1)
        live = {
            t: t.nbytes * ((lives[t][0] <= steps) & (steps <= lives[t][1])) for t in activations
        }
        total = np.sum([*live.values()], axis=0)
        each = [np.sum([live[t] for t in it.bundle.channels], 0) // it.size for it in self._bundles]
        counts = [0] * len(self._bundles)
        while left := [n for n, it in enumerate(self._bundles) if counts[n] < it.most]:
            peak = np.argmax(total * np.any([each[number] for number in left], axis=0))
            number = min(
                (number for number in left if each[number][peak]),
                key=lambda n: self._bundles[n].harm_of(counts[n]) / each[n][peak],
            )
            counts[number] += 1
            total -= each[number]
            yield tuple(counts)

    def _kept(self, counts: _Counts) -> dict[Operator, Kept]:
        rows: dict[Operator, Array] = {}
        columns: dict[Operator, Array] = {}
        for ranking, count in zip(self._bundles, counts, strict=True):
            if count:
                bundle, gone = ranking.bundle, ranking.order[:count]
                for writer in bundle.writers:
                    rows[writer] = np.isin(ranking.groups(writer.outputs[0]), gone)
                for reader in bundle.readers:
                    columns[reader] = np.isin(ranking.columns(self._parts[reader]), gone)

        def left(removed: Array | None, length: int) -> tuple[int, ...]:
            return tuple(range(length) if removed is None else np.flatnonzero(~removed).tolist())

        return {
            op: Kept(*map(left, (rows.get(op), columns.get(op)), part.layer.weights.shape))
            for op, part in self._parts.items()
            if op in rows or op in columns
        }


def _restored(counts: _Counts, number: int, fits: Callable[[_Counts], bool]) -> _Counts:
    """The counts with as many channels given back to one bundle as still fit."""
    trials = [(*counts[:number], n, *counts[number + 1 :]) for n in range(counts[number] + 1)]
    if len(trials) == 1 or not fits(trials[-2]):
        return counts
    return trials[bisect_left(trials, True, hi=len(trials) - 2, key=fits)]


class _Ranking:
    """A bundle's groups of channels, first those that its readers can best make up for."""

    def __init__(self, bundle: Bundle, readers: Sequence[Part], method: Method, group: int) -> None:
        self.bundle, self._parts, self._method = bundle, readers, method
        self.size, self._group = bundle.size // group, group
        self.most = self.size - math.ceil(
            max(bundle.size * _LEAST_KEPT_SHARE, _FEWEST_KEPT) / group
        )
        self.order: list[int] = []
        self.harms: list[float] = []

    def groups(self, tensor: Tensor) -> Array:
        """The group at each position on the tensor's last axis."""
        return np.asarray(self.bundle.channels[tensor] // self._group)

    def columns(self, reader: Part) -> Array:
        """The group that each of the reader's columns multiplies."""
        return np.resize(self.groups(reader.source), reader.layer.columns)

    @cached_property
    def _readers(self) -> list["_Reader"]:
        readers = []
        for part in self._parts:
            groups = self.columns(part)
            if is_wide(part.layer):  # One pixel of the flattened image stands for them all.
                groups = groups[: np.argmax(np.diff(groups, append=-1) < 0) + 1]
            readers.append(_Reader(groups, *self._method.input_harm(part, len(groups))))
        return readers

    def harm_of(self, position: int) -> float:
        """The harm of removing one more group, after `position` others."""
        while len(self.order) <= position:
            left = np.setdiff1d(np.arange(self.size), self.order)
            harms = np.sum([reader.harms(left) for reader in self._readers], axis=0)
            self.order.append(int(left[harms.argmin()]))
            self.harms.append(float(harms.min()))
            for reader in self._readers:
                reader.remove(self.order[-1])
        return self.harms[position]


class _Reader:
    """A layer that loses input channels, and refits its other columns by least squares."""

    def __init__(self, channels: Array, covariance: Array, importance: Array) -> None:
        self._columns = np.argsort(channels, kind="stable").reshape(channels.max() + 1, -1)
        self._inverse, self._importance = np.linalg.inv(covariance), importance.astype(np.float64)

    def harms(self, channels: Array) -> Array:
        columns = self._columns[channels]
        blocks = columns[:, :, None], columns[:, None, :]
        solved = np.linalg.solve(self._inverse[blocks], self._importance[blocks])
        return np.asarray(np.trace(solved, axis1=1, axis2=2))

    def remove(self, channel: int) -> None:
        gone = self._columns[channel]
        shift = np.linalg.solve(self._inverse[np.ix_(gone, gone)], self._inverse[gone])
        self._inverse -= self._inverse[:, gone] @ shift
        self._importance -= self._importance[:, gone] @ shift
        self._importance -= shift.T @ self._importance[gone]
