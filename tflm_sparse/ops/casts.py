"""QUANTIZE, DEQUANTIZE and CAST."""

import numpy as np

from tflm_sparse.model import Op, Operator, Tensor, TensorType
from tflm_sparse.ops import fixed
from tflm_sparse.ops.builtin import (
    FLOAT32,
    INT8,
    INT16,
    Builtin,
    Factor,
    Inputs,
    affine,
    centred,
    need,
    operand,
    reach,
    saturated,
)
from tflm_sparse.ops.fixed import Array

_UINT8, _INT32 = TensorType.UINT8, TensorType.INT32
# What TFLM's QUANTIZE makes of each type of input.
_QUANTIZES = {
    FLOAT32: (INT8, INT16),
    INT8: (INT8, _UINT8, INT16, _INT32),
    INT16: (INT8, INT16, _INT32),
    _UINT8: (INT8,),
}


def _ends(operator: Operator) -> tuple[Tensor, Tensor]:
    source, output = operand(operator), operator.outputs[0]
    if operator.code == Op.QUANTIZE:
        fits = output.type in _QUANTIZES.get(source.type, ())
    else:
        fits = source.type in (INT8, _UINT8, INT16) and output.type == FLOAT32
    need(fits, f"{source.type_name} input, {output.type_name} output")
    return source, output


def _factor(source: Tensor, output: Tensor) -> Factor:
    return Factor.of(affine(source)[0] / affine(output)[0], reach(source))


def _quantize(operator: Operator, inputs: Inputs) -> Array:
    source, output = _ends(operator)
    scale, zero_point = affine(output)
    if source.type == FLOAT32:
        steps = fixed.round_half_away(inputs[0] / np.float32(scale))
        need((np.abs(steps) < 2**31 - 256).all(), "a value overflows")
    else:
        steps = _factor(source, output).times(centred(source, inputs[0]))
    return saturated(steps + zero_point, output)


def _dequantize(operator: Operator, inputs: Inputs) -> Array:
    source = _ends(operator)[0]
    return np.asarray(centred(source, inputs[0]) * affine(source)[0], np.float32)


def _cast(operator: Operator, inputs: Inputs) -> Array:
    values, output = np.asarray(inputs[0]), operator.outputs[0]
    need(output.type in (INT8, INT16, _INT32, TensorType.INT64, FLOAT32), "unusual type")
    need(values.dtype.kind in "biu" or values.dtype == np.float32, "unusual type")
    if values.dtype.kind == "f" and output.type != FLOAT32:
        limits, whole = np.iinfo(output.dtype), np.trunc(values.astype(np.float64))
        need(((whole >= limits.min) & (whole < limits.max + 1)).all(), "a value overflows")
    return values.astype(output.dtype)


BUILTINS = {
    Op.QUANTIZE: Builtin(_quantize),
    Op.DEQUANTIZE: Builtin(_dequantize),
    Op.CAST: Builtin(_cast),
}
