"""MEAN, SUM, REDUCE_MAX and REDUCE_MIN."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.model import Op, Operator, Tensor, schema
from tflm_sparse.ops import copies, fixed
from tflm_sparse.ops.builtin import (
    FLOAT32,
    INT8,
    INT16,
    Builtin,
    Factor,
    Inputs,
    affine,
    axis_of,
    centred,
    constants,
    ends,
    need,
    numbers,
    operand,
    output_range,
    reach,
    saturated,
)
from tflm_sparse.ops.fixed import Array
from tflm_sparse.ops.record import Compute, Lowered, Shape
from tflm_sparse.ops.stored import (
    Stored,
    element_counts,
    float_bits,
    range_words,
    variant_of,
)

_EXTREMES = {Op.REDUCE_MAX: np.fmax, Op.REDUCE_MIN: np.fmin}


def _axes(operator: Operator, inputs: Inputs) -> list[int]:
    """The reduced axes in order, of an operator that TFLM runs."""
    if operator.code in _EXTREMES:
        source, output = ends(operator, INT8, FLOAT32)
        same = source.type == FLOAT32 or affine(source) == affine(output)
        need(same, "input and output are quantised differently")
    source = ends(operator, INT8, INT16, FLOAT32)[0]
    need(source.size, "empty tensor")
    return sorted({axis_of(axis, len(source.shape)) for axis in numbers(inputs, 1)})


def _factor(operator: Operator, count: int) -> Factor:
    """The factor from the sum of `count` values, less their zero points, to the output."""
    source, output = ends(operator, INT8, INT16)
    q31, exponent = Factor.of(affine(source)[0] / affine(output)[0], 0)
    if operator.code == Op.MEAN:
        shift = min(count.bit_length() - 1, 31 + exponent)
        q31, exponent = (q31 << shift) // count, exponent - shift
    need(count * reach(source) << max(exponent, 0) < (1 << 31) - (1 << 17), "sums might overflow")
    return Factor(q31, exponent)


def _reference(operator: Operator, inputs: Inputs) -> Array:
    axes, output, values = _axes(operator, inputs), operator.outputs[0], inputs[0]
    count = math.prod(values.shape[axis] for axis in axes)
    lines = np.moveaxis(values, axes, range(len(axes))).reshape(count, -1)
    if operator.code in _EXTREMES:
        limits = np.finfo(np.float32) if output.type == FLOAT32 else np.iinfo(np.int8)
        start = limits.min if operator.code == Op.REDUCE_MAX else limits.max
        return np.asarray(_EXTREMES[operator.code].reduce(lines, initial=start))
    if output.type == FLOAT32:
        total = np.cumsum(lines, axis=0)[-1] + np.float32(0)  # in TFLM's order, and from +0
        return np.asarray(total / np.float32(count if operator.code == Op.MEAN else 1))
    total = centred(ends(operator, INT8, INT16)[0], lines).sum(axis=0)
    return saturated(_factor(operator, count).times(total) + affine(output)[1], output)


@dataclass(frozen=True)
class Reduce(Stored):
    """Reduces the middle one of three axes.

    A row is a place on the outer axis. If that has only one, a row is a place on the middle axis,
    the totals are carried from call to call, and the last call writes the output.
    """

    KIND, NAME = 8, "REDUCE"
    VARIANTS = (
        *(
            "SUM_INT8",
            "AVERAGE_INT8",
            "MAX_INT8",
            "MIN_INT8",
            "ROWS_INT8",
            "SUM_INT16",
            "AVERAGE_INT16",
        ),
        *("MAX_INT16", "SUM_FLOAT32", "MAX_FLOAT32", "MIN_FLOAT32"),
    )

    outer: int
    length: int
    inner: int
    start: int
    """The value that each total starts from."""
    terms: tuple[int, ...]
    """A sum's factor, or a float's divisor; the output's zero point, its least and its greatest."""

    @property
    def shape(self) -> Shape:
        if self.outer > 1:
            source = self.lines(self.outer, self.length * self.inner)
            return Shape(self.outer, (source,), self.lines(self.outer, self.inner))
        output = self.lines(1, self.inner, stride=0)
        source = self.lines(self.length, self.inner)
        return Shape(
            self.length,
            (source,),
            output,
            carried_bytes=(2 if self.variant == "MAX_INT8" else 4) * self.inner,
        )

    @property
    def is_exact(self) -> bool:
        """False for a float sum, as calls that run backwards add in another order than TFLM's."""
        return self.variant != "SUM_FLOAT32"

    @property
    def features(self) -> frozenset[str]:
        if self.variant != "MAX_INT8":
            return super().features
        return super().features | {"GREATEST", *["CLAMP"] * (self.terms[3:] != (-128, 127))}

    def counts(self, rows: int) -> Mapping[str, float]:
        outer, length = (rows, self.length) if self.outer > 1 else (1, rows)
        if self.variant == "ROWS_INT8":
            return {"element": outer * length, "output": outer}
        done, inner = outer * length / self.length, self.inner
        return {
            **{name: outer * count for name, count in element_counts(inner, length).items()},
            "vector": outer * length * ceil_div(inner, 16),
            "half vector": outer * length * ceil_div(inner, 8),
            "carried channel": inner * (length < self.length),
            "output vector": done * ceil_div(inner, 16),
            "block": outer * ceil_div(inner, 64),
            "channel": outer * inner,
            "output": done * inner,
        }


