"""CONCATENATION and PACK."""

import math

import numpy as np

from tflm_sparse.model import Op, Operator, schema
from tflm_sparse.ops.builtin import INT8, Builtin, Inputs, axis_of, need, no_record, operand, option
from tflm_sparse.ops.fixed import Array


def _rows(operator: Operator) -> int:
    """How many times the output turns to each input."""
    output = operator.outputs[0]
    parts = [operand(operator, position) for position in range(len(operator.inputs))]
    need(all(part.type == output.type for part in parts), "inputs of different types")
    need(not option(operator, "fusedActivationFunction"), "a fused activation")
    if operator.code == Op.CONCATENATION and output.type == INT8:
        same = all(part.affine == output.affine for part in parts)
        need(same, "inputs and output are quantised differently")
    rows = math.prod(output.shape[: axis_of(option(operator, "axis"), len(output.shape))])
    need(rows and not any(part.size % rows for part in parts), "shapes do not fit")
    need(sum(part.size for part in parts) == output.size, "shapes do not fit")
    return rows


def _reference(operator: Operator, inputs: Inputs) -> Array:
    rows = _rows(operator)
    return np.concatenate([np.reshape(part, (rows, part.size // rows)) for part in inputs], axis=1)


BUILTINS = {
    Op.CONCATENATION: Builtin(_reference, no_record, schema.ConcatenationOptionsT, "axis"),
    Op.PACK: Builtin(_reference, no_record, schema.PackOptionsT, "valuesCount axis"),
}
