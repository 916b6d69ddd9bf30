"""How many columns of an int8 layer can be summed in 21 bits, whatever the input."""

import numpy as np

from tflm_sparse.ops.layers.layer import Layer, Precision
from tflm_sparse.packed.formats import Encoding
from tflm_sparse.packed.header import STRETCHED

GROUP = 16
"""The columns in a group. A stretch is a number of groups, counted from a row's end."""
_FULL_BITMAP = 0.35
"""With a smaller share of its weights left, a bitmap is quicker in tiles."""
_ALWAYS = 3
_MOST = 255
_WEIGHT_LIMIT = (1 << 20) // 128


def stretch_for(layer: Layer, encoding: Encoding) -> int:
    """The stretch that the layer's header states, or 0 if no core has a use for one."""
    g = layer.geometry
    if layer.precision is not Precision.INT8 or g.pixels == 1 or g.groups > 1:
        return 0
    if encoding.scheme not in STRETCHED or encoding.block != (1, 1):
        return 0
    is_full = np.count_nonzero(layer.weights) >= _FULL_BITMAP * layer.weights.size
    return longest_stretch(layer) if is_full or not encoding.scheme.has_masks else 0


def longest_stretch(layer: Layer) -> int:
    """The most neighbouring groups whose weights' magnitudes always add up to under 8,192.

    That holds with the taps in order of rows and of columns.
    """
    g = layer.geometry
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
