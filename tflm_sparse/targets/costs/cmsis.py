"""Which CMSIS-NN kernel stock TFLM calls for a layer, and what memory that kernel asks for.

This follows CMSIS-NN's wrappers and buffer-size queries as built by GCC or clang. It reads only
shapes and types, so it also serves layers that cannot be converted.
"""

from dataclasses import dataclass, replace
from enum import Enum

from tflm_sparse.base.rounding import ceil_div, round_up
from tflm_sparse.model import Op, Operator, Padding, Tensor, TensorType
from tflm_sparse.ops.layers import Geometry
from tflm_sparse.targets.cores import Isa

HELIUM_CHANNEL_BLOCK = 124
"""How many channels the Helium depthwise kernel copies at a time."""


class Kernel(Enum):
    FULLY_CONNECTED = "arm_fully_connected_s8"
    FULLY_CONNECTED_BY_ROW = "arm_fully_connected_per_channel_s8"
    POINTWISE = "arm_convolve_1x1_s8"
    ONE_ROW = "arm_convolve_1_x_n_s8"
    CONV = "arm_convolve_s8"
    DEPTHWISE_3X3 = "arm_depthwise_conv_3x3_s8"
    DEPTHWISE_FAST = "arm_depthwise_conv_s8_opt"
    DEPTHWISE_BY_4 = "depthwise_conv_s8_mult_4"
    DEPTHWISE = "arm_depthwise_conv_s8"
    FULLY_CONNECTED_16 = "arm_fully_connected_s16"
    CONV_16 = "arm_convolve_s16"
    DEPTHWISE_16 = "arm_depthwise_conv_s16"
    # TFLM's own loops, where CMSIS-NN has no kernel.
    REFERENCE_FULLY_CONNECTED = "reference_fully_connected"
    REFERENCE_CONV = "reference_conv"
    REFERENCE_DEPTHWISE = "reference_depthwise_conv"


@dataclass(frozen=True)
class Call:
    kernel: Kernel
    geometry: Geometry
    rows: int
    scratch_bytes: int = 0
    persistent_bytes: int = 0
    """Row sums that Helium's FullyConnected keeps for the interpreter's lifetime."""


def dispatch(operator: Operator, isa: Isa) -> Call | None:
    """The call that a Conv, depthwise or FullyConnected operator makes; None for any other."""
    source, weights = operator.input(0), operator.input(1)
    if not (source and weights and operator.outputs and weights.shape):
        return None
    output = operator.outputs[0]
    if not (source.size and weights.size and output.size and output.shape):
        return None
    if operator.code == Op.FULLY_CONNECTED:
        return _fully_connected(source, weights, output, isa)
    if operator.code not in (Op.CONV_2D, Op.DEPTHWISE_CONV_2D):
        return None
    geometry = _geometry(operator, source, weights, output)
    if geometry is None:
        return None
    choose = _conv if operator.code == Op.CONV_2D else _depthwise
    return choose(source.type, geometry, output.shape[3], isa)


def former_scratch_bytes(operator: Operator, isa: Isa) -> int:
    """The scratch that Arduino's CMSIS-NN, of early 2023, asks for where today's needs none."""
    if not (call := dispatch(operator, isa)):
        return 0
    if call.kernel is Kernel.DEPTHWISE_3X3 and isa == "dsp":
        return 2 * 3 * 3 * call.rows
    is_strided = call.kernel is Kernel.POINTWISE and call.geometry.stride != (1, 1)
    return im2col_bytes(call.geometry.channels, isa) if is_strided else 0


