"""Operators that choose places along axes: RESIZE_NEAREST_NEIGHBOR, GATHER and MIRROR_PAD."""

import math

import numpy as np

from tflm_sparse.model import Op, Operator, Tensor, schema
from tflm_sparse.model.tflite import DTYPES
from tflm_sparse.ops import copies, fixed
from tflm_sparse.ops.builtin import (
    Builtin,
    Inputs,
    axis_of,
    constants,
    ends,
    need,
    numbers,
    operand,
    option,
)
from tflm_sparse.ops.fixed import Array
from tflm_sparse.ops.joins import Splice
from tflm_sparse.ops.record import Compute, Lowered, View

_MOST_PIECES = 512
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


def _repeated(array: Array, times: list[int]) -> Array:
    """A view in which each element comes `times[axis]` times along each axis."""
    shape = [size for pair in zip(array.shape, times, strict=True) for size in pair]
    return np.broadcast_to(np.expand_dims(array, tuple(range(1, len(shape), 2))), shape)


def _picked(source: Tensor, output: Tensor, axis: int, places: Array) -> Compute | View:
    rows = math.prod(source.shape[:axis])
    unit = source.nbytes // rows // source.shape[axis]
    runs = np.split(places, np.flatnonzero(np.diff(places) != 1) + 1)
    need(len(runs) <= _MOST_PIECES, "too many indices")
    pieces = [(0, int(run[0]) * unit, len(run) * unit) for run in runs]
    if rows == len(pieces) == 1:
        return View(source, output, pieces[0][1])
    return Compute(Splice.of(rows, [source.nbytes // rows], pieces), [source], output)


def _lower(operator: Operator) -> Lowered:
    source, output = ends(operator, *DTYPES)
    chosen = _PLACES[operator.code](operator, constants(operator))
    places = [chosen.get(axis, np.arange(size)) for axis, size in enumerate(source.shape)]
    need(math.prod(map(len, places)) == output.size, "shapes do not fit")
    axes = list(zip(places, source.shape, strict=True))
    times = [len(each) // size for each, size in axes]
    if all(np.array_equal(a, np.arange(size).repeat(len(a) // size)) for a, size in axes):
        return [copies.strided(source, output, lambda array: _repeated(array, times))]
    moved = [i for i, (each, size) in enumerate(axes) if not np.array_equal(each, range(size))]
    steps: Lowered = []
    for axis in reversed(moved):
        shape = *source.shape[:axis], len(places[axis]), *source.shape[axis + 1 :]
        result = output if axis == moved[0] else Tensor(shape, source.type, source.quantization)
        steps.append(_picked(source, result, axis, places[axis]))
        source = result
    return steps


BUILTINS = {
    Op.RESIZE_NEAREST_NEIGHBOR: Builtin(
        _reference, _lower, schema.ResizeNearestNeighborOptionsT, "alignCorners halfPixelCenters"
    ),
    Op.GATHER: Builtin(_reference, _lower, schema.GatherOptionsT, "axis"),
    Op.MIRROR_PAD: Builtin(_reference, _lower, schema.MirrorPadOptionsT, "mode"),
}
RECORDS = ()
