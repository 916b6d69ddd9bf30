"""A layer computed densely in NumPy, with TFLM's arithmetic: the oracle where there is no TFLM."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.ops.layers import Layer, activations
from tflm_sparse.ops.layers.arithmetic import activation_range, requantize


def run(layer: Layer, inputs: NDArray[Any], float_product: bool = False) -> NDArray[Any]:
    """The layer's output, shaped as `layers.activations` shapes it."""
    output = activations(layer)[1]
    if layer.quantization is None:
        values = np.clip(products(layer, inputs) + layer.bias, *activation_range(layer))
    else:
        centred = inputs.astype(np.float64) - layer.quantization.input_zero_point
        accumulators = products(layer, centred).astype(np.int64) + layer.bias
        values = requantize(layer, accumulators, float_product)
    return np.asarray(values, output.dtype).reshape(output.shape)


def products(layer: Layer, inputs: NDArray[Any]) -> NDArray[np.float64]:
    """The sums of products, pixels by rows, in float64, which is exact for int16 by int8."""
    geometry = layer.geometry
    groups, taps = geometry.groups, np.ndindex(*geometry.kernel)
    depth = geometry.channels // groups
    image = inputs.reshape(geometry.batches, *geometry.input, groups, depth).astype(np.float64)
    image = np.pad(image, [(0, 0), (0, 1), (0, 1), (0, 0), (0, 0)])  # what padding reads
    weights = layer.weights.reshape(groups, layer.rows // groups, -1, depth).astype(np.float64)

    def positions(axis: int, tap: int) -> NDArray[Any]:
        starts = np.arange(geometry.output[axis]) * geometry.stride[axis] - geometry.padding[axis]
        places = starts + tap * geometry.dilation[axis]
        return np.where((places >= 0) & (places < geometry.input[axis]), places, -1)

    total = np.zeros((groups, geometry.pixels, layer.rows // groups))
    for number, (y, x) in enumerate(taps):
        read = image[:, positions(0, y)[:, None], positions(1, x)].reshape(-1, groups, depth)
        total += read.swapaxes(0, 1) @ weights[:, :, number].swapaxes(1, 2)
    return total.swapaxes(0, 1).reshape(-1, layer.rows)
