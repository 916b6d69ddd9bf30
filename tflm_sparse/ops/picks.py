"""Operators that choose places along axes: RESIZE_NEAREST_NEIGHBOR, GATHER and MIRROR_PAD."""

import numpy as np

from tflm_sparse.model import Op, Operator, schema
from tflm_sparse.ops import fixed
from tflm_sparse.ops.builtin import (
    Builtin,
    Inputs,
    axis_of,
    need,
    no_record,
    numbers,
    operand,
    option,
)
from tflm_sparse.ops.fixed import Array

_Places = dict[int, Array]
"""For some axes, the input's place that each of the output's reads."""


def _resize(operator: Operator, inputs: Inputs) -> _Places:
    shape, sizes, single = operand(operator).shape, numbers(inputs, 1), np.float32
    need(len(shape) == 4 and len(sizes) == 2 and min(*shape, *sizes) > 0, "not an image")
    corners, places = option(operator, "alignCorners"), {}
    for axis, size in enumerate(sizes, 1):
        ends = int(corners and size > 1)
        centres = np.arange(size, dtype=single) + single(option(operator, "halfPixelCenters") / 2)
        real = centres * (single(shape[axis] - ends) / single(size - ends))
        nearest = fixed.round_half_away(real) if corners else np.floor(real)
        places[axis] = np.minimum(nearest, shape[axis] - 1).astype(np.int64)
    return places


def _gather(operator: Operator, inputs: Inputs) -> _Places:
    shape, places = operand(operator).shape, np.array(numbers(inputs, 1), np.int64)
    axis = axis_of(option(operator, "axis"), len(shape))
    need(not option(operator, "batchDims"), "batched indices")
    need(((places >= 0) & (places < shape[axis])).all(), "an index is out of range")
    return {axis: places}


def _mirror(operator: Operator, inputs: Inputs) -> _Places:
    shape, sizes = operand(operator).shape, numbers(inputs, 1)
    reflects, places = option(operator, "mode") == schema.MirrorPadMode.REFLECT, {}
    need(len(sizes) == 2 * len(shape), "bad padding")
    for axis, size in enumerate(shape):
        before, after = sizes[2 * axis : 2 * axis + 2]
        need(min(before, after) >= 0 and max(before, after) <= size - reflects, "bad padding")
        places[axis] = np.pad(
            np.arange(size), (before, after), "reflect" if reflects else "symmetric"
        )
    return places


_PLACES = {Op.RESIZE_NEAREST_NEIGHBOR: _resize, Op.GATHER: _gather, Op.MIRROR_PAD: _mirror}


def _reference(operator: Operator, inputs: Inputs) -> Array:
    values = np.asarray(inputs[0])
    for axis, places in _PLACES[operator.code](operator, inputs).items():
        values = values.take(places, axis)
    need(values.size == operator.outputs[0].size, "shapes do not fit")
    return values


BUILTINS = {
    Op.RESIZE_NEAREST_NEIGHBOR: Builtin(
        _reference, no_record, schema.ResizeNearestNeighborOptionsT, "alignCorners halfPixelCenters"
    ),
    Op.GATHER: Builtin(_reference, no_record, schema.GatherOptionsT, "axis"),
    Op.MIRROR_PAD: Builtin(_reference, no_record, schema.MirrorPadOptionsT, "mode"),
}
