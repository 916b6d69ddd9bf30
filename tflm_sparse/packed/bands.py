"""A layer as a record, whose calls compute bands of rows: custom_ops/kernels/tfs_layer.c."""

from dataclasses import replace

from tflm_sparse.ops.layers.arithmetic import ACTIVATION_TYPES
from tflm_sparse.ops.layers.layer import Geometry, Pair
from tflm_sparse.ops.record import Access, Shape
from tflm_sparse.packed.header import Header

_LONGEST_SIDE = 0xFFFF


def _axis(g: Geometry) -> int | None:
    """The axis of the image along which rows lie, or None if they are whole pixels or images."""
    if g.is_pointwise or g.batches > 1:
        return None
    return 1 if g.input[0] == g.output[0] == g.kernel[0] == 1 else 0


def layer_shape(header: Header) -> Shape:
    """The layer's rows and the lines that they touch.

    Rows are the pixels of a pointwise layer, else the images if there are several, else the
    columns of an image that is one line high, and else its lines.
    """
    g, element = header.geometry, ACTIVATION_TYPES[header.precision].itemsize
    input_bytes = g.batches * g.input[0] * g.input[1] * g.channels * element
    axis = _axis(g)
    if axis is None:
        rows = g.pixels if g.is_pointwise else g.batches
        source = Access(rows, input_bytes // rows, alignment=element)
    else:
        rows, lines = g.output[axis], g.input[axis]
        window = g.stride[axis], g.reach(axis), g.padding[axis]
        source = Access(lines, input_bytes // lines, *window, alignment=element)
    output = Access(rows, g.pixels // rows * header.rows * element, alignment=element)
    return Shape(rows, (source,), output)


def band_header(header: Header, first: int, count: int) -> Header:
    """The layer that the kernels run for `count` rows from `first` on.

    It is for pricing, and not for storing: a band that reads only padding has an empty input.
    """
    return replace(header, geometry=_band(header.geometry, first, count))


def _band(g: Geometry, first: int, count: int) -> Geometry:
    if g.is_pointwise:
        batches, width = (1, count) if count <= _LONGEST_SIDE else (count, 1)
        return replace(g, batches=batches, input=(1, width), output=(1, width))
    axis = _axis(g)
    if axis is None:
        return replace(g, batches=count)

    def along(pair: Pair, value: int) -> Pair:
        return (pair[0], value) if axis else (value, pair[1])

    start = first * g.stride[axis] - g.padding[axis]
    end = min(start + (count - 1) * g.stride[axis] + g.reach(axis), g.input[axis])
    return replace(
        g,
        input=along(g.input, max(end - max(start, 0), 0)),
        output=along(g.output, count),
        padding=along(g.padding, max(-start, 0)),
    )
