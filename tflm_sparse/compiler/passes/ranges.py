"""The least and greatest value of each channel in a bundle, whatever its writers are fed.

Values are relative to the zero point. A channel is constant where the two are equal. Float
rounding depends on the order of a sum, so the only float constant that is tracked is zero.
"""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse import ops
from tflm_sparse.compiler.passes.bundles import STORED_TYPES, Bundle
from tflm_sparse.model import Activation, Op, Operator, Tensor
from tflm_sparse.ops.layers import Layer, arithmetic

Range = NDArray[np.float64]
"""Two rows, least and greatest, with a column for each position on a tensor's last axis."""

_MONOTONIC = ops.POOLS | ops.REDUCTIONS | ops.RESHAPES
_MONOTONIC |= {Op.PAD, Op.RESIZE_NEAREST_NEIGHBOR, Op.RELU, Op.RELU6, Op.QUANTIZE, Op.DEQUANTIZE}
_MONOTONIC |= {Op.ADD, Op.SUB, Op.MUL, Op.MINIMUM, Op.MAXIMUM}
"""The operators whose output each input moves in one direction only, with the others held still."""


def channel_ranges(bundle: Bundle, layers: dict[Operator, Layer]) -> dict[Tensor, Range]:
    ranges: dict[Tensor, Range] = {}
    for operator in bundle.writers:
        layer, source = layers[operator], operator.tensors[0]
        ranges[operator.outputs[0]] = _through_layer(layer, _unknown(source, layer.rows), operator)
    for operator in bundle.carriers:
        output = operator.outputs[0]
        if operator in layers:
            source_range = ranges[operator.tensors[0]]
            repeats = output.shape[-1] // source_range.shape[1]
            ranges[output] = _through_layer(
                layers[operator], source_range.repeat(repeats, axis=1), operator
            )
        else:
            ranges[output] = _through_other(operator, ranges)
    return ranges


def reads_padding(layer: Layer) -> bool:
    g = layer.geometry
    axes = zip(g.input, g.output, g.kernel, g.stride, g.dilation, strict=True)
    return any((out - 1) * step + (taps - 1) * gap >= size for size, out, taps, step, gap in axes)


def overflows(layer: Layer) -> NDArray[np.bool_]:
    """The rows whose accumulator, shifted for requantisation, might not fit TFLM's integers."""
    return arithmetic.overflows(layer, np.array(arithmetic.accumulator_bounds(layer)))


def _unknown(tensor: Tensor, count: int) -> Range:
    low, high = -np.inf, np.inf
    if tensor.type_name in STORED_TYPES:
        limits, zero_point = np.iinfo(tensor.dtype), tensor.affine[1]
        low, high = limits.min - zero_point, limits.max - zero_point
    return np.array([[low], [high]], np.float64).repeat(count, axis=1)


def _zero_where(zero: NDArray[Any], tensor: Tensor) -> Range:
    return np.where(zero, 0.0, _unknown(tensor, len(zero)))


def _with_zero(values: Range) -> Range:
    return np.stack([np.minimum(values[0], 0), np.maximum(values[1], 0)])


def _through_layer(layer: Layer, source: Range, operator: Operator) -> Range:
    """The range of the layer's outputs, given that of the inputs which each row reads."""
    output = operator.outputs[0]
    if layer.quantization is None:
        rectified = layer.activation in (Activation.RELU, Activation.RELU6)
        silent = ~layer.weights.any(axis=1) | ~source.any(axis=0)
        return _zero_where(silent & (layer.bias <= 0 if rectified else layer.bias == 0), output)

    source = _with_zero(source) if reads_padding(layer) else source
    unsafe = overflows(layer)
    sums = np.where(unsafe, 0, arithmetic.sum_bounds(layer, *source.astype(np.int64)))
    # Requantisation is monotonic. The range has to hold for both generations of TFLM.
    old, new = (arithmetic.requantize(layer, sums, product) for product in (True, False))
    values = np.stack([np.minimum(old[0], new[0]), np.maximum(old[1], new[1])]).astype(np.float64)
    values -= layer.quantization.output_zero_point
    return np.where(unsafe, _unknown(output, layer.rows), values)


def _through_other(operator: Operator, ranges: dict[Tensor, Range]) -> Range:
    """The output's range, from running both generations on each channel's extreme inputs."""
    output = operator.outputs[0]
    count, sources = output.shape[-1], [t for t in dict.fromkeys(operator.inputs) if t in ranges]
    unknown = _unknown(output, count)
    ends = {tensor: ranges[tensor] for tensor in sources if tensor}
    trusted = np.ones(count, bool)
    if operator.code not in _MONOTONIC or any(t.type_name == "float32" for t in ends):
        same = [np.resize(low == high, count) for low, high in ends.values()]
        trusted = np.all(same, axis=0)

    results = []
    choices = [_fills(tensor, ends.get(tensor)) if tensor else [None] for tensor in operator.inputs]
    for inputs, generation in product(product(*choices), (False, True)):
        if (arrays := ops.reference(operator, inputs, generation)) is None:
            return unknown
        values = arrays[0].reshape(-1, count)
        results += [values.min(axis=0), values.max(axis=0)]
    found = np.array([np.min(results, axis=0), np.max(results, axis=0)], float) - output.affine[1]
    if output.type_name == "float32":
        trusted &= ~found.any(axis=0)
    return np.where(trusted, found, unknown)


def _fills(tensor: Tensor, ends: Range | None) -> list[NDArray[Any]]:
    """The tensor with every channel at its least, and at its greatest; or else the constant."""
    if ends is None:
        return [tensor.array]
    stored = np.where(np.isfinite(ends), ends + tensor.affine[1], 0).astype(tensor.dtype)
    return [np.broadcast_to(end, tensor.shape) for end in stored]
