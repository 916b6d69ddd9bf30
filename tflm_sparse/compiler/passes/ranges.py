"""The least and greatest value of each channel in a bundle, whatever its writers are fed.

Values are relative to the zero point. A channel is constant where the two are equal. Float
rounding depends on the order of a sum, so the only float constant that is tracked is zero.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.compiler.passes.bundles import BINARY, POOLS, RECTIFIERS, REDUCTIONS, Bundle
from tflm_sparse.model import Activation, Op, Operator, Tensor
from tflm_sparse.model.support import RESHAPES
from tflm_sparse.ops.layers import Layer, arithmetic

Range = NDArray[np.float64]
"""Two rows, least and greatest, with a column for each position on a tensor's last axis."""

_KEEP_ZERO = POOLS | REDUCTIONS | BINARY | RECTIFIERS | {Op.PAD, Op.QUANTIZE, Op.DEQUANTIZE}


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
    assert layer.quantization is not None
    largest = np.abs(arithmetic.accumulator_bounds(layer), dtype=np.float64).max(axis=0)
    exponents = arithmetic.multipliers(layer)[1]
    if layer.quantization.wide_accumulator:
        return np.asarray((largest >= 2.0**46) | (largest * 2.0**exponents >= 2.0**30))
    return np.asarray(largest * 2.0 ** np.maximum(exponents, 0) >= 2.0**31 - 2.0**16)


def _unknown(tensor: Tensor, count: int) -> Range:
    low, high = -np.inf, np.inf
    if tensor.quantization and tensor.quantization.zero_point.size and tensor.dtype.kind in "iu":
        limits, zero_point = np.iinfo(tensor.dtype), int(tensor.quantization.zero_point[0])
        low, high = limits.min - zero_point, limits.max - zero_point
    return np.array([[low], [high]], np.float64).repeat(count, axis=1)


def _zero_where(zero: NDArray[Any], tensor: Tensor) -> Range:
    return np.where(zero, 0.0, _unknown(tensor, len(zero)))


def _with_zero(values: Range) -> Range:
    return np.stack([np.minimum(values[0], 0), np.maximum(values[1], 0)])


def _through_layer(layer: Layer, source: Range, operator: Operator) -> Range:
    """`source` has the range of the inputs that each row reads."""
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
    output, code = operator.outputs[0], operator.code
    count = output.shape[-1]
    operands = [t for t in operator.inputs[: 2 if code in BINARY else 1] if t]
    sources = [ranges.get(tensor, np.ones((2, count))) for tensor in operands]
    plain = not getattr(operator.options, "fusedActivationFunction", Activation.NONE)
    if code in POOLS | RESHAPES | {Op.PAD}:
        # These copy stored values, whatever the output's zero point says that they mean.
        if not np.array_equal(_unknown(operands[0], 1), _unknown(output, 1)):
            return _unknown(output, count)
        if plain:
            copied = np.tile(sources[0], count // sources[0].shape[1])
            return _with_zero(copied) if code == Op.PAD else copied
    if code in (Op.RELU, Op.RELU6):
        return _zero_where(sources[0][1] <= 0, output)
    if code in _KEEP_ZERO:
        return _zero_where(~np.any(sources, axis=(0, 1)), output)
    return _unknown(output, count)
