"""Functions of two values, such as ADD and MUL, with broadcasting."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.model import Op, Operator, Tensor, TensorType, schema
from tflm_sparse.ops import copies, fixed, linear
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
    operand,
    option,
    output_range,
    reach,
)
from tflm_sparse.ops.fixed import Array
from tflm_sparse.ops.record import Compute, Lowered, Shape
from tflm_sparse.ops.stored import (
    Stored,
    generations,
    range_words,
    variant_of,
)
from tflm_sparse.ops.views import spread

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
_HALF = Factor(1 << 30, 0)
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


@dataclass(frozen=True)
class Pair(Stored):
    """A function of two values. A row is `width` elements."""

    KIND, NAME = 4, "PAIR"
    VARIANTS = (
        *("LINEAR_INT8", "SUM_INT8", "SCALED_INT8", "MUL_INT8", "PRELU_INT8"),
        *("SQUARED_DIFFERENCE_INT8", "MAXIMUM_INT8", "MINIMUM_INT8"),
        *("SUM_INT16", "MUL_INT16", "SQUARED_DIFFERENCE_INT16", "MAXIMUM_INT16", "MINIMUM_INT16"),
        *("ADD_FLOAT32", "SUB_FLOAT32", "MUL_FLOAT32", "DIV_FLOAT32", "PRELU_FLOAT32"),
        *("SQUARED_DIFFERENCE_FLOAT32", "MAXIMUM_FLOAT32", "MINIMUM_FLOAT32"),
    )

    rows: int
    width: int
    thin: int
    """1 or 2 if the first or the second input has only a line for every `repeat` rows."""
    repeat: int
    low: int
    high: int
    older: int
    """Where the terms for an older TFLM start."""
    terms: tuple[int, ...]

    @property
    def shape(self) -> Shape:
        full = self.lines(self.rows, self.width)
        thin = self.lines(self.rows // self.repeat, self.width, repeat=self.repeat)
        inputs = tuple(thin if self.thin == number else full for number in (1, 2))
        return Shape(self.rows, inputs, full, in_place=True)

    @property
    def follows_product(self) -> bool:
        return self.older > 0

    @property
    def _clamps(self) -> bool:
        return self.element_bytes == 1 and (self.low, self.high) != (-128, 127)

    @property
    def features(self) -> frozenset[str]:
        extras = {"CLAMP": self._clamps, "PAIR_THIN": self.thin, "RUNS": self.thin}
        return super().features | {name for name, used in extras.items() if used}

    def counts(self, rows: int) -> Mapping[str, float]:
        return {"element": rows * self.width}

    def work(self, rows: int) -> Mapping[str, float]:
        line, sharing = (
            self.width * self.element_bytes,
            min(rows, self.repeat) if self.thin else rows,
        )
        groups = ceil_div(rows, sharing)
        tiled = min(_TILE_BYTES // line, sharing) if self.thin and sharing >= 4 else 0
        piece = (tiled if tiled > 1 else 1) if self.thin else rows
        pieces, name = groups * ceil_div(sharing, piece), f"PAIR_{self.variant}"
        work = {**super().work(rows), "CLAMP element": rows * self.width * self._clamps}
        work |= {f"{name} piece": pieces, f"{name} odd element": piece * self.width % 4 * pieces}
        work |= {"PAIR_THIN line": groups * bool(self.thin)}
        return work | (copies.runs_work(groups, tiled, line) if tiled > 1 else {})


_TILE_BYTES = 256
"""The kernel repeats a short line of the thin input in a buffer of this size."""


def _linear_terms(operator: Operator, real: Real) -> tuple[int, ...] | None:
    (a, a_zero), (b, b_zero), (scale, zero_point) = map(affine, _operands(operator))
    gains = a / scale, (b if operator.code == Op.ADD else -b) / scale
    expected = _quantised(operator, linear.VALUES[:, None], linear.VALUES, real)
    offset = zero_point - gains[0] * a_zero - gains[1] * b_zero
    return linear.fit(expected, gains, offset, *_range(operator))


def _fraction(factor: Factor, zero_point: int = 0) -> tuple[int, int, int]:
    """The offset, the multiplier and the right shift of a factor below one half."""
    shift = -factor.exponent
    need(0 < shift < 31 and abs(zero_point) << shift < 1 << 30, "scales out of range")
    return (2 * zero_point + 1) << (shift - 1), factor.q31, shift


def _sum_terms(operator: Operator, real: Real) -> tuple[int, ...]:
    """The terms of ADD or SUB. The input of greater scale has a factor of exactly one half."""
    lift, *factors, last = _sum_factors(operator, real)
    *zero_points, zero_point = (affine(tensor)[1] for tensor in _operands(operator))
    signs, exact = (1, 1 if operator.code == Op.ADD else -1), int(factors[0] != _HALF)
    other = Factor(fixed.ONE, -1) if factors[1 - exact] == _HALF else factors[1 - exact]
    gain = signs[exact] << lift
    rounded = zero_points[1 - exact], *_fraction(other), 2 * signs[1 - exact]
    return gain, -gain * zero_points[exact], *rounded, *_fraction(last), zero_point, exact


def _prelu_terms(operator: Operator) -> tuple[int, ...]:
    """The terms of PRELU. What is not negative rounds upwards twice, which comes to one offset."""
    *zero_points, zero_point = (affine(tensor)[1] for tensor in _operands(operator))
    q31, exponent = _positive_factor(operator)
    need(-6 <= exponent < 16, "scales out of range")
    offset = ((2 * zero_point + 1) << (15 - exponent)) + (exponent < 0) * (1 << 15)
    below = _fraction(_product_factor(operator), zero_point)
    return *zero_points, *below, offset, q31, 16 - exponent


def _formula(operator: Operator) -> tuple[str, int, tuple[int, ...]]:
    """The function that a variant names, and the `older` and `terms` of its record."""
    output, code = operator.outputs[0], operator.code
    if output.type == FLOAT32 or code in _EXTREMES:
        return operator.name, 0, ()
    zero_points = [affine(tensor)[1] for tensor in _operands(operator)]
    if code == Op.PRELU:
        return "PRELU", 0, _prelu_terms(operator)
    if code == Op.MUL:
        factor = _product_factor(operator)
        if output.type == INT8 and -22 <= factor.exponent < 0:
            return "SCALED", 0, (*zero_points[:2], *_fraction(factor, zero_points[2]))
        return "MUL", 0, (*zero_points, *factor)
    if code == Op.SQUARED_DIFFERENCE:
        _, left, right, last = _sum_factors(operator, np.float64)
        return operator.name, 0, (*zero_points, *last, *left, *right)
    need(code != Op.DIV, f"{output.type_name} input")
    reals: list[Real] = [np.float64, np.float32] if code == Op.SUB else [np.float64]
    if output.type == INT8:
        found = [_linear_terms(operator, real) for real in reals]
        if found[0] and found[-1]:
            return "LINEAR", *generations(found[0], found[-1])
    return "SUM", *generations(_sum_terms(operator, reals[0]), _sum_terms(operator, reals[-1]))


def _thin_layout(thin: Tensor, output: Tensor) -> tuple[int, int] | None:
    """A thin input's line width and repeats, or None if its broadcasting does more than that."""
    view = spread(np.empty(thin.shape, bool), output.shape)
    axes = [
        (size, step != 0) for size, step in zip(view.shape, view.strides, strict=True) if size > 1
    ]
    groups = [
        (kept, math.prod(size for size, _ in run)) for kept, run in groupby(axes, itemgetter(1))
    ]
    width = groups.pop()[1] if groups[-1][0] else 1
    repeat = groups.pop()[1]
    return (width, repeat) if all(kept for kept, _ in groups) else None


