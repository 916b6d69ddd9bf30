"""SOFTMAX."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from tflm_sparse.model import Op, Operator, schema
from tflm_sparse.ops import fixed
from tflm_sparse.ops.builtin import (
    INT8,
    INT16,
    Builtin,
    Factor,
    Inputs,
    affine,
    ends,
    need,
    no_record,
    option,
    saturated,
)
from tflm_sparse.ops.fixed import Array


def _factor(operator: Operator) -> Factor:
    """From an input's distance to its row's greatest, to the argument of the exponential."""
    source, output = ends(operator, INT8, INT16)
    real, (scale, zero_point) = option(operator, "beta") * affine(source)[0], affine(output)
    if source.type == INT16:
        need(abs(scale * 32768 - 1) < 9e-4, "unusual output scale")
        return Factor.of(real / (10 / 65535), 65535)
    need((scale, zero_point) == (1 / 256, -128), "unusual output scale")
    need(1 < real * 2**26 < 2**30 - 1, "scales out of range")
    return Factor.of(real * 2**26, 0)


def _exponentials(factor: Factor) -> Array:
    """In Q31, for int8 distances from 0 to 255."""
    distances = np.arange(256)
    near = distances <= (31 << 26) >> factor.exponent
    return np.where(near, fixed.exp_of_negative(factor.times(-distances * near), 5), 0)


def _rounded(value: Any) -> Any:
    return fixed.round_half_away(value).astype(np.float32)


def _sampled(function: Callable[[Any], Array], span: float, zero_point: int) -> Array:
    """TFLM's 513 samples of a function, each moved to halve the error in mid-chord."""
    single, rounded = np.float32, _rounded
    scale, unit = single(span) / single(65535), single(2) / single(65535)
    low, high = scale * single(-32768 - zero_point), scale * single(32767 - zero_point)
    step, gain = (high - low) / single(512), single(65536) / (unit * 32767 - unit * -32768)
    places = low + np.arange(513, dtype=single) * step
    values, middles = function(places) * gain, function(places[:-1] + step / 2) * gain
    error = rounded((values[1:] + rounded(values[:-1])) / 2) - rounded(middles)
    samples = np.append(rounded(values[:-1]) - rounded(error / 2), rounded(function(high) * gain))
    return np.asarray(np.clip(samples, -32768, 32767), np.int64)


@cache
def _int16_tables() -> Array:
    """The samples of exp(x) from -10 to 0, and those of 1 / (1 + x) from 0 to 1."""
    exp = _sampled(lambda x: np.exp(x.astype(np.float64)).astype(np.float32), 10, 32767)
    return np.stack([exp, _sampled(lambda x: np.float32(1) / (np.float32(1) + x), 1, -32768)])


def _look_up(table: Array, values: Array) -> Array:
    place, part = np.divmod(np.clip(values, -32768, 32767) + 32768, 128)
    return np.asarray(table[place] + (((table[place + 1] - table[place]) * part + 64) >> 7))


def _reference(operator: Operator, inputs: Inputs) -> Array:
    factor, output = _factor(operator), operator.outputs[0]
    distances = inputs[0].max(axis=-1, keepdims=True) - inputs[0].astype(np.int64)
    if output.type == INT16:
        exp, inverse = _int16_tables()
        terms = _look_up(exp, factor.times(-distances) + 32767)
        total = terms.sum(axis=-1, keepdims=True)
        need(total.max() < 1 << 30, "sums overflow")
        bits = np.frexp(total)[1].astype(np.int64)
        share = _look_up(inverse, (((total << (31 - bits)) + (1 << 13)) >> 14) - (3 << 15))
        return saturated(fixed.shift_right(terms * share, bits - 1), output)
    terms = _exponentials(factor)[distances]
    total = fixed.shift_right(terms, 12).sum(axis=-1, keepdims=True)
    need(total.max() < 1 << 28, "sums overflow")  # TFLM aborts
    bits = np.frexp(total)[1].astype(np.int64)
    share = fixed.one_over_one_plus((total << (32 - bits)) - (1 << 31))
    return saturated(fixed.shift_right(fixed.high_product(share, terms), bits + 3) - 128, output)


BUILTINS = {Op.SOFTMAX: Builtin(_reference, no_record, schema.SoftmaxOptionsT, "beta")}
