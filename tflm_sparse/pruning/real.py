"""Converts between stored integers and the real values that they stand for."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.base import int4
from tflm_sparse.model import Model, Operator, Tensor
from tflm_sparse.ops.layers import Layer, store

Array = NDArray[Any]

LARGEST_NIBBLE, _LARGEST_WEIGHT = 7, 127
_LARGEST_BIAS = 2**29
"""A bias of up to this leaves an int32 accumulator room for the products."""
_LARGEST_MULTIPLIER = 127
"""From 128 TFLM's 64-bit path overflows, and from 256 XNNPACK refuses the layer."""


def values(stored: Array, tensor: Tensor) -> Array:
    scale, zero_point = tensor.affine
    real = stored.astype(np.float32)
    real -= zero_point
    real *= scale
    return real


def step(tensor: Tensor) -> float:
    """The real distance between neighbouring stored values; 0 for floats."""
    return 0.0 if tensor.dtype.kind == "f" else tensor.affine[0]


def counts(classes: Array) -> dict[int, int]:
    """How often each of the whole numbers occurs."""
    numbers, times = np.unique(classes, return_counts=True)
    return dict(zip(numbers.tolist(), times.tolist(), strict=True))


def weights(layer: Layer) -> Array:
    scales = layer.quantization.weight_scales[:, None] if layer.quantization else np.float32(1)
    return np.asarray(layer.weights * scales, np.float32)


def bias(layer: Layer) -> Array:
    q = layer.quantization
    return np.asarray(layer.bias * q.weight_scales * q.input_scale if q else layer.bias, np.float32)


def bits(layer: Layer) -> int:
    """The bits that each of its weights needs: 4, 8 or 32."""
    if layer.quantization is None:
        return 32
    return 4 if int4.fits(layer.weights) else 8


def peaks(layer: Layer, new_weights: Array) -> Array:
    """The largest magnitude among the weights that share each of the layer's scales."""
    assert layer.quantization is not None
    return np.asarray(np.abs(new_weights).reshape(layer.quantization.weight_scales.size, -1).max(1))


def largest_scale(layer: Layer) -> float:
    """The largest scale of its weights that every runtime is sure to take."""
    assert layer.quantization is not None
    return _LARGEST_MULTIPLIER * layer.quantization.output_scale / layer.quantization.input_scale


def requantized(
    layer: Layer, new_weights: Array, new_bias: Array, steps: Array | None = None
) -> Layer:
    """The layer with these real values. Its activations keep their scales.

    Given `steps`, one for each of its scales, the weights become four-bit multiples of those.
    """
    q = layer.quantization
    if q is None:
        return replace(layer, weights=new_weights.astype("f4"), bias=new_bias.astype("f4"))
    largest = _LARGEST_WEIGHT if steps is None else LARGEST_NIBBLE
    scales = peaks(layer, new_weights) / largest if steps is None else steps
    scales = np.where(scales > 0, scales, q.weight_scales.min())
    scales = np.minimum(scales, np.maximum(largest_scale(layer), q.weight_scales))
    scales = np.maximum(scales, peaks(layer, new_bias) / q.input_scale / _LARGEST_BIAS)
    scales = np.maximum(scales, np.finfo(np.float32).tiny / min(q.input_scale, 1)).astype("f4")
    return replace(
        layer,
        weights=np.rint(new_weights / scales[:, None]).clip(-largest, largest).astype(np.int8),
        bias=np.rint(new_bias / (scales.astype(np.float64) * q.input_scale)).astype(np.int64),
        quantization=replace(q, weight_scales=scales),
    )


def with_layers(model: Model, layers: dict[Operator, Layer]) -> Model:
    """The model with other constants in these operators. It shares its activation tensors."""
    main, *others = model.subgraphs
    operators = [replace(operator, inputs=[*operator.inputs]) for operator in main.operators]
    for old, new in zip(main.operators, operators, strict=True):
        if old in layers:
            store(layers[old], new)
    return replace(model, subgraphs=[replace(main, operators=operators), *others])