def _lower(operator: Operator) -> Lowered:
    *inputs, output = _operands(operator)
    need(inputs[1].type == output.type, "inputs of different types")
    need(output.type != TensorType.INT32, "int32 input")
    function, older, terms = _formula(operator)
    steps: Lowered = []
    thin, width, repeat = 0, 1, 1
    for number, tensor in sorted(enumerate(inputs), key=lambda item: item[1].size):
        if tensor.size != output.size:
            layout = None if thin else _thin_layout(tensor, output)
            if layout:
                thin, (width, repeat) = number + 1, layout
            else:
                inputs[number] = Tensor(output.shape, tensor.type, tensor.quantization)
                steps.append(
                    copies.strided(tensor, inputs[number], partial(spread, shape=output.shape))
                )
    if output.type == FLOAT32 or operator.code not in _EXTREMES:
        limits = range_words(output, _range(operator))
    else:
        limits = np.iinfo(output.dtype).min, np.iinfo(output.dtype).max
    shape = output.size // width, width, thin, repeat
    record = Pair(variant_of(function, output), *shape, *limits, older, terms)
    return [*steps, Compute(record, inputs, output)]


BUILTINS = {
    code: Builtin(
        _reference,
        _lower,
        options,
        "fusedActivationFunction" if options else "",
        partial(_reference, real=np.float32) if code == Op.SUB else None,
    )
    for code in _PLAIN
    for options in [_ACTIVATED.get(code)]
}
ARITHMETIC = frozenset({Op.ADD, Op.SUB, Op.MUL})
"""The operators that give zero for two zeros, whatever their scales."""
RECORDS = (Pair,)
