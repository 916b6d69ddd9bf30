"""What each operator asks of the arena while TFLM prepares it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tflm_sparse.model import Op, Operator, Tensor, TensorType
from tflm_sparse.ops.layers.sites import KINDS
from tflm_sparse.targets.cores import Isa
from tflm_sparse.targets.costs import cmsis


@dataclass(frozen=True)
class Needs:
    options: int = 0
    """Bytes of the parsed builtin options."""
    state: int = 0
    """Bytes that Init allocates."""
    tables: Sequence[int] = ()
    """Buffers that Prepare allocates for good."""
    scratch: Sequence[int] = ()
    """Buffers that live only while the operator runs."""
    opened: Sequence[Tensor] = ()
    """Tensors that Prepare opens, each of which takes a temporary struct."""


# The sizeof each operator's options and state: on the 64-bit host, then on a 32-bit core.
_STRUCTS = {
    name: sizes
    for names, sizes in {
        "CONV_2D DEPTHWISE_CONV_2D": ((28, 80), (28, 60)),
        "FULLY_CONNECTED": ((32, 72), (16, 72)),
        "TRANSPOSE_CONV": ((20, 88), (20, 80)),
        "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D": ((40, 32), (40, 36)),
        "ADD": ((8, 60), (8, 60)),
        "SUB": ((8, 52), (8, 52)),
        "MUL": ((4, 36), (4, 36)),
        "SOFTMAX": ((4, 80), (4, 64)),
        "RESHAPE SQUEEZE": ((36, 0), (36, 0)),
        "CONCATENATION": ((8, 80), (8, 24)),
        "STRIDED_SLICE": ((24, 84), (24, 84)),
        "PAD PADV2": ((0, 56), (0, 56)),
        "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_ALL": ((1, 44), (1, 44)),
        "QUANTIZE DEQUANTIZE RELU PRELU HARD_SWISH": ((0, 32), (0, 32)),
        "LEAKY_RELU": ((4, 24), (4, 24)),
        "RELU6": ((0, 16), (0, 16)),
        # Ambiq's builds keep a table of 256 bytes in each, whatever its type.
        "LOGISTIC TANH": ((0, 16), (0, 16 + 256)),
        "EXPAND_DIMS TRANSPOSE SLICE MAXIMUM MINIMUM READ_VARIABLE": ((0, 0), (0, 0)),
        "SPLIT SPLIT_V SHAPE ARG_MAX ARG_MIN": ((4, 0), (4, 0)),
        "PACK UNPACK GATHER CAST": ((8, 0), (8, 0)),
        "VAR_HANDLE": ((16, 4), (8, 4)),
        "ASSIGN_VARIABLE": ((0, 4), (0, 0)),
        "CALL_ONCE IF WHILE": ((8, 8), (8, 8)),
        "BATCH_MATMUL": ((3, 32), (3, 48)),
        "SVDF": ((12, 36), (12, 44)),
        "ELU": ((0, 256), (0, 256)),
        "UNIDIRECTIONAL_SEQUENCE_LSTM": ((16, 688), (16, 912)),
    }.items()
    for name in names.split()
}
_OTHER_STRUCTS = (32, 128), (32, 128)
"""Sizes that exceed those of every remaining builtin operator."""
_DECODE_STATE = 80
_SOFTMAX_TABLE = 2 * 513


def packed_needs(scratch_bytes: int) -> Needs:
    """The needs of the packed operator, which keeps everything but scratch in flash."""
    return Needs(scratch=(scratch_bytes,) if scratch_bytes else ())


def stock_needs(operator: Operator, host: bool, isa: Isa | None) -> Needs:
    """The needs of TFLM's own kernel: CMSIS-NN's for `isa`, or the reference one for None."""
    on_host, on_core = _STRUCTS.get(operator.name, _OTHER_STRUCTS)
    needs = Needs(*(on_host if host else on_core), opened=operator.tensors)
    source = operator.input(0)
    if source is None or not operator.outputs:
        return needs
    if operator.code in KINDS:
        return _layer_needs(needs, operator, source, isa)
    return replace(
        needs,
        tables=_tables(operator, source, isa),
        scratch=tuple(size for size in _scratch(operator, source, isa) if size),
    )


def _last(tensor: Tensor | None) -> int:
    return tensor.shape[-1] if tensor and tensor.shape else 0


def _layer_needs(needs: Needs, operator: Operator, source: Tensor, isa: Isa | None) -> Needs:
    weights, output = operator.input(1), operator.outputs[0]
    opened = operator.tensors
    if operator.code == Op.FULLY_CONNECTED:
        by_row = bool(weights and weights.quantization and weights.quantization.scale.size > 1)
    else:
        by_row = True  # CMSIS-NN's float kernels keep no tables, but a build may not use it.
        opened += [t for t in (source, weights, output) if t]
    tables = [4 * _last(output)] * 2 if by_row else []
    scratch = weights.size if weights and weights.type == TensorType.INT4 else 0
    if isa and (call := cmsis.dispatch(operator, isa)):
        if operator.code == Op.DEPTHWISE_CONV_2D:
            scratch *= 2  # The int4 kernel widens a window to int16, whatever its size.
        elif operator.code == Op.FULLY_CONNECTED and by_row and source.type == TensorType.INT16:
            tables.append(4 * call.rows)  # Ambiq's builds keep a third table.
        scratch = max(scratch, call.scratch_bytes)
        tables.append(call.persistent_bytes)
    return replace(needs, tables=tables, scratch=[scratch] if scratch else [], opened=opened)


def _tables(operator: Operator, source: Tensor, isa: Isa | None) -> tuple[int, ...]:
    second, channels = operator.input(1), _last(operator.outputs[0])
    match operator.name:
        case "SOFTMAX" if source.type == TensorType.INT16:
            return (_SOFTMAX_TABLE,) * 2
        case "TRANSPOSE_CONV":
            return (4 * channels,) * 2
        case "BATCH_MATMUL" if second:
            # Transposed copies of the operands, each with its own tensor struct and shape.
            left = [source] if getattr(operator.options, "adjX", False) else []
            right = [] if getattr(operator.options, "adjY", False) else [second]
            return (32, *(tensor.nbytes + 64 for tensor in left + right))
        case "UNIDIRECTIONAL_SEQUENCE_LSTM" if isa and source.type != TensorType.FLOAT32:
            return ((8 if source.type == TensorType.INT16 else 4) * channels,) * 8
        case "SVDF" if isa == "helium" and second and second.shape:
            return (4 * second.shape[0],)
        case "TFLM_DECODE":
            return (_DECODE_STATE,) * len(operator.outputs)
        case _ if operator.code == Op.CUSTOM:
            # Its needs are unknown. Two copies of its activations suit TFLM's own signal operators.
            return tuple(2 * tensor.nbytes for tensor in operator.tensors if tensor.data is None)
    return ()


def _scratch(operator: Operator, source: Tensor, isa: Isa | None) -> tuple[int, ...]:
    second, output = operator.input(1), operator.outputs[0]
    quantized = source.type in (TensorType.INT8, TensorType.INT16)
    batches = source.shape[0] if source.shape else 1
    match operator.name:
        case "AVERAGE_POOL_2D" if isa == "dsp" and quantized:
            return (4 * _last(source),)
        case "MEAN" | "SUM" | "REDUCE_MAX" | "REDUCE_MIN" | "REDUCE_ALL" if second:
            sums = 4 * output.size if quantized and operator.name in ("MEAN", "SUM") else 0
            return (sums, 4 * len(source.shape), 4 * second.size)
        case "MIRROR_PAD":
            return (4 * len(source.shape),) * 2
        case "ADD_N":
            return (8 * len(operator.inputs),)
        case "BATCH_MATMUL" if isa == "helium" and quantized:
            return (4 * max(output.shape[-2:], default=0),)
        case "SVDF" if second and second.shape:
            return (4 * batches * second.shape[0], 4 * output.size if quantized else 0)
        case "UNIDIRECTIONAL_SEQUENCE_LSTM" if cell := operator.input(19):
            return (cell.nbytes,) * 4
        case "TRANSPOSE_CONV" if second and (image := operator.input(2)):
            return _transpose_conv_scratch(operator, image, second, isa)
        case "TFLite_Detection_PostProcess" if second and len(second.shape) == 3:
            # For each box: its corners, scores and flags, and four lists of detections.
            detections = output.shape[1] if len(output.shape) > 1 else 0
            _, boxes, classes = second.shape
            lists = 3 * detections + 2 * max(classes, detections)
            return (boxes * (32 + 4 * classes + 4 * lists),)
    return ()


def _transpose_conv_scratch(
    operator: Operator, image: Tensor, weights: Tensor, isa: Isa | None
) -> tuple[int, ...]:
    output = operator.outputs[0]
    if image.type == TensorType.INT16:
        bias = operator.input(3)
        return (8 * bias.size if bias and bias.type == TensorType.INT16 else 0, 8 * output.size)
    if image.type != TensorType.INT8 or len(image.shape) != 4 or len(weights.shape) != 4:
        return ()
    plain = (4 * output.size,)
    if isa is None:
        return plain
    rows, height, width, channels = weights.shape
    down, across = (getattr(operator.options, name, 1) for name in ("strideH", "strideW"))
    if max(down, across) <= 2 and channels > 16:
        tuned = [cmsis.im2col_bytes(height * width * channels, isa), weights.size]
    else:
        tuned = [4 * rows * ((image.shape[2] - 1) * across + max(width, down)) * max(height, down)]
    return max(plain, tuple(tuned), key=sum)  # A build may not use CMSIS-NN.
