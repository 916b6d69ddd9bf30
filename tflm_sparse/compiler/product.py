"""What depends on how TFLM multiplies scales: in float until October 2026, and in double since."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.compiler.load import Seen
from tflm_sparse.ops.layers import Layer
from tflm_sparse.ops.layers.arithmetic import (
    accumulator_bounds,
    activation_range,
    multipliers,
    requantize,
)
from tflm_sparse.packed.record import LayerRecord


def follows_product(seen: Seen) -> bool:
    """Whether any of our operators gives other results on an older TFLM, and so has to ask."""
    layers = (layer for each in seen.opened for layer in each.outline.layers.values())
    others = (r for each in seen.opened for r in each.records if not isinstance(r, LayerRecord))
    return any(record.follows_product for record in others) or any(map(depends_on_product, layers))


def depends_on_product(layer: Layer) -> bool:
    """Whether any sum that the layer can reach gives another output under the other product."""
    if not layer.quantization or np.array_equal(multipliers(layer), multipliers(layer, True)):
        return False
    return not np.array_equal(_thresholds(layer, False), _thresholds(layer, True))


def _thresholds(layer: Layer, float_product: bool) -> NDArray[Any]:
    """The least sum that reaches each output. These thresholds define a rising function."""
    least, greatest = accumulator_bounds(layer)
    first, last = activation_range(layer)
    outputs = np.arange(first, last + 1)
    low, high = (np.full(outputs.shape, end, np.int64) for end in (least.min(), greatest.max() + 1))
    while (open_ := low < high).any():
        middle = (low + high) // 2
        reaches = requantize(layer, middle[:, None], float_product)[:, 0] >= outputs
        low, high = np.where(open_ & ~reaches, middle + 1, low), np.where(reaches, middle, high)
    return low
