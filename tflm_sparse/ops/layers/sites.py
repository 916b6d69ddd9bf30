"""Finds a model's layers. What is accepted here is what TFLM's reference kernels compute."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.model import Activation, Model, Op, Operator, Padding, Tensor, TensorType, schema
from tflm_sparse.ops.layers.layer import Geometry, Kind, Layer, Precision, Quantization

KINDS = {getattr(Op, kind.name): kind for kind in Kind}
OPTIONS = {
    Kind.FULLY_CONNECTED: schema.FullyConnectedOptionsT,
    Kind.CONV_2D: schema.Conv2DOptionsT,
    Kind.DEPTHWISE_CONV_2D: schema.DepthwiseConv2DOptionsT,
}
PRECISIONS = {
    (TensorType.INT8, TensorType.INT8): Precision.INT8,
    (TensorType.INT16, TensorType.INT8): Precision.INT16X8,
    (TensorType.FLOAT32, TensorType.FLOAT32): Precision.FLOAT32,
    (TensorType.INT8, TensorType.INT4): Precision.INT8,
    (TensorType.INT16, TensorType.INT4): Precision.INT16X8,
}
# TFLM accepts TANH and SIGN_BIT too, and then applies nothing.
_APPLIED_ACTIVATIONS = (Activation.RELU, Activation.RELU6, Activation.RELU_N1_TO_1)


@dataclass(frozen=True, eq=False)
class Site:
    """A Conv, depthwise or FullyConnected operator, and its layer or why it cannot be one."""

    subgraph: int
    op_index: int
    """The operator's position in the file that the user gave."""
    operator: Operator
    layer: Layer | None
    reason: str = ""

    @property
    def kind(self) -> Kind:
        return KINDS[self.operator.code]


class _Declined(Exception):
    pass


def find(model: Model) -> list[Site]:
    """Every Conv, depthwise and FullyConnected operator of a valid model, in running order."""
    sites = []
    for number, subgraph in enumerate(model.subgraphs):
        origins = dict.fromkeys(subgraph.inputs, "the caller")
        origins |= {tensor: operator.name for tensor, operator in subgraph.producers().items()}
        for position, operator in enumerate(subgraph.operators):
            if operator.code in KINDS:
                index = position if operator.index is None else operator.index
                try:
                    sites.append(Site(number, index, operator, _layer(operator, origins)))
                except _Declined as reason:
                    sites.append(Site(number, index, operator, None, str(reason)))
    return sites


def zero_share(sites: Iterable[Site]) -> float | None:
    """A model's sparsity: the zeros among its Conv and FullyConnected weights, if it has any."""
    found = [s.layer for s in sites if s.layer and s.kind is not Kind.DEPTHWISE_CONV_2D]
    weights = sum(layer.weights.size for layer in found)
    return sum(layer.zeros * layer.weights.size for layer in found) / weights if found else None


def _need(condition: object, reason: str) -> None:
    if not condition:
        raise _Declined(reason)


def _layer(operator: Operator, origins: dict[Tensor, str]) -> Layer:
    kind = KINDS[operator.code]
    source, weights, bias = (operator.input(position) for position in range(3))
    if source is None or weights is None or len(operator.inputs) > 3 or len(operator.outputs) != 1:
        raise _Declined("wrong number of inputs or outputs")
    output = operator.outputs[0]
    options = operator.options if isinstance(operator.options, OPTIONS[kind]) else OPTIONS[kind]()

    for role, tensor in (("weights", weights), ("bias", bias)):
        if tensor in origins:
            raise _Declined(f"{role} given by {origins[tensor]} at run time")
        _need(tensor is None or tensor.is_constant, f"{role} not a dense constant")
    precision = PRECISIONS.get((source.type, weights.type))
    if precision is None:
        raise _Declined(f"{weights.type_name} weights on {source.type_name} input")
    _need(output.type == source.type, f"{source.type_name} input, {output.type_name} output")
    _need(source.size and weights.size and output.size, "empty tensor")

    if kind is Kind.FULLY_CONNECTED:
        matrix, geometry = _fully_connected(source, weights, output, options)
    else:
        matrix, geometry = _convolution(kind, source, weights, output, options)
    rows = len(matrix)
    if bias is not None:
        _need(bias.type in bias_types(kind, precision), f"{bias.type_name} bias")

    if precision is Precision.FLOAT32:
        quantization = None
        offsets = np.zeros(rows, np.float32) if bias is None else bias.array.reshape(rows)
        # A skipped zero times an infinity would have been NaN.
        _need(np.isfinite(matrix).all() and np.isfinite(offsets).all(), "weights not finite")
    else:
        bias_type = getattr(options, "quantizedBiasType", None) if bias is None else bias.type
        wide = precision is Precision.INT16X8 and bias_type != TensorType.INT32
        quantization = _quantization(kind, source, weights, output, rows, wide)
        offsets = np.zeros(rows, np.int64) if bias is None else bias.array.astype(np.int64).ravel()

    activation = options.fusedActivationFunction
    if activation not in _APPLIED_ACTIVATIONS:
        activation = Activation.NONE
    return Layer(kind, precision, matrix, offsets, geometry, activation, quantization)


