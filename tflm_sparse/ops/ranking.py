"""ARG_MAX and ARG_MIN."""

import numpy as np

from tflm_sparse.model import Op, Operator, TensorType, schema
from tflm_sparse.ops.builtin import (
    FLOAT32,
    INT8,
    Builtin,
    Inputs,
    axis_of,
    need,
    no_record,
    numbers,
    operand,
)
from tflm_sparse.ops.fixed import Array


def _axis(operator: Operator, inputs: Inputs) -> int:
    source, output, axes = operand(operator), operator.outputs[0], numbers(inputs, 1)
    need(source.type in (INT8, FLOAT32), f"{source.type_name} input")
    need(output.type == TensorType.INT32, f"{output.type_name} output")
    need(len(axes) == 1 and source.size, "not one axis")
    return axis_of(axes[0], len(source.shape))


def _reference(operator: Operator, inputs: Inputs) -> Array:
    need(not np.isnan(inputs[0]).any(), "not a number")
    find = np.argmax if operator.code == Op.ARG_MAX else np.argmin
    return np.asarray(find(inputs[0], _axis(operator, inputs)), np.int32)


BUILTINS = {
    Op.ARG_MAX: Builtin(_reference, no_record, schema.ArgMaxOptionsT, "outputType"),
    Op.ARG_MIN: Builtin(_reference, no_record, schema.ArgMinOptionsT, "outputType"),
}
