"""Whether an operator's tensors fit each other. TFLM's kernels mostly trust that they do."""

import math
from collections.abc import Callable
from itertools import zip_longest

from tflm_sparse.model import support
from tflm_sparse.model.graph import Operator, Tensor
from tflm_sparse.model.tflite import Op, TensorType, schema

_Rule = Callable[[Operator, list[Tensor], Tensor], bool]

_KEEP_TYPE = support.POOLS | support.RESHAPES
_KEEP_TYPE |= support.codes(
    "ADD CONCATENATION DENSIFY MAXIMUM MEAN MINIMUM MIRROR_PAD MUL PACK PAD PADV2 REDUCE_MAX RELU "
    "RELU6 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SLICE SPLIT_V STRIDED_SLICE SUB TRANSPOSE UNPACK"
)
_MANY_OUTPUTS = support.codes("SPLIT SPLIT_V UNPACK")
_FIXED_INPUTS = support.ELEMENTWISE | support.BROADCASTING | support.POOLS | support.REDUCTIONS
_FIXED_INPUTS |= support.codes("PAD RESIZE_NEAREST_NEIGHBOR SLICE STRIDED_SLICE TRANSPOSE")
_INDICES = TensorType.INT32, TensorType.INT64


def fits(operator: Operator) -> bool:
    """Whether the kernel stays inside its tensors. Operators without a rule pass."""
    if operator.code not in _RULES:
        return True
    inputs = [tensor for tensor in operator.inputs if tensor]
    if not (inputs and operator.outputs):
        return False
    if len(operator.outputs) > 1 and operator.code not in _MANY_OUTPUTS:
        return False
    if operator.code in _FIXED_INPUTS and len(operator.inputs) != support.BUILTINS[operator.code]:
        return False
    if operator.code in _KEEP_TYPE and inputs[0].type != operator.outputs[0].type:
        return False
    return _RULES[operator.code](operator, inputs, operator.outputs[0])


def _numbers(tensor: Tensor) -> list[int] | None:
    """The values of a small integer constant."""
    if tensor.is_constant and tensor.type in _INDICES:
        return list(tensor.array.ravel()[:4096].tolist())
    return None


def _axis(axis: int, tensor: Tensor) -> int | None:
    rank = len(tensor.shape)
    return axis % rank if -rank <= axis < rank else None