def has_refused_int4(operator: Operator) -> bool:
    """Whether the operator is a layer with int4 weights that TFLM runs only with int8 ones."""
    source, weights = operator.input(0), operator.input(1)
    if operator.code not in KINDS or not (source and weights) or weights.type != TensorType.INT4:
        return False
    is_per_channel = weights.quantization is not None and weights.quantization.scale.size > 1
    is_refused_fc = operator.code == Op.FULLY_CONNECTED and is_per_channel
    return source.type == TensorType.INT16 or (source.type == TensorType.INT8 and is_refused_fc)


def bias_types(kind: Kind, precision: Precision) -> tuple[int, ...]:
    """The types of bias that TFLM's kernel reads correctly."""
    if precision is Precision.FLOAT32:
        return (TensorType.FLOAT32,)
    if precision is Precision.INT8:
        return (TensorType.INT32,)
    if kind is Kind.DEPTHWISE_CONV_2D:
        return (TensorType.INT64,)
    return TensorType.INT32, TensorType.INT64


def _fully_connected(
    source: Tensor, weights: Tensor, output: Tensor, options: Any
) -> tuple[NDArray[Any], Geometry]:
    _need(not options.weightsFormat, "shuffled weights")
    _need(getattr(options, "quantSpec", None) is None, "custom quantisation")
    _need(len(weights.shape) == 2, "weights not a matrix")
    rows, columns = weights.shape
    batches = output.size // rows
    _need(source.size == batches * columns, "input longer than the layer reads")
    return weights.array, Geometry(batches, columns)


def _convolution(
    kind: Kind, source: Tensor, weights: Tensor, output: Tensor, options: Any
) -> tuple[NDArray[Any], Geometry]:
    if kind is Kind.DEPTHWISE_CONV_2D:
        groups = source.shape[3]
        matrix = np.ascontiguousarray(weights.array.reshape(-1, weights.shape[3]).T)
    else:
        groups = source.shape[3] // weights.shape[3]
        matrix = weights.array.reshape(weights.shape[0], -1)
    _need(options.padding in (Padding.SAME, Padding.VALID), "unknown padding")
    kernel, same = (weights.shape[1], weights.shape[2]), options.padding == Padding.SAME
    stride = options.strideH, options.strideW
    dilation = options.dilationHFactor, options.dilationWFactor
    geometry = Geometry.over(source.shape, kernel, stride, dilation, same, groups)
    _need(max(geometry.padding) < 1 << 15, "padding beyond TFLM's 16 bits")
    _need(output.shape[1:3] == geometry.output, "output size does not follow from the padding")
    return matrix, geometry


def _per_tensor(tensor: Tensor, role: str) -> tuple[float, int]:
    scales = tensor.quantization
    if scales is None or scales.scale.size != 1 or not scales.zero_point.size:
        raise _Declined(f"{role} not quantised per tensor")
    scale, zero_point = float(scales.scale[0]), int(scales.zero_point[0])
    _need(0 < scale < np.inf, f"{role} scale is {scale}")
    fits = -128 <= zero_point <= 127 if tensor.type == TensorType.INT8 else zero_point == 0
    _need(fits, f"{tensor.type_name} {role} with zero point {zero_point}")
    return scale, zero_point


def _quantization(
    kind: Kind, source: Tensor, weights: Tensor, output: Tensor, rows: int, wide: bool
) -> Quantization:
    scales = weights.quantization
    if scales is None or scales.details or not (scales.scale.size and scales.zero_point.size):
        raise _Declined("weights not quantised per tensor or per channel")
    # TFLM takes the scales by output channel, whichever axis the file names.
    axis = 3 if kind is Kind.DEPTHWISE_CONV_2D else 0
    per_channel = scales.scale.size == rows and scales.axis == axis
    _need(scales.scale.size == 1 or per_channel, "weight scales not by output channel")
    _need(np.isfinite(scales.scale).all() and scales.scale.min() >= 0, "bad weight scale")
    _need(not scales.zero_point.any(), "weights have a zero point")
    input_scale, input_zero_point = _per_tensor(source, "input")
    output_scale, output_zero_point = _per_tensor(output, "output")
    # Beyond these TFLM's own shifts overflow, and what it returns depends on the compiler.
    largest = input_scale * float(scales.scale.max()) / output_scale
    _need(largest < (2**7 if wide else 2**30) and output_scale > 6 / 2**30, "scales out of range")
    return Quantization(
        input_scale, input_zero_point, output_scale, output_zero_point, scales.scale, wide
    )