def _geometry(
    operator: Operator, source: Tensor, weights: Tensor, output: Tensor
) -> Geometry | None:
    if any(len(tensor.shape) != 4 for tensor in (source, weights, output)):
        return None

    def option(name: str) -> int:
        return max(getattr(operator.options, name, 1), 1)

    kernel, channels = (weights.shape[1], weights.shape[2]), source.shape[3]
    stride = option("strideH"), option("strideW")
    dilation = option("dilationHFactor"), option("dilationWFactor")
    same = getattr(operator.options, "padding", None) == Padding.SAME
    groups = max(channels // weights.shape[3], 1) if operator.code == Op.CONV_2D else channels
    geometry = Geometry.over(source.shape, kernel, stride, dilation, same, groups)
    return replace(geometry, output=(output.shape[1], output.shape[2]))


def _fully_connected(source: Tensor, weights: Tensor, output: Tensor, isa: Isa) -> Call:
    rows, columns = output.shape[-1], weights.shape[-1]
    geometry = Geometry(output.size // rows, columns)
    if source.type == TensorType.INT16:
        return Call(Kernel.FULLY_CONNECTED_16, geometry, rows)
    if source.type != TensorType.INT8:
        return Call(Kernel.REFERENCE_FULLY_CONNECTED, geometry, rows)
    by_row = weights.quantization is not None and weights.quantization.scale.size > 1
    if len(output.shape) > 2 and columns % 4 == 0:
        # Run as a 1x1 conv, which needs a multiplier and a shift for each row.
        return Call(Kernel.POINTWISE, geometry, rows, 0 if by_row else 8 * rows)
    kernel = Kernel.FULLY_CONNECTED_BY_ROW if by_row else Kernel.FULLY_CONNECTED
    return Call(kernel, geometry, rows, 0, 4 * rows if isa == "helium" else 0)


def im2col_bytes(columns: int, isa: Isa) -> int:
    """The bytes of the int8 conv's patches: four of int8 on Helium, or two of int16."""
    return 4 * round_up(columns, 16 if isa == "helium" else 4)


def _conv(activations: int, g: Geometry, rows: int, isa: Isa) -> Call:
    columns = g.kernel[0] * g.kernel[1] * g.channels
    if activations == TensorType.INT16:
        scratch = 8 * round_up(columns, 8) if isa == "helium" else 4 * columns
        return Call(Kernel.CONV_16, g, rows, scratch)
    if activations != TensorType.INT8:
        return Call(Kernel.REFERENCE_CONV, g, rows)
    if g.groups == 1 and g.kernel == g.dilation == (1, 1):
        return Call(Kernel.POINTWISE, g, rows)
    one_row = g.input[0] == g.kernel[0] == g.dilation[1] == g.groups == 1
    if isa == "helium" and one_row and g.stride[1] * g.channels % 4 == 0:
        return _one_row(g, rows) or Call(Kernel.CONV, g, rows, im2col_bytes(columns, isa))
    return Call(Kernel.CONV, g, rows, im2col_bytes(columns, isa))


def _one_row(g: Geometry, rows: int) -> Call | None:
    """The call of Helium's conv along one row, which copies its padded ends; None if they meet."""
    left, stride, taps = g.padding[1], g.stride[1], g.kernel[1]
    uneven = ((g.output[1] - 1) * stride + taps - g.input[1]) % 2
    left_pixels, right_pixels = (ceil_div(padding, stride) for padding in (left, left + uneven))
    if left_pixels + right_pixels > g.output[1]:
        return None
    pixels = taps + max(left, (right_pixels if uneven else left) - 1)
    return Call(Kernel.ONE_ROW, g, rows, pixels * g.channels)


def _depthwise(activations: int, g: Geometry, rows: int, isa: Isa) -> Call:
    taps = g.kernel[0] * g.kernel[1]
    plain = g.dilation == (1, 1)
    if activations == TensorType.INT16:
        return Call(Kernel.DEPTHWISE_16, g, rows)  # TFLM never calls CMSIS-NN's faster one.
    if activations != TensorType.INT8:
        return Call(Kernel.REFERENCE_DEPTHWISE, g, rows)
    if isa == "helium" and g.channels == 1 and rows > 1:
        # The weights are transposed into scratch, and an ordinary conv runs.
        conv = _conv(activations, g, rows, isa)
        return Call(conv.kernel, g, rows, conv.scratch_bytes + taps * rows)
    plain = plain and g.batches == 1
    if plain and rows == g.channels:
        if isa == "helium":
            return Call(Kernel.DEPTHWISE_FAST, g, rows, 4 * HELIUM_CHANNEL_BLOCK * taps)
        if g.kernel == (3, 3):
            return Call(Kernel.DEPTHWISE_3X3, g, rows)
        if isa == "dsp":
            return Call(Kernel.DEPTHWISE_FAST, g, rows, 2 * taps * rows)
    by_four = plain and rows % (4 * g.channels) == 0
    return Call(Kernel.DEPTHWISE_BY_4 if by_four else Kernel.DEPTHWISE, g, rows)