def _without(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return shape[:axis] + shape[axis + 1 :]


def _positive(operator: Operator, *fields: str) -> bool:
    return all(0 < getattr(operator.options, name, 0) < 1 << 15 for name in fields)


def _same_size(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    return inputs[0].size == output.size


def _elementwise(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    if operator.code in (Op.SOFTMAX, Op.LOG_SOFTMAX, Op.L2_NORMALIZATION):
        return bool(output.shape) and inputs[0].shape == output.shape
    return inputs[0].size == output.size


def _shape(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    return output.type in _INDICES and output.size == len(inputs[0].shape)


def _densify(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    return inputs[0].shape == output.shape and len(operator.outputs) == 1


def _broadcast(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    axes = zip_longest(*(t.shape[::-1] for t in (output, *inputs)), fillvalue=1)
    return all(out in sizes and set(sizes) <= {1, out} for out, *sizes in axes)


def _one_for_each(rows: int, weights: Tensor, bias: list[Tensor]) -> bool:
    """Whether the bias, and the scales unless they are per tensor, cover the output channels."""
    scales, covered = weights.quantization, all(tensor.size == rows for tensor in bias)
    if scales and scales.scale.size > 1 and weights.type != TensorType.FLOAT32:
        return scales.scale.size == rows and 0 <= scales.axis < len(weights.shape) and covered
    return covered


def _fully_connected(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    source, weights = inputs[:2]
    if len(weights.shape) < 2 or not weights.size or output.shape[-1:] != weights.shape[-2:-1]:
        return False
    rows, columns = weights.shape[-2:]
    return source.size >= output.size // rows * columns and _one_for_each(
        rows, weights, inputs[2:3]
    )


def _images(source: Tensor, output: Tensor) -> bool:
    return len(source.shape) == len(output.shape) == 4 and source.shape[0] == output.shape[0]


def _convolution(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    source, weights = inputs[:2]
    if not (_images(source, output) and len(weights.shape) == 4 and weights.size and source.size):
        return False
    channels, rows = source.shape[3], output.shape[3]
    if operator.code == Op.CONV_2D:
        groups, ragged = divmod(channels, weights.shape[3])
        agree = not ragged and rows == weights.shape[0] and rows % groups == 0
        agree &= isinstance(operator.options, schema.Conv2DOptionsT)
    else:
        multiplier = getattr(operator.options, "depthMultiplier", 0)
        agree = weights.shape[::3] == (1, rows) and rows == channels * multiplier
    steps = _positive(operator, "strideH", "strideW", "dilationHFactor", "dilationWFactor")
    return agree and steps and _one_for_each(rows, weights, inputs[2:3])


def _transpose_convolution(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    weights, source = inputs[1:3]
    return (
        _images(source, output)
        and len(weights.shape) == 4
        and weights.shape[::3] == (output.shape[3], source.shape[3])
        and _positive(operator, "strideH", "strideW")
        and _one_for_each(output.shape[3], weights, inputs[3:4])
    )


def _resize(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    source = inputs[0]
    same = _images(source, output) and source.size > 0 and source.shape[3] == output.shape[3]
    if operator.code in support.POOLS:
        return same and _positive(operator, "strideH", "strideW", "filterHeight", "filterWidth")
    return same and _numbers(inputs[1]) in (None, list(output.shape[1:3]))


def _pad(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    shape, pads = inputs[0].shape, _numbers(inputs[1])
    if inputs[1].size != 2 * len(shape):
        return False
    if pads is None:
        return len(output.shape) == len(shape)
    padded = tuple(map(sum, zip(shape, pads[::2], pads[1::2], strict=True)))
    return min(pads, default=0) >= 0 and output.shape == padded


def _reduce(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    source, axes = inputs[0], _numbers(inputs[1])
    if axes is None or not source.shape:
        return inputs[1].type in _INDICES
    reduced = {_axis(axis, source) for axis in axes}
    kept = (size for axis, size in enumerate(source.shape) if axis not in reduced)
    return None not in reduced and output.size == math.prod(kept)


def _transpose(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    source, order = inputs[0], _numbers(inputs[1])
    if order is None:
        return source.size == output.size
    axes = [axis for number in order if (axis := _axis(number, source)) is not None]
    whole = len(order) == len(set(axes)) == len(source.shape)
    return whole and output.shape == tuple(source.shape[axis] for axis in axes)


def _joins(parts: list[Tensor], whole: Tensor, number: int) -> bool:
    axis = _axis(number, whole)
    return (
        axis is not None
        and all(len(part.shape) == len(whole.shape) for part in parts)
        and all(_without(part.shape, axis) == _without(whole.shape, axis) for part in parts)
        and sum(part.shape[axis] for part in parts) == whole.shape[axis]
    )


def _concatenate(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    return _joins(inputs, output, getattr(operator.options, "axis", 0))


def _split(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    axis, whole = inputs[:2] if operator.code == Op.SPLIT else (inputs[2], inputs[0])
    numbers = _numbers(axis)
    return numbers is None or (len(numbers) == 1 and _joins(operator.outputs, whole, numbers[0]))


def _stack(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    packs = operator.code == Op.PACK
    parts, whole = (inputs, output) if packs else (operator.outputs, inputs[0])
    axis = _axis(getattr(operator.options, "axis", 0), whole)
    return (
        axis is not None
        and whole.shape[axis] == len(parts)
        and getattr(operator.options, "valuesCount" if packs else "num", 0) == len(parts)
        and all(part.size * len(parts) == whole.size for part in parts)
    )


def _slice(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    shape, starts, sizes = inputs[0].shape, _numbers(inputs[1]), _numbers(inputs[2])
    if starts is None or sizes is None:
        return True
    if not len(shape) == len(starts) == len(sizes):
        return False
    axes = list(zip(shape, starts, sizes, strict=True))
    lengths = [extent - start if size == -1 else size for extent, start, size in axes]
    inside = all(0 <= s <= s + n <= e for e, s, n in zip(shape, starts, lengths, strict=True))
    return inside and output.size == math.prod(lengths)


def _strided_slice(operator: Operator, inputs: list[Tensor], output: Tensor) -> bool:
    options, shape = operator.options, inputs[0].shape
    starts, ends, steps = (_numbers(tensor) for tensor in inputs[1:4])
    if starts is None or ends is None or steps is None:
        return True
    if not (len(starts) == len(ends) == len(steps) and all(steps)):
        return False
    if any(getattr(options, name, 1) for name in ("ellipsisMask", "newAxisMask", "offset")):
        return True
    size = math.prod(shape[len(starts) :])
    for axis, (extent, start, end, step) in enumerate(
        zip(shape, starts, ends, steps, strict=False)
    ):
        first = None if options.beginMask >> axis & 1 else start
        last = None if options.endMask >> axis & 1 else end
        size *= 1 if options.shrinkAxisMask >> axis & 1 else len(range(extent)[first:last:step])
    return output.size == size


_RULES: dict[int, _Rule] = {
    **dict.fromkeys(support.ELEMENTWISE, _elementwise),
    **dict.fromkeys(support.RESHAPES | {Op.DEPTH_TO_SPACE, Op.SPACE_TO_DEPTH}, _same_size),
    **dict.fromkeys(support.BROADCASTING | {Op.ADD_N, Op.SELECT_V2}, _broadcast),
    **dict.fromkeys(support.POOLS | {Op.RESIZE_BILINEAR, Op.RESIZE_NEAREST_NEIGHBOR}, _resize),
    **dict.fromkeys(support.REDUCTIONS | {Op.ARG_MAX, Op.ARG_MIN}, _reduce),
    **dict.fromkeys((Op.CONV_2D, Op.DEPTHWISE_CONV_2D), _convolution),
    **dict.fromkeys((Op.PAD, Op.PADV2, Op.MIRROR_PAD), _pad),
    **dict.fromkeys((Op.SPLIT, Op.SPLIT_V), _split),
    **dict.fromkeys((Op.PACK, Op.UNPACK), _stack),
    Op.CONCATENATION: _concatenate,
    Op.DENSIFY: _densify,
    Op.FULLY_CONNECTED: _fully_connected,
    Op.SHAPE: _shape,
    Op.SLICE: _slice,
    Op.STRIDED_SLICE: _strided_slice,
    Op.TRANSPOSE: _transpose,
    Op.TRANSPOSE_CONV: _transpose_convolution,
}