def lowered(
    operator: Operator, function: str, sizes: tuple[int, int, int], source: Tensor
) -> Compute:
    """The step that reduces `source`, which has these three axes, to the operator's output."""
    output = operator.outputs[0]
    limits = range_words(output, output_range(operator))
    start, terms = {"MAX": limits[0], "MIN": limits[1]}.get(function, 0), (0, 0, 0)
    if output.type == FLOAT32:
        if operator.code in BUILTINS:  # unlike pools, these keep infinities
            limits = range_words(output, (-np.inf, np.inf))
        if function in ("SUM", "AVERAGE"):
            function, terms = "SUM", (float_bits(1 if operator.code == Op.SUM else sizes[1]), 0, 0)
    elif function == "SUM":
        start = -affine(source)[1] * sizes[1]
        terms = *_factor(operator, sizes[1]), affine(output)[1]
    elif function == "AVERAGE" and sizes[1] ** 2 << 8 * output.dtype.itemsize < 1 << 31:
        # A factor just over the inverse rounds halves away from zero, and changes nothing else.
        function, terms = "SUM", (min((1 << 31) // sizes[1] + 1, fixed.ONE), 0, 0)
    if function == "SUM" and output.type == INT8 and sizes[0] > 1 and sizes[2] == 1:
        function = "ROWS"
    record = Reduce(variant_of(function, output), *sizes, start, (*terms, *limits))
    return Compute(record, [source], output)


def _lower(operator: Operator) -> Lowered:
    source, steps = operand(operator), Lowered()
    shape = source.shape
    axes = [axis for axis in _axes(operator, constants(operator)) if shape[axis] > 1]
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    before = [axis for axis in kept if axes and axis < axes[0]]
    after = kept[len(before) :]
    if any(shape[axis] > 1 and axis < axes[-1] for axis in after if axes):
        gathered = Tensor((source.size,), source.type, source.quantization)
        order = *before, *axes, *after
        steps.append(copies.strided(source, gathered, lambda array: array.transpose(order)))
        source = gathered
    outer, length, inner = (math.prod(shape[i] for i in part) for part in (before, axes, after))
    need(outer * inner == operator.outputs[0].size, "shapes do not fit")
    function = {Op.REDUCE_MAX: "MAX", Op.REDUCE_MIN: "MIN"}.get(operator.code, "SUM")
    return [*steps, lowered(operator, function, (outer, length, inner), source)]


BUILTINS = dict.fromkeys(
    (Op.MEAN, Op.SUM, *_EXTREMES),
    Builtin(_reference, _lower, schema.ReducerOptionsT, "keepDims"),
)
RECORDS = (Reduce,)
