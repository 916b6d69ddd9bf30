"""Inputs that drive a layer's rows to their largest and smallest sums."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.ops.layers import Layer
from tflm_sparse.ops.layers.arithmetic import ACTIVATION_TYPES

_INVERTED_WINDOWS = 0x1D


@dataclass(frozen=True, eq=False)
class Pattern:
    """One window of input, to be tiled over the image."""

    signs: NDArray[np.bool_]
    """Whether the input is at its largest, by kernel height, kernel width and channel."""
    phase: tuple[int, int]
    """The shift of the tiling that lets the layer's first unpadded window see it as it is."""


def pattern(layer: Layer, rank: int = 0) -> Pattern:
    """The window with the signs of the row, in each group, whose sum can range `rank`th widest."""
    geometry = layer.geometry
    weights = layer.weights.reshape(geometry.groups, -1, layer.columns)
    widest_first = np.argsort(-np.abs(weights, dtype=np.int32).sum(2), kind="stable")
    rows = weights[np.arange(geometry.groups), widest_first[:, rank % weights.shape[1]]]
    by_tap = (rows > 0).reshape(geometry.groups, *geometry.kernel, -1).transpose(1, 2, 0, 3)
    first = np.mod(np.negative(geometry.padding), geometry.stride)
    y, x = (-(first // geometry.dilation) % geometry.kernel).tolist()
    return Pattern(by_tap.reshape(*geometry.kernel, geometry.channels), (y, x))


def extremes(layer: Layer, window: Pattern) -> list[NDArray[Any]]:
    """Two inputs of an integer layer, each the other's opposite, in which windows alternate."""
    geometry = layer.geometry
    (window_y, tap_y), (window_x, tap_x) = (
        np.divmod(np.arange(size) // dilation + phase, kernel)
        for size, dilation, phase, kernel in zip(
            geometry.input, geometry.dilation, window.phase, geometry.kernel, strict=True
        )
    )
    number = np.arange(geometry.batches)[:, None, None] + 3 * window_y[:, None] + window_x
    inverted = (_INVERTED_WINDOWS >> number % 8 & 1).astype(bool)
    high = window.signs[tap_y[:, None], tap_x] ^ inverted[..., None]
    limits = np.iinfo(ACTIVATION_TYPES[layer.precision])
    return [np.where(at, limits.max, limits.min).astype(limits.dtype) for at in (high, ~high)]
