"""What both the fit and distillation need to know about operators other than layers."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tflm_sparse.model import Activation, Model, Op, Operator, Padding, Subgraph, Tensor, TensorType
from tflm_sparse.model.support import RESHAPES, codes
from tflm_sparse.ops.fixed import REAL_RANGES
from tflm_sparse.ops.layers import Geometry
from tflm_sparse.pruning import real
from tflm_sparse.run.host import litert

_RECTIFIERS = {Op.RELU: Activation.RELU, Op.RELU6: Activation.RELU6}
COPIES = RESHAPES | codes("QUANTIZE DEQUANTIZE") | _RECTIFIERS.keys()
"""The operators whose output is their first input, reshaped and held within `limits`."""
MOVES = codes(
    "BATCH_TO_SPACE_ND CONCATENATION DEPTH_TO_SPACE MIRROR_PAD PACK PAD PADV2 "
    "RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SLICE SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V "
    "STRIDED_SLICE TRANSPOSE UNPACK"
)
"""The operators whose output values are input values or zero; `origins` says which."""
_AFTER_LOGITS = RESHAPES | codes("QUANTIZE DEQUANTIZE SOFTMAX LOG_SOFTMAX LOGISTIC ARG_MAX")
_NUMBERS = TensorType.FLOAT32, TensorType.INT8, TensorType.UINT8, TensorType.INT16


def operands(operator: Operator) -> list[Tensor]:
    """The inputs that hold real values, as opposed to shapes, axes and handles."""
    return [tensor for tensor in operator.inputs if tensor and tensor.type in _NUMBERS]


def is_static(operator: Operator) -> bool:
    """Whether its shapes, axes and indices are constants."""
    return all(not t or t.type in _NUMBERS or t.is_constant for t in operator.inputs)


def ancestors(graph: Subgraph, tensors: Iterable[Tensor], shapes: bool = True) -> list[Operator]:
    """The operators that the tensors depend on, in running order.

    Without `shapes`, those that only work out a shape are left out, as Keras's Flatten has them.
    """
    needed, found = set(tensors), []
    for operator in reversed(graph.operators):
        if needed.intersection(operator.outputs):
            found.append(operator)
            needed.update(operator.tensors if shapes else operands(operator))
    return found[::-1]


def closing(model: Model, output: Tensor) -> tuple[Tensor, set[int]]:
    """The output before any final softmax or sigmoid, and the codes of the operators after that."""
    producers, passed = model.subgraphs[0].producers(), set()
    while output in producers and producers[output].code in _AFTER_LOGITS:
        passed.add(producers[output].code)
        output = producers[output].tensors[0]
    return output, passed


def logits(model: Model) -> list[Tensor]:
    """The outputs before any final softmax or sigmoid, which would hide errors."""
    found = dict.fromkeys(closing(model, output)[0] for output in model.outputs)
    return [tensor for tensor in found if tensor.type in _NUMBERS]


def limits(operator: Operator) -> tuple[float, float]:
    """The real values at which the output saturates, by its activation or by its type."""
    fused = getattr(operator.options, "fusedActivationFunction", Activation.NONE)
    low, high = REAL_RANGES.get(_RECTIFIERS.get(operator.code, fused), (-np.inf, np.inf))
    output = operator.outputs[0]
    if output.dtype.kind == "f":
        return low, high
    stored = np.iinfo(output.dtype)
    least, greatest = real.values(np.array([stored.min, stored.max]), output)
    return max(low, float(least)), min(high, float(greatest))


def origins(operator: Operator) -> list[real.Array]:
    """Where each value of each output of one of MOVES lies in `[0, *flattened operands]`.

    LiteRT runs the operator on counting numbers, so that none of them is written again here.
    """
    floats = {
        tensor: Tensor(tensor.shape, TensorType.FLOAT32)
        for tensor in (*operands(operator), *operator.outputs)
    }
    first, counted = 1, {}
    for tensor in operands(operator):
        numbers = np.arange(first, first + tensor.size, dtype=np.float32)
        counted[floats[tensor]], first = numbers.reshape(tensor.shape), first + tensor.size
    inputs = [floats.get(tensor, tensor) if tensor else None for tensor in operator.inputs]
    outputs = [floats[tensor] for tensor in operator.outputs]
    alone = Subgraph([*counted], outputs, [replace(operator, inputs=inputs, outputs=outputs)])
    [moved] = litert.run(Model([alone]), [[*counted.values()]])
    return [numbers.astype(np.int32) for numbers in moved]


def reduced_axes(operator: Operator) -> tuple[int, ...]:
    source, axes = operator.tensors[:2]
    return tuple({int(axis) % len(source.shape) for axis in axes.array.ravel()})


def pool_geometry(operator: Operator) -> Geometry:
    options, shape = operator.options, operator.tensors[0].shape
    kernel, stride = (options.filterHeight, options.filterWidth), (options.strideH, options.strideW)
    return Geometry.over(shape, kernel, stride, (1, 1), options.padding == Padding.SAME, shape[3])
