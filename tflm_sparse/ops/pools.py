"""AVERAGE_POOL_2D and MAX_POOL_2D."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.model import Op, Operator, Padding, schema
from tflm_sparse.ops import reductions
from tflm_sparse.ops.builtin import (
    FLOAT32,
    INT8,
    INT16,
    Builtin,
    Inputs,
    affine,
    ends,
    need,
    operand,
    option,
    output_range,
)
from tflm_sparse.ops.fixed import Array
from tflm_sparse.ops.layers.layer import Geometry
from tflm_sparse.ops.record import Access, Compute, Lowered, Shape
from tflm_sparse.ops.stored import (
    Stored,
    range_words,
    variant_of,
)


def _geometry(operator: Operator) -> Geometry:
    source, output = ends(operator, INT8, INT16, FLOAT32)
    kernel = option(operator, "filterHeight"), option(operator, "filterWidth")
    stride = option(operator, "strideH"), option(operator, "strideW")
    padding = option(operator, "padding")
    need(len(source.shape) == 4 and min(*kernel, *stride) > 0, "not an image, or no window")
    need(padding in (Padding.SAME, Padding.VALID), "unknown padding")
    geometry = Geometry.over(source.shape, kernel, stride, (1, 1), padding == Padding.SAME, 1)
    need(output.shape[1:3] == geometry.output, "output size does not follow from the padding")
    if source.type != FLOAT32:
        (scale, zero_point), (output_scale, output_zero_point) = affine(source), affine(output)
        same = abs(scale - output_scale) <= 1e-6 and zero_point == output_zero_point
        need(same, "input and output are quantised differently")
        taps = min(kernel[0], source.shape[1]) * min(kernel[1], source.shape[2])
        need(taps << 8 * source.dtype.itemsize < 1 << 31, "sums might overflow")
    return geometry


def _taps(geometry: Geometry, axis: int) -> list[tuple[slice, slice]]:
    """For each tap along an axis that meets the image, the outputs and the inputs that it joins."""
    size, stride, taps = geometry.input[axis], geometry.stride[axis], []
    for shift in range(-geometry.padding[axis], geometry.kernel[axis] - geometry.padding[axis]):
        first = max(-(shift // stride), 0)
        end = min((size - 1 - shift) // stride + 1, geometry.output[axis])
        if first < end:
            reads = slice(first * stride + shift, (end - 1) * stride + shift + 1, stride)
            taps.append((slice(first, end), reads))
    return taps


def _reference(operator: Operator, inputs: Inputs) -> Array:
    geometry, output, image = _geometry(operator), operator.outputs[0], inputs[0]
    averages, is_float = operator.code == Op.AVERAGE_POOL_2D, output.type == FLOAT32
    low, high = output_range(operator)
    shape = (len(image), *geometry.output, image.shape[3])
    total = np.full(shape, 0 if averages else low, np.float32 if is_float else np.int64)
    count, columns = np.zeros((*geometry.output, 1), total.dtype), _taps(geometry, 1)
    for ys, rows in _taps(geometry, 0):
        for xs, reads in columns:
            combine = np.add if averages else np.fmax
            total[:, ys, xs] = combine(total[:, ys, xs], image[:, rows, reads])
            count[ys, xs] += 1
    if averages and is_float:
        total /= count
    elif averages:
        total = np.sign(total) * ((np.abs(total) + count // 2) // count)
    return np.asarray(np.clip(total, low, high), output.dtype)


class _Axis(NamedTuple):
    input: int = 1
    output: int = 1
    kernel: int = 1
    stride: int = 1
    pad: int = 0

    def access(self, size: int, alignment: int) -> Access:
        return Access(self.input, size, self.stride, self.kernel, self.pad, alignment=alignment)


@dataclass(frozen=True)
class Pool(Stored):
    """A pool. Its rows are images if there are several, else lines, or the pixels of one line."""

    KIND, NAME = 9, "POOL"
    VARIANTS = tuple(
        f"{function}_{kind}"
        for kind in ("INT8", "INT16", "FLOAT32")
        for function in ("MAX", "AVERAGE")
    )

    batches: int
    channels: int
    low: int
    high: int
    terms: tuple[int, ...]
    """The vertical axis, and the horizontal one."""

    @property
    def _axes(self) -> tuple[_Axis, _Axis]:
        return _Axis._make(self.terms[:5]), _Axis._make(self.terms[5:])

    @property
    def shape(self) -> Shape:
        (y, x), size, channels = self._axes, self.element_bytes, self.channels
        if self.batches > 1:
            rows, source = self.batches, self.lines(self.batches, y.input * x.input * channels)
        elif y.input > 1:
            rows, source = y.output, y.access(x.input * channels * size, size)
        else:
            rows, source = x.output, x.access(channels * size, size)
        pixels = self.batches * y.output * x.output
        return Shape(rows, (source,), self.lines(rows, pixels // rows * channels))

    @property
    def _clamps(self) -> bool:
        return self.element_bytes == 1 and (self.low, self.high) != (-128, 127)

    @property
    def features(self) -> frozenset[str]:
        extras = {"CLAMP": self._clamps, "GREATEST": self.variant == "MAX_INT8"}
        return super().features | {name for name, used in extras.items() if used}

    def counts(self, rows: int) -> Mapping[str, float]:
        (y, x), channels = self._axes, self.channels
        share = rows / self.shape.rows * self.batches
        heights, widths = (
            np.minimum(starts + axis.kernel, axis.input) - np.maximum(starts, 0)
            for axis in (y, x)
            for starts in [np.arange(axis.output) * axis.stride - axis.pad]
        )
        lines, pixels = max(share * y.output, 1), share * y.output * x.output
        taps = share * int(heights.sum()) * int(widths.sum())
        counts = {"line": lines, "edge": share * y.output * int((widths < x.kernel).sum())}
        size = "small " if self.element_bytes == 1 and max(y.kernel, x.kernel) <= 2 else ""
        window = {
            "strip": counts["line"] + counts["edge"],
            "pixel": pixels,
            "window line": share * int(heights.sum()) * x.output,
            "tap": taps,
        }
        across = {
            "channel": channels,
            "odd channel": channels % 4,
            "vector": ceil_div(channels, 8 if self.variant == "AVERAGE_INT8" else 16),
        }
        counts |= {f"{size}{a} {b}": window[a] * across[b] for a in window for b in across}
        return counts | {f"{size}pixel": pixels}

    def work(self, rows: int) -> Mapping[str, float]:
        return {
            **super().work(rows),
            "CLAMP element": rows * self.shape.output.bytes * self._clamps,
        }


def _lower(operator: Operator) -> Lowered:
    g, source, output = _geometry(operator), operand(operator), operator.outputs[0]
    function = "MAX" if operator.code == Op.MAX_POOL_2D else "AVERAGE"
    y, x = map(_Axis, g.input, g.output, g.kernel, g.stride, g.padding)
    if all(axis.output == 1 and axis.kernel - axis.pad >= axis.input for axis in (y, x)):
        sizes = g.batches, y.input * x.input, g.channels
        return [reductions.lowered(operator, function, sizes, source)]
    need(max(*y, *x) < 1 << 16, "too large an image")
    if x.input == 1:
        y, x = _Axis(), y
    limits = range_words(output, output_range(operator))
    record = Pool(variant_of(function, output), g.batches, g.channels, *limits, (*y, *x))
    return [Compute(record, [source], output)]


_FIELDS = "padding strideH strideW filterHeight filterWidth fusedActivationFunction"
BUILTINS = dict.fromkeys(
    (Op.AVERAGE_POOL_2D, Op.MAX_POOL_2D),
    Builtin(_reference, _lower, schema.Pool2DOptionsT, _FIELDS),
)
RECORDS = (Pool,)
