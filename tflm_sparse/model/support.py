"""The operators that TFLM's MicroMutableOpResolver can register, and what each needs."""

from tflm_sparse.model import decode
from tflm_sparse.model.tflite import Op


def codes(names: str) -> frozenset[int]:
    return frozenset(getattr(Op, name) for name in names.split())


ELEMENTWISE = codes(
    "ABS CAST CEIL COS DEQUANTIZE ELU EXP FLOOR HARD_SWISH L2_NORMALIZATION LEAKY_RELU LOG "
    "LOGICAL_NOT LOGISTIC LOG_SOFTMAX NEG QUANTIZE RELU RELU6 ROUND RSQRT SIN SOFTMAX SQRT SQUARE "
    "TANH ZEROS_LIKE"
)
"""The operators that have one input, and an output of its shape."""
BROADCASTING = codes(
    "ADD DIV EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND "
    "LOGICAL_OR MAXIMUM MINIMUM MUL NOT_EQUAL PRELU SQUARED_DIFFERENCE SUB"
)
POOLS = codes("AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D")
REDUCTIONS = codes("MEAN REDUCE_ALL REDUCE_MAX REDUCE_MIN SUM")
RESHAPES = codes("EXPAND_DIMS RESHAPE SQUEEZE")
ACCESSES = codes("READ_VARIABLE ASSIGN_VARIABLE")

_BY_INPUTS = {
    0: codes("CALL_ONCE VAR_HANDLE"),
    1: ELEMENTWISE
    | POOLS
    | codes(
        "ADD_N CONCATENATION DEPTH_TO_SPACE IF PACK READ_VARIABLE RESHAPE SHAPE SPACE_TO_DEPTH "
        "SQUEEZE UNPACK WHILE"
    ),
    2: BROADCASTING
    | REDUCTIONS
    | codes(
        "ARG_MAX ARG_MIN ASSIGN_VARIABLE BATCH_MATMUL BROADCAST_ARGS BROADCAST_TO CONV_2D CUMSUM "
        "DEPTHWISE_CONV_2D EMBEDDING_LOOKUP EXPAND_DIMS FILL FULLY_CONNECTED GATHER GATHER_ND "
        "MIRROR_PAD PAD PADV2 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SPLIT TRANSPOSE"
    ),
    3: codes(
        "BATCH_TO_SPACE_ND DYNAMIC_UPDATE_SLICE SELECT_V2 SLICE SPACE_TO_BATCH_ND SPLIT_V SVDF "
        "TRANSPOSE_CONV"
    ),
    4: codes("STRIDED_SLICE"),
    9: codes("UNIDIRECTIONAL_SEQUENCE_LSTM"),
}
BUILTINS = {code: count for count, group in _BY_INPUTS.items() for code in group}
"""The least number of inputs of each builtin operator."""

_BY_TYPES = {
    "bool": "LOGICAL_NOT REDUCE_ALL",
    "int8 uint8 int16": "DEQUANTIZE",
    "float32": "CEIL COS EXP FLOOR FLOOR_DIV FLOOR_MOD L2_POOL_2D LOG NEG ROUND SIN SQRT SQUARE",
    "float32 int8": "ADD_N ARG_MAX ARG_MIN BATCH_TO_SPACE_ND CUMSUM DEPTH_TO_SPACE ELU "
    "EMBEDDING_LOOKUP GATHER GATHER_ND HARD_SWISH L2_NORMALIZATION LOG_SOFTMAX MIRROR_PAD "
    "REDUCE_MAX REDUCE_MIN RESIZE_BILINEAR SPACE_TO_BATCH_ND SPACE_TO_DEPTH",
    "float32 int8 int16": "ABS AVERAGE_POOL_2D BATCH_MATMUL EXPAND_DIMS LEAKY_RELU LOGISTIC "
    "MAX_POOL_2D MEAN PRELU RELU RELU6 RESIZE_NEAREST_NEIGHBOR RSQRT SOFTMAX SUM TANH TRANSPOSE",
    "float32 int8 int32": "DIV",
    "float32 int8 int32 int64": "GREATER_EQUAL LESS LESS_EQUAL ZEROS_LIKE",
    "float32 int8 int32 int64 bool": "EQUAL NOT_EQUAL",
    "float32 int8 int16 int32": "ADD MUL PAD PADV2 SPLIT SPLIT_V SQUARED_DIFFERENCE SUB UNPACK",
    "float32 int8 uint8 int16 int32": "QUANTIZE",
    "float32 int8 int16 int32 bool": "SLICE STRIDED_SLICE",
    "float32 int8 int16 int32 uint32 bool": "CAST",
    "float32 int8 int16 int32 int64": "GREATER MAXIMUM MINIMUM PACK",
    "float32 int8 int16 int32 int64 bool": "CONCATENATION",
}
TYPES = {code: types.split() for types, names in _BY_TYPES.items() for code in codes(names)}
"""The types that each operator has a kernel for. Layers, and those that take any, are absent."""


def data_position(code: int) -> int:
    """Which input of an operator holds the data, as against an axis or indices."""
    return 1 if code in (Op.SPLIT, Op.EMBEDDING_LOOKUP) else 0


_SIGNAL = (
    "Delay Energy FftAutoScale FilterBank FilterBankLog FilterBankSpectralSubtraction "
    "FilterBankSquareRoot Framer Irfft OverlapAdd PCAN Rfft Stacker Window"
)
CUSTOM = frozenset(
    {"CIRCULAR_BUFFER", "TFLite_Detection_PostProcess", decode.NAME}
    | {f"Signal{name}" for name in _SIGNAL.split()}
)
