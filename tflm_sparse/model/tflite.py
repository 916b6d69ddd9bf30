"""The TFLite schema, as LiteRT generates it, and what its enumerations mean."""

import warnings
from functools import cache
from typing import Any

import numpy as np

with warnings.catch_warnings():
    # LiteRT announces on import which Python versions it will drop.
    warnings.simplefilter("ignore", FutureWarning)
    from ai_edge_litert import schema_py_generated

schema: Any = schema_py_generated
Op = schema.BuiltinOperator
TensorType = schema.TensorType
Activation = schema.ActivationFunctionType
Padding = schema.Padding

IDENTIFIER = b"TFL3"
VERSION = 3
ALIGNMENT = 16
OFFLINE_PLAN = "OfflineMemoryAllocation"

_NUMPY_TYPES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 "
    "float16 float32 float64 complex64 complex128"
)
DTYPES: dict[int, np.dtype[Any]] = {
    getattr(TensorType, name.upper()): np.dtype(name) for name in _NUMPY_TYPES.split()
}
_OTHER_BITS = {"INT2": 2, "INT4": 4, "UINT4": 4, "BFLOAT16": 16}
_OTHER_BITS |= {"FLOAT8_E4M3FN": 8, "FLOAT8_E5M2": 8, "RESOURCE": 32}


@cache
def names(enumeration: type) -> dict[int, str]:
    """The names of one of the schema's enumerations, by value."""
    return {value: name for name, value in vars(enumeration).items() if name[0] != "_"}


def type_name(tensor_type: int) -> str:
    return names(TensorType).get(tensor_type, f"type {tensor_type}").lower()


def element_bits(tensor_type: int) -> int:
    """The bits of one element, or 0 for strings and variants, which have no fixed size."""
    if tensor_type in DTYPES:
        return 8 * DTYPES[tensor_type].itemsize
    return _OTHER_BITS.get(type_name(tensor_type).upper(), 0)
