"""Between stored integers and the real values that they stand for."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.model import Model, Operator, Tensor
from tflm_sparse.ops.layers import Layer, store

Array = NDArray[Any]

_LARGEST_WEIGHT = 127
_LARGEST_BIAS = 2**29
"""Leaves an int32 accumulator room for the products."""


def values(stored: Array, tensor: Tensor) -> Array:
    scale, zero_point = tensor.affine
    real = stored.astype(np.float32)
    real -= zero_point
    real *= scale
    return real


def weights(layer: Layer) -> Array:
    scales = layer.quantization.weight_scales[:, None] if layer.quantization else np.float32(1)
    return np.asarray(layer.weights * scales, np.float32)


def bias(layer: Layer) -> Array:
    q = layer.quantization
    return np.asarray(layer.bias * q.weight_scales * q.input_scale if q else layer.bias, np.float32)


def requantized(layer: Layer, new_weights: Array, new_bias: Array) -> Layer:
    """The layer with these real values. Its activations keep their scales."""
    q = layer.quantization
    if q is None:
        return replace(layer, weights=new_weights.astype("f4"), bias=new_bias.astype("f4"))
    peaks = np.abs(new_weights).max(axis=1)
    scales = np.where(peaks > 0, peaks / _LARGEST_WEIGHT, q.weight_scales.min())
    scales = np.maximum(scales, np.abs(new_bias) / q.input_scale / _LARGEST_BIAS)
    scales = scales if q.weight_scales.size > 1 else scales.max(keepdims=True)
    scales = np.maximum(scales, np.finfo(np.float32).tiny / min(q.input_scale, 1)).astype("f4")
    return replace(
        layer,
        weights=np.rint(new_weights / scales[:, None]).astype(np.int8),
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
