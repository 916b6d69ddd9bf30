"""Functions of one value, such as RELU and LOGISTIC. For int8 they run as tables."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tflm_sparse.model import Activation, Op, Operator, Tensor, schema
from tflm_sparse.ops import fixed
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
    option,
    output_range,
    reach,
    saturated,
)
from tflm_sparse.ops.fixed import Array
from tflm_sparse.ops.record import Access, Compute, Lowered, Shape
from tflm_sparse.ops.stored import (
    Stored,
    float_bits,
    generations,
    variant_of,
)

LIBM_ERROR = 2.0**-22
"""More than the relative error of a C library's float functions."""

_single = np.float32
# TFLM's table of the sigmoid is one over the nearest value at these places, to centre its chords.
_RAISED = (
    *(4, 8, 12, 14, 15, 16, 17, 19, 20, 21, 22, 25, 27, 28, 29, 30, 31, 33, 34, 35, 37, 39, 40),
    *(41, 43, 44, 45, 46, 49, 50, 54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255),
)
SIGMOID = np.rint(65536 / (1 + np.exp(-np.arange(256) / 24))).astype(np.int64)
SIGMOID[list(_RAISED)] += 1


def _libm(function: Callable[[Array], Array], values: Array, error: float) -> Array:
    return np.asarray(function(values.astype(np.float64)) * (1 + error), _single)


def _logistic(x: Array, error: float) -> Array:
    middle = 1 / (1 + _libm(np.exp, -x, error))
    return np.select(
        [x > 16.619047164916992, x < -9], [_single(1), _libm(np.exp, x, error)], middle
    )


_EXACT: dict[int, Callable[[Array], Array]] = {
    Op.ABS: np.abs,
    Op.CEIL: np.ceil,
    Op.FLOOR: np.floor,
    Op.HARD_SWISH: lambda x: x * np.clip(x + 3, 0, 6) / 6,
    Op.NEG: np.negative,
    Op.RELU: lambda x: np.where(x < 0, _single(0), x),
    Op.RELU6: lambda x: np.where(x < 0, _single(0), np.minimum(x, 6)),
    Op.ROUND: np.rint,
    Op.RSQRT: lambda x: 1 / np.sqrt(x),
    Op.SQRT: np.sqrt,
    Op.SQUARE: np.square,
}
_INEXACT: dict[int, Callable[[Array, float], Array]] = {
    Op.COS: lambda x, error: _libm(np.cos, x, error),
    Op.ELU: lambda x, error: np.where(x < 0, _libm(np.expm1, x, error), x),
    Op.EXP: lambda x, error: _libm(np.exp, x, error),
    Op.LOG: lambda x, error: _libm(np.log, x, error),
    Op.LOGISTIC: _logistic,
    Op.SIN: lambda x, error: _libm(np.sin, x, error),
    Op.TANH: lambda x, error: _libm(np.tanh, x, error),
}


def calls_libm(operator: Operator) -> bool:
    return operator.code in _INEXACT and operator.outputs[0].type == FLOAT32


def estimate(operator: Operator, values: Array, error: float) -> Array:
    """What an operator that `calls_libm` gives if that library is out by this relative error."""
    ends(operator, FLOAT32)
    return _INEXACT[operator.code](values, error)


def _whatever_the_error(result: Callable[[float], Array]) -> Array:
    low, high = result(-LIBM_ERROR), result(LIBM_ERROR)
    need(np.array_equal(low, high), "the result depends on the C library")
    return low


def _ratio(source: Tensor, output: Tensor, real: Real, gain: float = 1.0) -> Factor:
    return Factor.of(real(affine(source)[0]) * real(gain) / real(affine(output)[0]), reach(source))


def _relu(operator: Operator, values: Array, real: Real) -> Array:
    source, output = ends(operator, INT8, INT16)
    scaled = _ratio(source, output, real).times(centred(source, values))
    return np.asarray(np.maximum(scaled, 0) + affine(output)[1])


def _relu6(operator: Operator, values: Array, real: Real) -> Array:
    return np.asarray(np.clip(values, *_relu6_range(operator)))


