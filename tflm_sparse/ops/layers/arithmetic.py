"""TFLM's integer arithmetic for a layer, to the bit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.ops import fixed
from tflm_sparse.ops.layers.layer import Kind, Layer, Precision, Quantization

Array = NDArray[Any]

ACTIVATION_TYPES: dict[Precision, np.dtype[Any]] = {
    Precision.INT8: np.dtype("i1"),
    Precision.INT16X8: np.dtype("<i2"),
    Precision.FLOAT32: np.dtype("<f4"),
}


def _quantization(layer: Layer) -> Quantization:
    if layer.quantization is None:
        raise ValueError("a float layer has no integer arithmetic")
    return layer.quantization


def multipliers(layer: Layer, float_product: bool = False) -> tuple[Array, Array]:
    """The Q31 multiplier and the exponent for each weight scale.

    Older TFLM multiplies the scales of a per-tensor FullyConnected layer in float32;
    `float_product` follows it there, and changes nothing for other layers.
    """
    q = _quantization(layer)
    product = q.weight_scales.astype(np.float64) * q.input_scale
    if float_product and layer.kind is Kind.FULLY_CONNECTED and len(product) == 1:
        product = product.astype(np.float32).astype(np.float64)
    return fixed.split(product / q.output_scale)


def activation_range(layer: Layer) -> tuple[float, float]:
    """The least and greatest output, in the output's own units."""
    if (q := layer.quantization) is None:
        return fixed.float_range(layer.activation)
    dtype = ACTIVATION_TYPES[layer.precision]
    return fixed.integer_range(layer.activation, q.output_scale, q.output_zero_point, dtype)


def accumulator_bounds(layer: Layer) -> tuple[Array, Array]:
    """Each row's least and greatest sum over every possible input, bias included."""
    limits = np.iinfo(ACTIVATION_TYPES[layer.precision])
    zero_point = _quantization(layer).input_zero_point
    return sum_bounds(layer, limits.min - zero_point, limits.max - zero_point)


def sum_bounds(layer: Layer, low: int | Array, high: int | Array) -> tuple[Array, Array]:
    """Each row's least and greatest sum, for centred inputs from `low` to `high`, maybe by row."""
    positive = np.maximum(layer.weights, 0).sum(axis=1, dtype=np.int64)
    negative = layer.weights.sum(axis=1, dtype=np.int64) - positive
    return (
        layer.bias + positive * low + negative * high,
        layer.bias + positive * high + negative * low,
    )


def requantize(layer: Layer, acc: Array, float_product: bool = False) -> Array:
    """The outputs for these sums, which include the bias and have rows on their last axis."""
    q = _quantization(layer)
    q31, exponent = multipliers(layer, float_product)
    acc = acc.astype(np.int64)
    if q.int64_sums:
        q15 = np.minimum((q31 + (1 << 15)) >> 16, 0x7FFF)
        scaled = ((acc * q15 + (1 << (14 - exponent))) >> (15 - exponent)).astype(np.int32)
    else:
        scaled = fixed.rescale(acc, q31, exponent)
    outputs = np.clip(scaled.astype(np.int64) + q.output_zero_point, *activation_range(layer))
    return np.asarray(outputs.astype(ACTIVATION_TYPES[layer.precision]))


def overflows(layer: Layer, sums: Array) -> Array:
    """The rows where one of these sums, shifted for requantisation, might not fit its integer."""
    largest, exponents = np.abs(sums, dtype=np.float64).max(axis=0), multipliers(layer)[1]
    if _quantization(layer).int64_sums:
        return np.asarray((largest >= 2.0**46) | (largest * 2.0**exponents >= 2.0**30))
    return np.asarray(largest * 2.0 ** np.maximum(exponents, 0) >= 2.0**31 - 2.0**16)
