"""MEAN, SUM, REDUCE_MAX and REDUCE_MIN."""

import math

import numpy as np

from tflm_sparse.model import Op, Operator, schema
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
    ends,
    need,
    no_record,
    numbers,
    reach,
    saturated,
)
from tflm_sparse.ops.fixed import Array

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
    """From the sum of `count` values, less their zero points, to the output."""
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


BUILTINS = dict.fromkeys(
    (Op.MEAN, Op.SUM, *_EXTREMES),
    Builtin(_reference, no_record, schema.ReducerOptionsT, "keepDims"),
)
