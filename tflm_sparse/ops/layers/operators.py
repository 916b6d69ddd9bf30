"""Turns a layer back into a builtin operator."""

from typing import Any

import numpy as np

from tflm_sparse.base import int4
from tflm_sparse.model import Model, Op, Operator, Padding, Scales, Subgraph, Tensor, TensorType
from tflm_sparse.ops.layers.layer import Kind, Layer, Precision
from tflm_sparse.ops.layers.sites import OPTIONS, PRECISIONS


def to_operator(layer: Layer, input: Tensor, output: Tensor) -> Operator:
    """The builtin operator that computes `layer` between two activation tensors."""
    kernel, axis = layer.geometry.kernel, 0
    if layer.kind is Kind.FULLY_CONNECTED:
        weights = layer.weights
    elif layer.kind is Kind.CONV_2D:
        weights = layer.weights.reshape(layer.rows, *kernel, -1)
    else:
        weights, axis = layer.weights.T.reshape(1, *kernel, layer.rows), 3

    if (quantization := layer.quantization) is None:
        constants = [Tensor.constant(weights), Tensor.constant(layer.bias)]
    else:
        scales = quantization.weight_scales
        bias = layer.bias.astype(np.int64 if quantization.int64_sums else np.int32)
        bias_scales = scales.astype(np.float64) * quantization.input_scale
        constants = [
            Tensor.constant(weights, Scales.of(scales, axis=axis)),
            Tensor.constant(bias, Scales.of(bias_scales)),
        ]
    code, options = getattr(Op, layer.kind.name), _options(layer, output)
    return Operator(code, [input, *constants], [output], options, version=_version(layer))


def store(layer: Layer, operator: Operator) -> None:
    """Gives the operator the layer's constants, under the names and numbers of its old ones.

    Weights that were int4 stay so if they still fit.
    """
    fresh = to_operator(layer, operator.tensors[0], operator.outputs[0])
    for new, old in zip(fresh.tensors[1:3], operator.inputs[1:], strict=False):
        if old:
            new.name, new.index = old.name, old.index
    weights = fresh.tensors[1]
    if operator.tensors[1].type == TensorType.INT4 and int4.fits(layer.weights):
        weights.data, weights.type = int4.joined(weights.array.ravel()).tobytes(), TensorType.INT4
    count = 3 if operator.input(2) or layer.bias.any() else 2
    operator.inputs[:count] = fresh.inputs[:count]
    if layer.kind is Kind.DEPTHWISE_CONV_2D:
        operator.options.depthMultiplier = fresh.options.depthMultiplier


def activations(layer: Layer) -> tuple[Tensor, Tensor]:
    """A new input and a new output tensor for the layer."""
    geometry, quantization = layer.geometry, layer.quantization
    flat = layer.kind is Kind.FULLY_CONNECTED
    tensor_type = next(key[0] for key, value in PRECISIONS.items() if value is layer.precision)
    input, output = (
        Tensor((geometry.batches, *(() if flat else size), channels), tensor_type)
        for size, channels in ((geometry.input, geometry.channels), (geometry.output, layer.rows))
    )
    if quantization is not None:
        input.quantization = Scales.of(quantization.input_scale, quantization.input_zero_point)
        output.quantization = Scales.of(quantization.output_scale, quantization.output_zero_point)
    return input, output


def one_op_model(layer: Layer) -> Model:
    input, output = activations(layer)
    return Model([Subgraph([input], [output], [to_operator(layer, input, output)])])


def _options(layer: Layer, output: Tensor) -> Any:
    geometry, options = layer.geometry, OPTIONS[layer.kind]()
    options.fusedActivationFunction = layer.activation
    if layer.kind is Kind.FULLY_CONNECTED:
        options.keepNumDims = len(output.shape) != 2
    else:
        options.padding = Padding.SAME if geometry.same_padding else Padding.VALID
        options.strideH, options.strideW = geometry.stride
        options.dilationHFactor, options.dilationWFactor = geometry.dilation
    if layer.kind is Kind.DEPTHWISE_CONV_2D:
        options.depthMultiplier = layer.rows // geometry.channels
    elif layer.precision is Precision.INT16X8 and layer.quantization is not None:
        wide = layer.quantization.int64_sums
        options.quantizedBiasType = TensorType.INT64 if wide else TensorType.INT32
    return options


def _version(layer: Layer) -> int:
    """The version that introduced the precision. TFLM ignores it, and LiteRT checks a range."""
    if layer.precision is Precision.FLOAT32:
        return 1
    int8, int16x8 = {Kind.FULLY_CONNECTED: (4, 7), Kind.CONV_2D: (3, 4)}.get(layer.kind, (3, 5))
    return int8 if layer.precision is Precision.INT8 else int16x8