def _relu6_range(operator: Operator) -> tuple[int, int]:
    """RELU6's limits, which are in its input's units because it does not rescale."""
    source = ends(operator, INT8, INT16)[0]
    return output_range(Operator(operator.code, [], [source]), Activation.RELU6)


def _leaky_relu(operator: Operator, values: Array, real: Real) -> Array:
    source, output = ends(operator, INT8, INT16)
    x, alpha = centred(source, values), option(operator, "alpha")
    below = _ratio(source, output, real, abs(alpha)).times(x) * (-1 if alpha < 0 else 1)
    return np.where(x < 0, below, _ratio(source, output, real).times(x)) + affine(output)[1]


def _abs(operator: Operator, values: Array, real: Real) -> Array:
    source, output = ends(operator, INT8, INT16)
    return _ratio(source, output, real).times(np.abs(centred(source, values))) + affine(output)[1]


def _rsqrt(operator: Operator, values: Array, real: Real) -> Array:
    """The int8 RSQRT. A value below the zero point, on which TFLM fails, counts as zero."""
    source, output = ends(operator, INT8)
    x = np.maximum(centred(source, values), 0)
    pairs = (31 - np.frexp(np.maximum(x, 1))[1].astype(np.int64)) // 2 - 1
    half = fixed.shift_right(np.maximum(x, 1) << (2 * pairs - 1), 1)
    root = np.full_like(x, 1 << 28)
    for _ in range(5):  # Newton's steps, in Q28
        cube = fixed.shift_left(fixed.high_product(fixed.high_product(root, root), root), 6)
        step = fixed.high_product(3 << 27, root) - fixed.high_product(half, cube)
        root = fixed.shift_left(step, 3)
    root = np.where(x > 1, fixed.high_product(root, 1518500250) << np.maximum(pairs - 11, 0), 0)
    q20 = fixed.rescale(np.ones_like(x), root, 20 + np.minimum(pairs - 11, 0))
    product = np.sqrt(real(affine(source)[0])) * real(affine(output)[0])
    q31, exponent = Factor.of(1 / float(product), 1)
    need(-11 <= exponent <= 20, "scales out of range")
    scaled = fixed.rescale(np.where(x > 1, q20, 1 << 20), q31, exponent - 20)
    return np.where(x, scaled + affine(output)[1], 127)


def _elu(operator: Operator, values: Array, real: Real) -> Array:
    source, output = ends(operator, INT8)
    x = _single(affine(source)[0]) * centred(source, values).astype(_single)
    scale, zero_point = affine(output)

    def result(error: float) -> Array:
        curve = np.where(x < 0, _libm(np.exp, x, error) - 1, x)
        steps = fixed.round_half_away(curve * (_single(1) / _single(scale)))
        need(np.abs(steps).max() < 2**30, "scales out of range")
        return saturated(steps + zero_point, output)

    return _whatever_the_error(result)


def _hard_swish(operator: Operator, values: Array, real: Real) -> Array:
    """The int8 HARD_SWISH, computed in 16 bits as TFLM does."""
    source, output = ends(operator, INT8)
    fine = real(affine(source)[0]) / real(128)
    (gain, shift), (slope, exponent) = (
        (min((q31 + (1 << 15)) >> 16, 0x7FFF), exponent)
        for scale in (affine(output)[0], 3 / 32768)
        for q31, exponent in [Factor.of(fine / real(scale), 1)]
    )
    need(-15 <= shift <= 0 and exponent >= -15, "scales out of range")
    x = centred(source, values) << 7
    gate = fixed.high_product(fixed.shift_left(x, max(exponent - 1, 0), 0x7FFF), slope, 15)
    gate = fixed.shift_left(gate, 1, 0x7FFF) if exponent > 0 else fixed.shift_right(gate, -exponent)
    product = ((gate + (1 << 15)) >> 1) * fixed.high_product(x, gain, 15)
    steps = fixed.shift_right(np.sign(product) * (np.abs(product) >> 15), -shift)
    return np.asarray(steps + affine(output)[1]).astype(np.int16)


