"""Functions of two values, such as ADD and MUL, with broadcasting."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tflm_sparse.model import Op, Operator, Tensor, TensorType, schema
from tflm_sparse.ops.builtin import (
    FLOAT32,
    INT8,
    INT16,
    Builtin,
    Factor,
    Inputs,
    Real,
    affine,
    centred,
    ends,
    need,
    no_record,
    operand,
    option,
    output_range,
    reach,
)
from tflm_sparse.ops.fixed import Array

_PLAIN: dict[int, Callable[[Any, Any], Any]] = {
    Op.ADD: np.add,
    Op.SUB: np.subtract,
    Op.MUL: np.multiply,
    Op.DIV: np.divide,
    Op.MAXIMUM: lambda a, b: np.where(a > b, a, b),
    Op.MINIMUM: lambda a, b: np.where(a < b, a, b),
    Op.SQUARED_DIFFERENCE: lambda a, b: (a - b) * (a - b),
    Op.PRELU: lambda a, b: np.where(a >= 0, a, a * b),
}
_EXTREMES = (Op.MAXIMUM, Op.MINIMUM)
_ACTIVATED = {
    Op.ADD: schema.AddOptionsT,
    Op.SUB: schema.SubOptionsT,
    Op.MUL: schema.MulOptionsT,
    Op.DIV: schema.DivOptionsT,
}


def _operands(operator: Operator) -> tuple[Tensor, Tensor, Tensor]:
    a, output = ends(operator, INT8, INT16, TensorType.INT32, FLOAT32)
    b = operand(operator, 1)
    narrow_slopes = operator.code == Op.PRELU and a.type == INT16
    need(b.type == (INT8 if narrow_slopes else a.type), "inputs of different types")
    return a, b, output


def _sum_factors(operator: Operator, real: Real) -> tuple[int, Factor, Factor, Factor]:
    """The left shift of both inputs, the factor of each, and that of the output."""
    a, b, output = _operands(operator)
    squares, narrow = operator.code == Op.SQUARED_DIFFERENCE, a.type == INT8
    lift = (7 if narrow else 0) if squares else (20 if narrow else 15)
    number = real if operator.code == Op.SUB else np.float64
    first, second, last = (number(affine(tensor)[0]) for tensor in (a, b, output))
    common, power = number(2) * max(first, second), 2 if squares else 1
    ratio = (common * common if squares else common) / (number(1 << lift * power) * last)
    need(squares or ratio < 1, "scales out of range")
    gap = ((reach(a) * first + reach(b) * second) / common * 2**lift + 2) ** power
    factors = Factor.of(first / common, 0), Factor.of(second / common, 0)
    return lift, *factors, Factor.of(ratio, int(gap))


def _product_factor(operator: Operator) -> Factor:
    a, b, output = _operands(operator)
    return Factor.of(affine(a)[0] * affine(b)[0] / affine(output)[0], reach(a) * reach(b))


def _positive_factor(operator: Operator) -> Factor:
    """What PRELU multiplies a value by that is not negative."""
    a, _, output = _operands(operator)
    return Factor.of(affine(a)[0] / affine(output)[0], reach(a))


def _quantised(operator: Operator, first: Array, second: Array, real: Real) -> Array:
    a, b, output = _operands(operator)
    x, y, code = centred(a, first), centred(b, second), operator.code
    need(code != Op.DIV, f"{a.type_name} input")
    if code in (Op.MUL, Op.PRELU):
        steps = _product_factor(operator).times(x * y)
        if code == Op.PRELU:
            steps = np.where(x < 0, steps, _positive_factor(operator).times(x))
    else:
        lift, left, right, last = _sum_factors(operator, real)
        total = left.times(x << lift) + right.times(y << lift) * (1 if code == Op.ADD else -1)
        steps = last.times(total * total if code == Op.SQUARED_DIFFERENCE else total)
    return np.asarray(np.clip(steps + affine(output)[1], *_range(operator)), output.dtype)


def _range(operator: Operator) -> tuple[Any, Any]:
    return output_range(operator, None if operator.code in _ACTIVATED else 0)


def _integers(operator: Operator, first: Array, second: Array) -> Array:
    need(not option(operator, "fusedActivationFunction"), "an activation on int32")
    a, b = first.astype(np.int64), second.astype(np.int64)
    if operator.code == Op.DIV:
        need(b.all(), "division by zero")
        result = np.abs(a) // np.abs(b) * np.sign(a) * np.sign(b)
    else:
        result = _PLAIN[operator.code](a, b)
    need((result == result.astype(np.int32)).all(), "a value overflows")
    return np.asarray(result, np.int32)


def _reference(operator: Operator, inputs: Inputs, real: Real = np.float64) -> Array:
    output, code = _operands(operator)[2], operator.code
    first, second = np.asarray(inputs[0]), np.asarray(inputs[1])
    if code in _EXTREMES:  # these ignore the scales
        return np.asarray(_PLAIN[code](first, second))
    if output.type == FLOAT32:
        result = _PLAIN[code](first, second)
        if code in _ACTIVATED:
            low, high = map(np.float32, _range(operator))
            result = np.where(result < low, low, np.where(result > high, high, result))
        return np.asarray(result)
    if output.type == TensorType.INT32:
        return _integers(operator, first, second)
    return _quantised(operator, first, second, real)


BUILTINS = {
    code: Builtin(
        _reference,
        no_record,
        options,
        "fusedActivationFunction" if options else "",
        partial(_reference, real=np.float32) if code == Op.SUB else None,
    )
    for code in _PLAIN
    for options in [_ACTIVATED.get(code)]
}
ARITHMETIC = frozenset({Op.ADD, Op.SUB, Op.MUL})
"""Those that give zero for two zeros, whatever their scales."""
