"""SOFTMAX."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from tflm_sparse.model import Op, Operator, Tensor, schema
from tflm_sparse.ops import fixed
from tflm_sparse.ops.builtin import (
    FLOAT32,
    INT8,
    INT16,
    Builtin,
    Factor,
    Inputs,
    affine,
    ends,
    need,
    option,
    saturated,
)
from tflm_sparse.ops.fixed import Array
from tflm_sparse.ops.record import Access, Compute, Lowered, Shape
from tflm_sparse.ops.stored import (
    Stored,
    float_bits,
)


def _factor(operator: Operator) -> Factor:
    """The factor from an input's distance to its row's greatest, to the exponential's argument."""
    source, output = ends(operator, INT8, INT16)
    real, (scale, zero_point) = option(operator, "beta") * affine(source)[0], affine(output)
    if source.type == INT16:
        need(abs(scale * 32768 - 1) < 9e-4, "unusual output scale")
        return Factor.of(real / (10 / 65535), 65535)
    need((scale, zero_point) == (1 / 256, -128), "unusual output scale")
    need(1 < real * 2**26 < 2**30 - 1, "scales out of range")
    return Factor.of(real * 2**26, 0)


def _exponentials(factor: Factor) -> Array:
    """The Q31 exponentials of the int8 distances from 0 to 255."""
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
    step, gain = (
        (high - low) / single(512),
        single(65536) / (unit * single(32767) - unit * single(-32768)),
    )
    places = low + np.arange(513, dtype=single) * step
    values, middles = function(places) * gain, function(places[:-1] + step / single(2)) * gain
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


@dataclass(frozen=True)
class Softmax(Stored):
    """A softmax over rows of `depth` elements. int16 takes its two tables as a second input."""

    KIND, NAME, VARIANTS = 11, "SOFTMAX", ("INT8", "INT16", "FLOAT32", "BINARY")

    rows: int
    depth: int
    terms: tuple[int, ...]
    """The factor, or a float's beta. For int8, then the greatest distances from a row's greatest
    value that add to its sum, and that may give more than the least output. BINARY has the
    last distance that it lists in place of the first, and then two outputs for each."""

    @property
    def shape(self) -> Shape:
        access = self.lines(self.rows, self.depth)
        tables = [Access.whole(2 * 513 * 2, 2)] * (self.variant == "INT16")
        return Shape(self.rows, (access, *tables), access, in_place=True)

    @property
    def is_exact(self) -> bool:
        return self.variant != "FLOAT32"

    @property
    def features(self) -> frozenset[str]:
        return super().features | (set() if self.is_exact else {"EXP"})

    def counts(self, rows: int) -> Mapping[str, float]:
        counts: dict[str, float] = {"row": rows, "element": rows * self.depth}
        if self.variant == "INT8":  # of evenly spread inputs
            near, visible = (
                min(distance / 255 * (1 + 2 / self.depth), 1) for distance in self.terms[2:4]
            )
            counts["exponential"] = rows * (
                (self.depth - 1) * near + max(self.depth - 32, 0) * visible
            )
            counts["visible"] = rows * (self.depth - 1) * visible
        return counts


@cache
def _tables_tensor() -> Tensor:
    return Tensor.constant(_int16_tables().astype(np.int16))


def _binary_terms(operator: Operator) -> tuple[int, ...]:
    """The outputs of two classes, up to the distance at which they stop changing."""
    outputs = _reference(operator, [np.stack([np.full(256, 127), 127 - np.arange(256)], axis=1)])
    last = int(np.flatnonzero((outputs != outputs[-1]).any(axis=1)).max(initial=0) + 1) | 1
    return 0, 0, last, 0, *outputs[: last + 1].ravel().view("<i4").tolist()


def _lower(operator: Operator) -> Lowered:
    source, output = ends(operator, INT8, INT16, FLOAT32)
    need(source.shape, "no axis")
    inputs, depth, variant = [source], source.shape[-1], source.type_name.upper()
    terms: tuple[int, ...]
    if source.type == FLOAT32:
        terms = float_bits(option(operator, "beta")), 0, 0, 0
    elif source.type == INT16:
        need(depth < 1 << 15, "sums might overflow")
        inputs, terms = [source, _tables_tensor()], (*_factor(operator), 0, 0)
    elif depth == 2:
        variant, terms = "BINARY", _binary_terms(operator)
    else:
        need(depth < 1 << 12, "sums might overflow")
        exponentials = _exponentials(_factor(operator))
        # Below 2**11 a term rounds to nothing in the sum, and below 2**21 in any output.
        distances = (int(np.flatnonzero(exponentials >> bits)[-1]) for bits in (11, 21))
        terms = (*_factor(operator), *distances)
    record = Softmax(variant, source.size // depth, depth, terms)
    return [Compute(record, inputs, output)]


BUILTINS = {Op.SOFTMAX: Builtin(_reference, _lower, schema.SoftmaxOptionsT, "beta")}
RECORDS = (Softmax,)