def _sigmoid_int8(operator: Operator, values: Array) -> Array:
    """The int8 LOGISTIC or TANH. Both take the usual scale of their output for granted."""
    source, output = ends(operator, INT8)
    q31, exponent = Factor.of(affine(source)[0] * 2.0**27, 0)
    need(0 <= exponent <= 30, "scales out of range")
    x, radius = centred(source, values), (15 << 27) >> exponent
    q27 = fixed.rescale(np.where(np.abs(x) < radius, x, 0), q31, exponent)
    if operator.code == Op.TANH:
        doubled = fixed.two_over_one_plus(fixed.exp_of_negative(-np.abs(q27), 5))
        steps = fixed.shift_right(np.sign(q27) * fixed.shift_left(doubled - (1 << 29), 2), 24)
    else:
        need(affine(output)[1] == -128, "unusual output zero point")
        upper = fixed.one_over_one_plus(fixed.exp_of_negative(-np.abs(q27), 4))
        q31s = np.select([q27 > 0, q27 < 0], [upper, fixed.ONE - upper], 1 << 30)
        steps = fixed.shift_right(q31s, 23) - 128
    return np.select([x <= -radius, x >= radius], [-128, 127], steps)


def _sigmoid_gain(operator: Operator) -> tuple[int, int]:
    """The multiplier and the right shift that take an int16 input to units of 1/12288."""
    source, output = ends(operator, INT16)
    need(abs(math.log2(affine(output)[0]) + 15) < 9e-4, "unusual output scale")
    scale = affine(source)[0]
    for power in (0, 1) if operator.code == Op.TANH else (0,):
        distance = abs(math.log2(scale) + 12 - power)
        need(not 9.9e-4 < distance < 1.01e-3, "the result depends on the C library")
        if distance < 1e-3:
            return 3 << power, 0
    gain, shift = scale * 4096 * 3, 0
    while gain <= 32767 / 2:
        gain, shift = gain * 2, shift + 1
    need(gain < 32768 and shift <= 30, "scales out of range")
    return int(gain), shift


def _sigmoid_int16(operator: Operator, values: Array) -> Array:
    gain, shift = _sigmoid_gain(operator)
    x = (values.astype(np.int64) * gain + (1 << shift >> 1)) >> shift
    bits = 8 if operator.code == Op.TANH else 9
    place, part = np.minimum(np.abs(x) >> bits, 254), np.abs(x) & ((1 << bits) - 1)
    chord = (SIGMOID[place] << bits) + part * (SIGMOID[place + 1] - SIGMOID[place])
    beyond = np.abs(x) >> bits > 254
    if operator.code == Op.TANH:
        upper = np.where(beyond, 0xFFFF << 8, chord) - (1 << 23)
        return np.asarray((np.where(x < 0, -upper - 1, upper) + 128) >> 8)
    upper = np.where(beyond, 0x7FFF << 10, chord)
    return np.asarray((np.where(x < 0, (1 << 25) - upper - 1, upper) + 512) >> 10)


def _sigmoid(operator: Operator, values: Array, real: Real) -> Array:
    if operator.outputs[0].type == INT16:
        return _sigmoid_int16(operator, values)
    return _sigmoid_int8(operator, values)


_QUANTISED: dict[int, Callable[[Operator, Array, Real], Array]] = {
    Op.ABS: _abs,
    Op.ELU: _elu,
    Op.HARD_SWISH: _hard_swish,
    Op.LEAKY_RELU: _leaky_relu,
    Op.LOGISTIC: _sigmoid,
    Op.RELU: _relu,
    Op.RELU6: _relu6,
    Op.RSQRT: _rsqrt,
    Op.TANH: _sigmoid,
}


def _reference(operator: Operator, inputs: Inputs, real: Real = np.float64) -> Array:
    values, code = np.atleast_1d(inputs[0]), operator.code  # NumPy 1 widens scalars
    if operator.outputs[0].type != FLOAT32:
        need(code in _QUANTISED, f"{operator.outputs[0].type_name} input")
        return saturated(_QUANTISED[code](operator, values, real), operator.outputs[0])
    ends(operator, FLOAT32)
    if code in _INEXACT:
        return _whatever_the_error(lambda error: estimate(operator, values, error))
    if code == Op.LEAKY_RELU:
        return np.asarray(np.where(values > 0, values, values * _single(option(operator, "alpha"))))
    return np.asarray(_EXACT[code](values))


