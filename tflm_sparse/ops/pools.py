"""AVERAGE_POOL_2D and MAX_POOL_2D."""

import numpy as np

from tflm_sparse.model import Op, Operator, Padding, schema
from tflm_sparse.ops.builtin import (
    FLOAT32,
    INT8,
    INT16,
    Builtin,
    Inputs,
    affine,
    ends,
    need,
    no_record,
    option,
    output_range,
)
from tflm_sparse.ops.fixed import Array
from tflm_sparse.ops.layers.layer import Geometry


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


_FIELDS = "padding strideH strideW filterHeight filterWidth fusedActivationFunction"
BUILTINS = dict.fromkeys(
    (Op.AVERAGE_POOL_2D, Op.MAX_POOL_2D),
    Builtin(_reference, no_record, schema.Pool2DOptionsT, _FIELDS),
)
