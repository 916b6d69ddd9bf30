"""Strided copies: reshapes, slices, splits, transposes and padding. They suit any type."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.model import Op, Operator, Tensor, TensorType
from tflm_sparse.model.tflite import DTYPES
from tflm_sparse.ops.builtin import (
    FLOAT32,
    INT8,
    INT16,
    Builtin,
    Inputs,
    affine,
    constants,
    ends,
    known,
    need,
    numbers,
    operand,
)
from tflm_sparse.ops.fixed import Array
from tflm_sparse.ops.record import Access, Compute, Declined, Lowered, Shape, View
from tflm_sparse.ops.stored import (
    Stored,
)
from tflm_sparse.ops.views import VIEWERS


def _viewed(operator: Operator, inputs: Inputs) -> list[Array]:
    viewer = VIEWERS[operator.code]
    views = viewer.views(operator, known(inputs, viewer.source), inputs)
    need([view.size for view in views] == [t.size for t in operator.outputs], "shapes do not fit")
    return views


def _padding(operator: Operator, inputs: Inputs) -> tuple[list[tuple[int, int]], Array]:
    """What goes before and after each axis, and the value that it has."""
    sizes, output = numbers(inputs, 1), operator.outputs[0]
    need(0 < len(sizes) == 2 * len(output.shape) and min(sizes) >= 0, "bad padding")
    need(known(inputs, 1).dtype == np.int32, "padding that TFLM misreads")
    if operator.input(2):
        fill = known(inputs, 2)
        need(fill.size == 1, "bad padding")
    else:
        fill = np.array(affine(output)[1] if output.type == INT8 and output.quantization else 0)
    return list(zip(sizes[::2], sizes[1::2], strict=True)), fill.reshape(())


def _padded(operator: Operator, inputs: Inputs) -> Array:
    sizes, fill = _padding(operator, inputs)
    return np.pad(inputs[0], sizes, constant_values=fill)


@dataclass(frozen=True)
class Move(Stored):
    """A plain copy, whose input and output may overlap in any way. A row is one byte."""

    KIND, NAME, VARIANTS = 5, "MOVE", ("BYTES",)

    count: int
    terms: tuple[int, ...] = ()

    @property
    def shape(self) -> Shape:
        access = Access(self.count, 1)
        return Shape(self.count, (access,), access, in_place=True)

    @property
    def features(self) -> frozenset[str]:
        return frozenset({"MOVE", "RUNS"})

    def counts(self, rows: int) -> Mapping[str, float]:
        return {}

    def work(self, rows: int) -> Mapping[str, float]:
        return {**super().work(rows), **runs_work(1, 1, rows)}


def contiguous(size: int) -> Move:
    return Move("BYTES", size)


def runs_work(calls: float, count: int, size: int) -> dict[str, float]:
    """The work of calls of tfs_copy_runs(), each for `count` runs of `size` bytes."""
    blocks, words, rest = size // 16, size % 16 // 4, size % 4
    columns = {"word": words, "half": rest // 2, "byte": rest % 2}
    work = {"call": 1, "block": blocks * count, "long run": count * (blocks > 0)}
    work |= {name: number * count for name, number in columns.items()}
    pieces = sum(columns.values())
    work |= {"column": pieces, "odd run": pieces * (count % 4)}
    work |= {"unaligned byte": size * count * (rest > 0)}
    if size > 8:  # cores with vectors copy these whole
        work |= {"vector": count * ceil_div(size, 16), "vector run": count}
    else:
        work |= {"short column": pieces, "short piece": pieces * count}
    return {f"RUNS {name}": calls * number for name, number in work.items()}


class _Axis(NamedTuple):
    """One axis of a copy, with its steps in bytes."""

    length: int
    from_step: int
    to_step: int


MOST_AXES = 6


@dataclass(frozen=True)
class Strided(Stored):
    """Copies runs of bytes along some axes. A row is a place on the first, or in its padding."""

    KIND, NAME, VARIANTS = 6, "STRIDED", ("COPY", "PAD")

    rows: int
    row_bytes: int
    input_lines: int
    line_bytes: int
    stride: int
    reach: int
    pad: int
    repeat: int
    from_offset: int
    to_offset: int
    """Where a row's writing starts. This offset and the input's are both within a row."""
    run_bytes: int
    fill: int
    """Four bytes of padding."""
    inner: int
    """The axis of the innermost loop."""
    axis_count: int
    terms: tuple[int, ...]
    """The axes, outermost first."""

    @property
    def shape(self) -> Shape:
        rule = self.stride, self.reach, self.pad, self.repeat
        source = Access(self.input_lines, self.line_bytes, *rule)
        return Shape(self.rows, (source,), Access(self.rows, self.row_bytes))

    @property
    def features(self) -> frozenset[str]:
        return frozenset({"STRIDED", "RUNS", *["STRIDED_PAD"] * (self.variant == "PAD")})

    def counts(self, rows: int) -> Mapping[str, float]:
        return {"byte": rows * self.row_bytes} if self.variant == "PAD" else {}

    def work(self, rows: int) -> Mapping[str, float]:
        blocks = rows if self.repeat > 1 else 1
        lengths = [min(rows // blocks, self.terms[0]), *self.terms[3::3]]
        count, size = lengths.pop(self.inner), self.run_bytes
        if self.terms[3 * self.inner + 1 : 3 * self.inner + 3] == (size, size):
            count, size = 1, count * size
        calls = blocks * math.prod(lengths)
        work = {"STRIDED axis": blocks * self.axis_count, "STRIDED turn": calls}
        work |= {"STRIDED block": blocks, "STRIDED turned axis": calls * self.axis_count}
        return {**super().work(rows), **work, **runs_work(calls, count, size)}


def _blank(tensor: Tensor) -> Array:
    """An array that is laid out like the tensor. Nothing reads its values."""
    need(tensor.type in DTYPES, f"{tensor.type_name} input")
    return np.empty(tensor.shape, tensor.dtype)


def _offset(view: Array, whole: Array) -> int:
    return int(view.ctypes.data - whole.ctypes.data)


def _merged_axes(read: Array, written: Array) -> list[_Axis]:
    """The fewest axes that walk both views."""
    axes: list[_Axis] = []
    for axis in map(_Axis, read.shape, read.strides, written.strides):
        spans = axis.length * axis.from_step, axis.length * axis.to_step
        if axes and axes[-1][1:] == spans:
            axes[-1] = axis._replace(length=axis.length * axes[-1].length)
        elif axis.length > 1:
            axes.append(axis)
    return axes or [_Axis(1, read.itemsize, read.itemsize)]


def _copy(whole: Array, read: Array, output: Array, written: Array, fill: Array | None) -> Strided:
    """The record that copies `read`, a view of `whole`, to `written`, a view of `output`."""
    axes, run, repeat = _merged_axes(read, written), read.itemsize, 1
    if len(axes) > 1 and axes[-1][1:] == (run, run):
        run *= axes.pop().length
    if axes[0].from_step < 0:  # rows may not go backwards
        axes.insert(0, _Axis(1, whole.nbytes, output.nbytes))
    elif len(axes) > 1 and axes[1].from_step == 0:
        repeat, _, step = axes.pop(1)
        axes[0] = axes[0]._replace(to_step=step)
    need(len(axes) <= MOST_AXES, "too many axes")
    start, row = _offset(read, whole), axes[0]
    line = math.gcd(row.from_step, whole.nbytes)
    end = start + run + sum((axis.length - 1) * max(axis.from_step, 0) for axis in axes[1:])
    pad, offset = divmod(_offset(written, output), row.to_step)
    word = 0 if fill is None else int(np.resize(fill, 4).view("<i4")[0])
    choices = range(int(repeat > 1 and len(axes) > 1), len(axes))
    inner = max(choices, key=lambda i: (min(axes[i].length, 16), i))
    return Strided(
        "COPY" if fill is None else "PAD",
        *(output.nbytes // row.to_step, row.to_step),
        *(whole.nbytes // line, line, row.from_step // line, ceil_div(end, line), pad, repeat),
        *(start, offset, run, word, inner, len(axes)),
        terms=tuple(number for axis in axes for number in axis),
    )


def _from_view(source: Tensor, output: Tensor, whole: Array, view: Array) -> Compute | View:
    need(source.type == output.type and view.size == output.size, "shapes do not fit")
    if view.flags.c_contiguous:
        return View(source, output, _offset(view, whole))
    target = np.empty(view.shape, view.dtype)
    return Compute(_copy(whole, view, target, target, None), [source], output)


def strided(source: Tensor, output: Tensor, view: Callable[[Array], Array]) -> Compute | View:
    """What makes `output` of `source`, given how NumPy views the one as the other."""
    whole = _blank(source)
    return _from_view(source, output, whole, view(whole))


def _lower_view(operator: Operator) -> Lowered:
    viewer = VIEWERS[operator.code]
    source = operand(operator, viewer.source)
    whole = _blank(source)
    views = zip(operator.outputs, viewer.views(operator, whole, constants(operator)), strict=False)
    return [_from_view(source, output, whole, view) for output, view in views]


def _lower_pad(operator: Operator) -> Lowered:
    source, output = ends(operator, INT8, INT16, TensorType.INT32, FLOAT32)
    sizes, fill = _padding(operator, constants(operator))
    if source.size == output.size:
        return [View(source, output)]
    whole, target = _blank(source), _blank(output)
    cuts = zip(sizes, output.shape, strict=True)
    inside = target[tuple(slice(before, size - after) for (before, after), size in cuts)]
    need(inside.shape == source.shape, "shapes do not fit")
    record = _copy(whole, whole, target, inside, fill.astype(output.dtype))
    return [Compute(record, [source], output)]


def spatial_padding(operator: Operator) -> tuple[tuple[int, int], tuple[int, int]] | None:
    """((top, bottom), (left, right)) of a PAD that only frames an image with its real zero."""
    if operator.code not in (Op.PAD, Op.PADV2):
        return None
    try:
        source, output = ends(operator, INT8, INT16, FLOAT32)
        sizes, fill = _padding(operator, constants(operator))
    except Declined:
        return None
    frames = len(sizes) == 4 and sizes[0] == sizes[3] == (0, 0)
    same = source.affine == output.affine and fill == source.affine[1]
    return (sizes[1], sizes[2]) if frames and same else None


BUILTINS = {
    **{code: Builtin(_viewed, _lower_view, v.options, v.fields) for code, v in VIEWERS.items()},
    **dict.fromkeys((Op.PAD, Op.PADV2), Builtin(_padded, _lower_pad)),
}
RESHAPES = frozenset({Op.RESHAPE, Op.EXPAND_DIMS, Op.SQUEEZE})
RECORDS = (Move, Strided)
