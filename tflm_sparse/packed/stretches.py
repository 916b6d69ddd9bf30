"""How many columns of a dense int8 layer can be summed in 21 bits, whatever the input."""

import numpy as np

from tflm_sparse.ops.layers import arithmetic
from tflm_sparse.ops.layers.layer import Layer, Precision
from tflm_sparse.packed.tables import LARGEST_TUNED_EXPONENT

GROUP = 16
"""Columns. A stretch is a number of such groups, which are counted from a row's end."""
NO_STRETCH = 1
_ALWAYS = 3
_MOST = 255
_WEIGHT_LIMIT = (1 << 20) // 128


def longest_stretch(layer: Layer) -> int:
    """The most neighbouring groups whose weights' magnitudes always add up to under 8,192.

    That holds with the taps in order of rows and of columns. Returns NO_STRETCH for a layer that
    has no use for one, or has a row whose exponent is above -2.
    """
    g = layer.geometry
    if layer.precision is not Precision.INT8 or g.pixels == 1 or g.groups > 1:
        return NO_STRETCH
    exponent = max(arithmetic.multipliers(layer, old)[1].max() for old in (False, True))
    if exponent > LARGEST_TUNED_EXPONENT:
        return NO_STRETCH
    taps = np.abs(layer.weights).view(np.uint8).reshape(layer.rows, *g.kernel, -1)
    orders = [taps, taps.swapaxes(1, 2)] if min(g.kernel) > 1 else [taps]
    backwards = np.concatenate([each.reshape(layer.rows, -1)[:, ::-1] for each in orders])
    groups = np.add.reduceat(backwards, range(0, layer.columns, GROUP), axis=1, dtype=np.int64)
    before = np.pad(groups.cumsum(axis=1), ((0, 0), (1, 0)))
    length, most = _ALWAYS, min(groups.shape[1], _MOST)
    while (
        length < most and (before[:, length + 1 :] - before[:, : -length - 1]).max() < _WEIGHT_LIMIT
    ):
        length += 1
    return length
