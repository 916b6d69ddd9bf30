"""TFLM's fixed-point arithmetic, to the bit. Values are int32 numbers in int64 arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ONE = (1 << 31) - 1
"""The nearest that Q31 comes to 1."""
# The ranges of RELU, RELU_N1_TO_1 and RELU6, by the schema's numbers.
REAL_RANGES = {1: (0.0, np.inf), 2: (-1.0, 1.0), 3: (0.0, 6.0)}
# exp(-1/4), exp(-1/2), exp(-1) and so on to exp(-16), in Q31.
_EXP_STEPS = (1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242)


def round_half_away(value: Any) -> Any:
    value = np.asarray(value, np.float64)
    return np.copysign(np.floor(np.abs(value) + 0.5), value)


def split(real: Any) -> tuple[Array, Array]:
    """The Q31 multiplier and the exponent that stand for a real factor."""
    fraction, exponent = np.frexp(np.asarray(real, np.float64))
    q31 = round_half_away(fraction * 2.0**31).astype(np.int64)
    carried = q31 == 1 << 31
    q31, exponent = q31 >> carried, exponent.astype(np.int64) + carried
    kept = exponent >= -31
    return q31 * kept, exponent * kept


def high_product(a: Any, b: Any, bits: int = 31) -> Any:
    """The product of two numbers with `bits` after the point, with halves rounded up."""
    return (a * b + (1 << (bits - 1))) >> bits


def shift_right(value: Any, bits: Any) -> Any:
    """`value / 2**bits`, with halves rounded away from zero."""
    return (value + ((1 << bits) >> 1) - ((value < 0) & (bits > 0))) >> bits


def shift_left(value: Any, bits: int, limit: int = ONE) -> Any:
    """`value * 2**bits`, saturated to the type whose greatest number is `limit`."""
    return np.clip(value << bits, -limit - 1, limit)


def rescale(value: Array, q31: Any, exponent: Any) -> Array:
    """`value` times the factor, rounded twice. A left shift wraps, as TFLM's does."""
    shifted = (value.astype(np.int64) << np.maximum(exponent, 0)).astype(np.int32)
    high = high_product(shifted.astype(np.int64), q31)
    return np.asarray(shift_right(high, np.maximum(-exponent, 0)))


def float_range(activation: int) -> tuple[float, float]:
    """The least and greatest float that a fused activation lets through."""
    largest = float(np.finfo(np.float32).max)
    low, high = REAL_RANGES.get(activation, (-largest, largest))
    return low, min(high, largest)


def integer_range(
    activation: int, scale: float, zero_point: int, dtype: np.dtype[Any]
) -> tuple[int, int]:
    """The least and greatest stored value that a fused activation lets through."""
    real = np.array(REAL_RANGES.get(activation, (-np.inf, np.inf)), np.float32)
    limits = np.iinfo(dtype)
    steps = round_half_away(real / np.float32(scale))
    low, high = np.clip(steps + zero_point, limits.min, limits.max)
    return int(low), int(high)


def exp_of_negative(value: Array, integer_bits: int) -> Array:
    """The Q31 exponential of a number, at most 0, that has 4 or 5 bits before the point."""
    quarter = 1 << (29 - integer_bits)
    part = (value & (quarter - 1)) - quarter
    x = (part << integer_bits) + (1 << 28)  # a Taylor series around -1/8
    square = high_product(x, x)
    higher = shift_right(high_product(square, square), 2) + high_product(square, x)
    series = x + shift_right(high_product(higher, 715827883) + square, 1)
    result = 1895147668 + high_product(series, 1895147668)
    for bit, factor in enumerate(_EXP_STEPS[: integer_bits + 2]):
        result = np.where((part - value) & (quarter << bit), high_product(result, factor), result)
    return np.where(value == 0, ONE, result)


def two_over_one_plus(value: Array) -> Array:
    """`2 / (1 + value)` in Q29, for a Q31 value from 0 to 1, by three of Newton's steps."""
    half = (value + ONE + 1) >> 1
    x = 1515870810 + high_product(half, -1010580540)
    for _ in range(3):
        x = x + shift_left(high_product(x, (1 << 29) - high_product(half, x)), 2)
    return np.asarray(x)


def one_over_one_plus(value: Array) -> Array:
    """`1 / (1 + value)` in Q31, for a Q31 value from 0 to 1."""
    return np.asarray(shift_left(two_over_one_plus(value), 1))
