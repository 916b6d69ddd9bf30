"""A Conv, depthwise or FullyConnected layer as a matrix, a geometry and a quantisation."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from numpy.typing import NDArray

from tflm_sparse.base.rounding import ceil_div


class Kind(IntEnum):
    """The builtin operator. Converted models store these numbers, and those of Precision."""

    FULLY_CONNECTED = 0
    CONV_2D = 1
    DEPTHWISE_CONV_2D = 2


class Precision(IntEnum):
    INT8 = 0
    INT16X8 = 1
    FLOAT32 = 2


Pair = tuple[int, int]


def window(
    size: int, kernel: int, stride: int, dilation: int, same_padding: bool
) -> tuple[int, int]:
    """Along one axis, the output's size and the padding before the input."""
    reach = (kernel - 1) * dilation + 1
    output = (size + stride - (1 if same_padding else reach)) // stride
    return output, max((output - 1) * stride + reach - size, 0) // 2


@dataclass(frozen=True)
class Geometry:
    """How a layer walks its NHWC input. Pairs are (y, x).

    A FullyConnected layer is a 1x1 convolution of `batches` one-pixel images, and a depthwise
    layer is a convolution with one group for each input channel.
    """

    batches: int
    channels: int
    """The input's channels, over all groups."""
    input: Pair = (1, 1)
    output: Pair = (1, 1)
    kernel: Pair = (1, 1)
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    padding: Pair = (0, 0)
    """Pixels of padding above and to the left."""
    same_padding: bool = False
    groups: int = 1

    @staticmethod
    def over(
        shape: tuple[int, ...], kernel: Pair, stride: Pair, dilation: Pair, same: bool, groups: int
    ) -> "Geometry":
        """The geometry of a window over an NHWC input, with TFLM's output size and padding."""
        batches, height, width, channels = shape
        out_y, top = window(height, kernel[0], stride[0], dilation[0], same)
        out_x, left = window(width, kernel[1], stride[1], dilation[1], same)
        sizes, padding = ((height, width), (out_y, out_x)), (top, left)
        return Geometry(batches, channels, *sizes, kernel, stride, dilation, padding, same, groups)

    @property
    def pixels(self) -> int:
        """The number of output pixels, over all batches."""
        return self.batches * self.output[0] * self.output[1]

    @property
    def is_pointwise(self) -> bool:
        """Whether each output pixel reads the input pixel in its own place, and no other."""
        is_unpadded = self.padding == (0, 0) and self.input == self.output
        return self.kernel == self.stride == (1, 1) and is_unpadded

    def reach(self, axis: int) -> int:
        """Along one axis, the inputs from a window's first tap to its last."""
        return (self.kernel[axis] - 1) * self.dilation[axis] + 1

    def inside(self, axis: int) -> int:
        """Along one axis, the taps that fall on the image, summed over the output's positions."""
        size, stride, inside = self.input[axis], self.stride[axis], 0
        for tap in range(self.kernel[axis]):
            start = tap * self.dilation[axis] - self.padding[axis]
            first, end = ceil_div(-start, stride), ceil_div(size - start, stride)
            inside += max(0, min(end, self.output[axis]) - max(first, 0))
        return inside

    def edge_count(self, axis: int) -> int:
        """Along one axis, how many windows have a tap in the padding."""
        room = self.input[axis] - self.reach(axis) + 1
        first, end = (ceil_div(self.padding[axis] + at, self.stride[axis]) for at in (0, room))
        return self.output[axis] - max(0, min(end, self.output[axis]) - first)

    @property
    def taps_inside(self) -> int:
        """The taps, over all output pixels, that fall on the image and not on its padding."""
        return self.batches * self.inside(0) * self.inside(1)


@dataclass(frozen=True, eq=False)
class Quantization:
    """The float32 scales as the file holds them. Weights are symmetric."""

    input_scale: float
    input_zero_point: int
    output_scale: float
    output_zero_point: int
    weight_scales: NDArray[Any]
    """The weights' scales: one for the tensor, or one for each row."""
    int64_sums: bool = False
    """Whether TFLM takes its 64-bit int16x8 path, which rounds the multiplier to 16 bits."""


@dataclass(frozen=True, eq=False)
class Layer:
    kind: Kind
    precision: Precision
    weights: NDArray[Any]
    """The matrix of output channels by columns, int8 or float32.

    Column `(ky * kernel_width + kx) * (channels // groups) + c` reads channel `c` of the row's
    group at tap `(ky, kx)`.
    """
    bias: NDArray[Any]
    """Each row's bias, int64 or float32; zeros where the operator has none."""
    geometry: Geometry
    activation: int
    """The fused activation that TFLM applies, as the schema's ActivationFunctionType."""
    quantization: Quantization | None
    """The scales and zero points, or None for float32."""

    @property
    def rows(self) -> int:
        return int(self.weights.shape[0])

    @property
    def columns(self) -> int:
        return int(self.weights.shape[1])

    @property
    def zeros(self) -> float:
        """The share of weights that are zero."""
        return float((self.weights == 0).mean())

    @property
    def macs(self) -> int:
        """The number of multiply-accumulates in the dense layer."""
        return self.geometry.pixels * self.weights.size
