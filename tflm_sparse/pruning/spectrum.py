"""The covariance of a layer's inputs, factored, and the dense weights that suit them best.

Arrays have the layer's groups on their first axis.
"""

from abc import ABC, abstractmethod
from typing import cast

import numpy as np

from tflm_sparse.ops.layers import Layer
from tflm_sparse.pruning import real
from tflm_sparse.pruning.moments import Moments, Observations
from tflm_sparse.pruning.real import Array

TINY = 1e-20
_DAMPING, _CLASS_PRIOR = 12, 0.4
"""How many samples the dense weights count for: in all, and for each input of a classifier."""
_INPUT_FLOOR = 2
"""How many samples are imagined in which each channel is as lively as the average."""
_MOST_RANK = 1024


class Spectrum(ABC):
    """The covariance, with that of imagined inputs on which the dense weights are right.

    Over `scales`, it has the eigenvalues `values` along `vectors`, and `rest` in any other
    direction.
    """

    mean_input: Array
    mean_target: Array
    """The targets' mean. If none were observed it is empty, and `best` is the dense weights."""
    best: Array
    scales: Array
    values: Array
    vectors: Array
    rest: float = 0

    @abstractmethod
    def times(self, weights: Array) -> Array:
        """The weights times the covariance."""

    @abstractmethod
    def folded(self, period: int) -> Array:
        """The mean covariance within each run of `period` columns, in the first group."""


def spectrum(layer: Layer, seen: Moments | Observations, samples: int) -> Spectrum:
    """The spectrum of the layer's inputs, which were observed on `samples` distinct samples."""
    return _Full(layer, seen, samples) if isinstance(seen, Moments) else _Thin(layer, seen, samples)


class _Full(Spectrum):
    def __init__(self, layer: Layer, seen: Moments, samples: int) -> None:
        dense = real.weights(layer).reshape(layer.geometry.groups, -1, layer.columns)
        mean, covariance = seen.result()
        self.mean_input, self.mean_target = np.split(mean, [layer.columns], axis=1)
        inputs, cross = np.split(covariance, [layer.columns], axis=1)
        prior = diagonal(_own_prior(variances(inputs), seen.count, samples))
        if layer.geometry.pixels == 1:
            centred = dense - dense.mean(axis=1, keepdims=True)
            classes = centred.swapaxes(1, 2) @ centred
            prior += classes * _class_weight(variances(inputs), variances(classes), samples)
        self._matrix, self.best = inputs + prior, dense
        if cross.size:
            known = (cross + dense @ prior).swapaxes(1, 2)
            self.best = np.linalg.solve(self._matrix, known).swapaxes(1, 2)
        self.scales, self.values, self.vectors = decompose(self._matrix)

    def times(self, weights: Array) -> Array:
        return np.asarray(weights @ self._matrix)

    def folded(self, period: int) -> Array:
        runs = self._matrix.shape[1] // period
        return np.asarray(self._matrix[0].reshape(runs, period, runs, period).trace(0, 0, 2) / runs)


class _Thin(Spectrum):
    """The spectrum for one pixel and one group, in time and memory linear in the columns.

    Of more than `_MOST_RANK` observations it keeps the strongest directions. Its imagined inputs
    vary each column by the same share of that column's variance.
    """

    def __init__(self, layer: Layer, seen: Observations, samples: int) -> None:
        dense, (mean, centred) = real.weights(layer), seen.result()
        self.mean_input, self.mean_target = np.split(mean, [layer.columns], axis=1)
        inputs, targets = np.split(centred / np.float32(seen.count**0.5), [layer.columns], axis=1)
        misses = targets - inputs @ dense.T if targets.size else None
        spread = np.einsum("ij,ij->j", inputs, inputs)[None].astype(np.float64)
        classes = dense - dense.mean(axis=0)
        classes *= _class_weight(spread, (classes**2).sum(axis=0), samples) ** 0.5
        own = _own_prior(spread, seen.count, samples)
        self.scales = np.sqrt(own + spread + (classes**2).sum(axis=0))
        damping = float(own.sum() / np.sum(self.scales**2))
        inputs /= self.scales
        classes /= self.scales
        strongest = _strongest(inputs)
        lost = max(np.sum(spread / self.scales**2) - np.sum(strongest**2, dtype=np.float64), 0)
        factor = np.concatenate([strongest, classes], dtype=np.float64)
        values, vectors = np.linalg.eigh(factor @ factor.T)
        kept = values > 1e-6 * damping
        self.vectors = (factor.T @ (vectors[:, kept] / np.sqrt(values[kept]))).astype("f4")[None]
        rest, values = damping + lost / layer.columns, values[kept].astype("f4")[None]
        self.best = dense[None]
        if misses is not None:
            change = (misses.T @ inputs @ self.vectors / (values + rest)) @ self.vectors[0].T
            self.best = self.best + change / self.scales
        self.values, self.rest = values + np.float32(rest), float(rest)

    def times(self, weights: Array) -> Array:
        scaled = (weights * self.scales).astype(np.float32)
        along = (scaled @ self.vectors * (self.values - self.rest)) @ self.vectors[0].T
        return np.asarray((along + self.rest * scaled) * self.scales)

    def folded(self, period: int) -> Array:
        factor = self.vectors[0] * self.scales.T * np.sqrt((self.values - self.rest).clip(0))
        runs = factor.reshape(-1, period, factor.shape[1])
        own = self.rest * (self.scales**2).reshape(-1, period).mean(axis=0)
        return np.asarray(np.tensordot(runs, runs, ([0, 2], [0, 2])) / len(runs) + np.diag(own))


def variances(covariance: Array) -> Array:
    return covariance.diagonal(axis1=1, axis2=2)


def diagonal(values: Array) -> Array:
    return values[..., None] * np.eye(values.shape[1])


def decompose(covariance: Array) -> tuple[Array, Array, Array]:
    """The standard deviations, and the eigenvalues and eigenvectors of the correlation."""
    scales = np.sqrt(variances(covariance))
    values, vectors = np.linalg.eigh(covariance / scales[:, :, None] / scales[:, None, :])
    return scales, values.clip(0).astype(np.float32), vectors.astype(np.float32)


def _own_prior(spread: Array, observations: int, samples: int) -> Array:
    """The variances of the imagined inputs that vary one column at a time."""
    damping = _DAMPING / samples + 0.1 * spread.shape[1] / observations
    return np.asarray(damping * spread + _INPUT_FLOOR / samples * spread.mean() + TINY)


def _class_weight(spread: Array, of_classes: Array, samples: int) -> float:
    """The weight of imagined inputs like a classifier's rows, which stand in for unseen classes."""
    weight = _CLASS_PRIOR * spread.shape[1] / samples * spread.sum()
    return cast(float, weight / (of_classes.sum() + TINY))


def _strongest(rows: Array) -> Array:
    """At most `_MOST_RANK` rows with nearly the same products of columns."""
    if len(rows) <= _MOST_RANK:
        return rows
    mixes = np.random.default_rng(0).standard_normal((len(rows), _MOST_RANK), np.float32)
    return np.asarray(np.linalg.qr(rows @ (rows.T @ mixes))[0].T @ rows)
