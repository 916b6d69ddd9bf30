"""Operators whose outputs are their input's elements at even steps, stated as NumPy views."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tflm_sparse.model import Op, Operator, schema
from tflm_sparse.ops.builtin import Inputs, axis_of, need, numbers, option
from tflm_sparse.ops.fixed import Array


@dataclass(frozen=True)
class Viewer:
    views: Callable[[Operator, Array, Inputs], list[Array]]
    """For each output, a view of the array that lists its elements in order, in any shape."""
    options: Any = None
    fields: str = ""
    source: int = 0
    """Which input is viewed."""


def _same(operator: Operator, array: Array, inputs: Inputs) -> list[Array]:
    return [array]


def _axes(inputs: Inputs, array: Array) -> list[int]:
    axes = [axis_of(number, array.ndim) for number in numbers(inputs, 1)]
    need(len(set(axes)) == len(axes), "an axis is named twice")
    return axes


def _transpose(operator: Operator, array: Array, inputs: Inputs) -> list[Array]:
    axes = _axes(inputs, array)
    need(len(axes) == array.ndim, "an axis is left out")
    return [array.transpose(axes)]


def _reverse(operator: Operator, array: Array, inputs: Inputs) -> list[Array]:
    need(array.ndim, "no such axis")
    return [np.flip(array, tuple(_axes(inputs, array)))]


def _slice(operator: Operator, array: Array, inputs: Inputs) -> list[Array]:
    starts, sizes = numbers(inputs, 1), numbers(inputs, 2)
    need(len(starts) == len(sizes) == array.ndim and min(starts, default=-1) >= 0, "bad bounds")
    cuts = (slice(at, None if n < 0 else at + n) for at, n in zip(starts, sizes, strict=True))
    return [array[tuple(cuts)]]


def _strided_slice(operator: Operator, array: Array, inputs: Inputs) -> list[Array]:
    unusual = any(option(operator, name) for name in ("ellipsisMask", "newAxisMask", "offset"))
    need(not unusual, "an option that TFLM ignores")
    starts, ends, steps = (numbers(inputs, position) for position in (1, 2, 3))
    need(0 < len(starts) == len(ends) == len(steps) == array.ndim and all(steps), "bad bounds")
    cuts = []
    for axis, (start, end, step) in enumerate(zip(starts, ends, steps, strict=True)):
        begins, stops, shrinks = (
            option(operator, name) >> axis & 1 for name in _STRIDED_FIELDS.split()
        )
        cut = slice(None if begins else start, None if stops else end, step)
        if shrinks:
            need(step > 0, "bad bounds")
            first = cut.indices(array.shape[axis])[0]
            cut = slice(first, first + 1)
        cuts.append(cut)
    return [array[tuple(cuts)]]


def _split(operator: Operator, array: Array, inputs: Inputs) -> list[Array]:
    """The parts of a split, whose sizes come from the outputs, as in TFLM."""
    named = numbers(inputs, 0 if operator.code == Op.SPLIT else 2)
    need(len(named) == 1, "not one axis")
    need(all(len(output.shape) == array.ndim for output in operator.outputs), "ranks differ")
    axis = axis_of(named[0], array.ndim)
    return np.split(array, np.cumsum([out.shape[axis] for out in operator.outputs[:-1]]), axis)


def _unpack(operator: Operator, array: Array, inputs: Inputs) -> list[Array]:
    axis = axis_of(option(operator, "axis"), array.ndim)
    need(array.shape[axis] == len(operator.outputs), "wrong number of outputs")
    return np.split(array, len(operator.outputs), axis)


def _blocks(operator: Operator, array: Array, inputs: Inputs) -> list[Array]:
    block = option(operator, "blockSize")
    need(array.ndim == 4 and block > 0, "not an image, or no block")
    batches, height, width, channels = array.shape
    if operator.code == Op.SPACE_TO_DEPTH:
        need(height % block == width % block == 0, "blocks do not fit")
        shape = batches, height // block, block, width // block, block, channels
    else:
        need(channels % block**2 == 0, "blocks do not fit")
        shape = batches, height, width, block, block, channels // block**2
    return [array.reshape(shape).swapaxes(2, 3)]


def spread(array: Array, shape: tuple[int, ...]) -> Array:
    """The array broadcast to a shape."""
    sizes = zip(array.shape[::-1], shape[::-1], strict=False)
    need(array.ndim <= len(shape) and all(a in (1, b) for a, b in sizes), "shapes do not fit")
    return np.broadcast_to(array, shape)


def _broadcast(operator: Operator, array: Array, inputs: Inputs) -> list[Array]:
    return [spread(array, operator.outputs[0].shape)]


_STRIDED_FIELDS = "beginMask endMask shrinkAxisMask"
VIEWERS = {
    Op.RESHAPE: Viewer(_same),
    Op.EXPAND_DIMS: Viewer(_same),
    Op.SQUEEZE: Viewer(_same, schema.SqueezeOptionsT, "squeezeDims"),
    Op.TRANSPOSE: Viewer(_transpose),
    Op.REVERSE_V2: Viewer(_reverse),
    Op.SLICE: Viewer(_slice),
    Op.STRIDED_SLICE: Viewer(_strided_slice, schema.StridedSliceOptionsT, _STRIDED_FIELDS),
    Op.SPLIT: Viewer(_split, schema.SplitOptionsT, "numSplits", source=1),
    Op.SPLIT_V: Viewer(_split, schema.SplitVOptionsT, "numSplits"),
    Op.UNPACK: Viewer(_unpack, schema.UnpackOptionsT, "num axis"),
    Op.SPACE_TO_DEPTH: Viewer(_blocks, schema.SpaceToDepthOptionsT, "blockSize"),
    Op.DEPTH_TO_SPACE: Viewer(_blocks, schema.DepthToSpaceOptionsT, "blockSize"),
    Op.BROADCAST_TO: Viewer(_broadcast),
}