@dataclass(frozen=True)
class Curve(Stored):
    """A function of one value, an element a row. The int16 sigmoids also read `SIGMOID`."""

    KIND, NAME = 3, "CURVE"
    VARIANTS = (
        *("BENT_INT16", "LOGISTIC_INT16", "TANH_INT16", "CLAMP_FLOAT32", "BENT_FLOAT32"),
        *(
            "SQUARE_FLOAT32",
            "HARD_SWISH_FLOAT32",
            "EXP_FLOAT32",
            "LOGISTIC_FLOAT32",
            "TANH_FLOAT32",
        ),
    )

    count: int
    older: int
    """Where the terms for an older TFLM start."""
    terms: tuple[int, ...]

    @property
    def shape(self) -> Shape:
        access = self.lines(self.count, 1)
        table = [Access.whole(512, 2)] * (self.variant in ("LOGISTIC_INT16", "TANH_INT16"))
        return Shape(self.count, (access, *table), access, in_place=True)

    @property
    def is_exact(self) -> bool:
        return self.variant not in ("EXP_FLOAT32", "LOGISTIC_FLOAT32", "TANH_FLOAT32")

    @property
    def follows_product(self) -> bool:
        return self.older > 0

    @property
    def features(self) -> frozenset[str]:
        return super().features | (set() if self.is_exact else {"EXP"})

    def counts(self, rows: int) -> Mapping[str, float]:
        return {"element": rows}


_SIGMOID_TENSOR = Tensor.constant(SIGMOID.astype(np.uint16))


def _slopes(operator: Operator) -> tuple[float, float] | None:
    """The slopes above and below zero, if the operator is two straight lines."""
    slopes = {Op.ABS: (1, -1), Op.NEG: (-1, -1), Op.LEAKY_RELU: (1, option(operator, "alpha"))}
    return slopes.get(operator.code)


def _bent_terms(operator: Operator, real: Real) -> tuple[int, ...]:
    """The factors above and below zero, the sign of the second, and the output's range."""
    source, output = ends(operator, INT16)
    if operator.code == Op.RELU6:
        return (*Factor.of(1, 0), *Factor.of(1, 0), 1, *_relu6_range(operator))
    below = (_slopes(operator) or (1, 0))[1]
    factors = *_ratio(source, output, real), *_ratio(source, output, real, abs(below))
    return (*factors, -1 if below < 0 else 1, -32768, 32767)


def _lower(operator: Operator) -> Lowered:
    (source, output), code = ends(operator, INT8, INT16, FLOAT32), operator.code
    need(source.type != INT8, "its table is not exactly known")
    inputs, function, older = [source], operator.name, 0
    terms: tuple[int, ...] = ()
    if source.type == INT16 and code in (Op.LOGISTIC, Op.TANH):
        inputs, terms = [source, _SIGMOID_TENSOR], _sigmoid_gain(operator)
    elif source.type == INT16 and code in (Op.ABS, *RECTIFIERS):
        function = "BENT"
        older, terms = generations(*(_bent_terms(operator, real) for real in (np.float64, _single)))
    elif source.type == FLOAT32 and code in (Op.RELU, Op.RELU6):
        function, terms = "CLAMP", (0, float_bits(6 if code == Op.RELU6 else np.inf))
    elif source.type == FLOAT32 and (slopes := _slopes(operator)):
        function, terms = "BENT", tuple(map(float_bits, slopes))
    variant = variant_of(function, source)
    need(variant in Curve.VARIANTS, f"no kernel for {source.type_name}")
    return [Compute(Curve(variant, output.size, older, terms), inputs, output)]


_OPTIONS: dict[int, tuple[Any, str]] = {Op.LEAKY_RELU: (schema.LeakyReluOptionsT, "alpha")}
BUILTINS = {
    code: Builtin(
        _reference, _lower, *_OPTIONS.get(code, (None, "")), partial(_reference, real=_single)
    )
    for code in (*_EXACT, *_INEXACT, *_QUANTISED)
}
RECTIFIERS = frozenset({Op.RELU, Op.RELU6, Op.LEAKY_RELU})
RECORDS = (Curve,)
