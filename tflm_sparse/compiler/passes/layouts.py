"""What a run of transposes and reshapes does to a tensor's elements, as one strided walk."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.compiler.passes.editing import like, reshape, transpose
from tflm_sparse.model import Operator, Tensor

Layout = tuple[tuple[int, int], ...]
"""Nested loops over the elements of a source, outermost first: how many, and how far apart.

No loop has a count of 1, and no two could be one. So fewer than two loops move nothing.
"""

MOST_AXES = 4
"""The most axes of an int8 TRANSPOSE. With more, TFLM's CMSIS-NN kernel writes no output."""


def in_order(tensor: Tensor) -> Layout:
    return ((tensor.size, 1),) * (tensor.size > 1)


def transposed(layout: Layout, shape: Sequence[int], order: Sequence[int]) -> Layout | None:
    """The layout once given a shape and transposed, or None if the shape cuts across loops."""
    loops, axes = list(layout[::-1]), []
    for size in shape:
        axis = []
        while size > 1:
            count, step = loops.pop()
            if count > size and count % size == 0:
                loops.append((count // size, step))
                count, step = size, step * count // size
            if size % count:
                return None
            axis.append((count, step))
            size //= count
        axes.append(axis)
    result: list[tuple[int, int]] = []
    for count, step in (loop for number in order for loop in axes[number]):
        joins = result and result[-1][1] == count * step
        result.append((count * result.pop()[0] if joins else count, step))
    return tuple(result)


def places(layout: Layout) -> NDArray[Any]:
    """The place in the source of each element of the result."""
    result = np.zeros(1, np.int64)
    for count, step in layout:
        result = np.add.outer(result, np.arange(count) * step).ravel()
    return result


def moves(source: Tensor, layout: Layout, target: Tensor, index: int | None) -> list[Operator]:
    """The operators that walk `source` into `target`: at most one TRANSPOSE, which gets `index`."""
    if len(layout) < 2:
        return [reshape(source, target, index)]
    before = []
    if (order := _order(source.shape, layout, target.shape)) is None:
        counts = [count for count, _ in sorted(layout, key=lambda loop: -loop[1])]
        before = [reshape(source, source := like(source, counts))]
        order = _order(source.shape, layout, target.shape)
        assert order is not None
    moved = like(source, (source.shape[axis] for axis in order))
    if moved.shape == target.shape:
        return [*before, transpose(source, order, target, index)]
    return [*before, transpose(source, order, moved, index), reshape(moved, target)]


def _order(shape: tuple[int, ...], layout: Layout, wanted: tuple[int, ...]) -> list[int] | None:
    """The order of axes that gives the layout, if any. Those of size 1 go as in `wanted`."""
    steps = np.cumprod((1, *shape[:0:-1]))[::-1].tolist()
    order = [
        axis
        for count, step in layout
        for axis, size in enumerate(shape)
        if size > 1 and step <= steps[axis] < count * step
    ]
    units = [axis for axis, size in enumerate(shape) if size == 1]
    whole = ((steps[0] * shape[0], 1),) if shape else ()
    if len(shape) > MOST_AXES or transposed(whole, shape, order) != layout:
        return None
    for place, size in enumerate(wanted):
        if size == 1 and units:
            order.insert(place, units.pop(0))
    return order + units
