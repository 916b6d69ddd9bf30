"""Refuses a table with a field that rewriting would lose, whichever schema is installed."""

import struct
from functools import cache
from typing import Any

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model.tflite import schema

KEPT = {
    "Model": "Version OperatorCodes Subgraphs Description Buffers MetadataBuffer Metadata "
    "SignatureDefs",
    "SubGraph": "Tensors Inputs Outputs Operators Name DebugMetadataIndex",
    "Tensor": "Shape Type Buffer Name Quantization IsVariable Sparsity ShapeSignature HasRank "
    "VariantTensors",
    "QuantizationParameters": "Min Max Scale ZeroPoint DetailsType Details QuantizedDimension",
    "SparsityParameters": "TraversalOrder BlockMap DimMetadata",
    "DimensionMetadata": "Format DenseSize ArraySegmentsType ArraySegments ArrayIndicesType "
    "ArrayIndices",
    "Operator": "OpcodeIndex Inputs Outputs BuiltinOptionsType BuiltinOptions CustomOptions "
    "CustomOptionsFormat MutatingVariableInputs Intermediates LargeCustomOptionsOffset "
    "LargeCustomOptionsSize BuiltinOptions2Type BuiltinOptions2 DebugMetadataIndex",
    "OperatorCode": "DeprecatedBuiltinCode CustomCode Version BuiltinCode",
    "Buffer": "Data Offset Size",
    "Metadata": "Name Buffer",
    "SignatureDef": "Inputs Outputs SignatureKey SubgraphIndex",
    "TensorMap": "Name TensorIndex",
}
"""The fields that the reader and writer know by name. Other tables, such as options, are carried
as the schema's own objects, with every field that it has."""


class _Recorder:
    """Stands in for a builder, and keeps the arguments of the one call that is made of it."""

    arguments: tuple[Any, ...] = ()

    def __getattr__(self, name: str) -> Any:
        return lambda *arguments: setattr(self, "arguments", arguments)


def newer(what: str) -> SparseError:
    return SparseError(
        f"The model has {what} that the installed TFLite schema does not know, and rewriting "
        "would lose it. Run `pip install -U ai-edge-litert`; if that fails, the file is damaged."
    )


def require_kept(table: Any, data: bytes) -> None:
    """Raises unless each field of the table is kept, is empty, or has its default value."""
    kind, position = type(table).__name__, table._tab.Pos
    vtable = position - struct.unpack_from("<i", data, position)[0]
    end = vtable + struct.unpack_from("<H", data, vtable)[0]
    if any(data[vtable + 4 + 2 * _call(f"{kind}Start")[0] : end]):
        raise newer(f"a field of {kind}")
    for name in _unkept(kind):
        length = getattr(table, f"{name}Length", None)
        if length() if length else getattr(table, name)() not in (None, _default(kind, name)):
            if name.startswith("ExternalBuffer"):
                raise SparseError(
                    "The model keeps its weights in other files, which TFLM cannot read. "
                    "Export it again as one .tflite file."
                )
            raise SparseError(
                f"The model has the field {kind}.{name}, which tflm-sparse does not know, and "
                "rewriting would lose it. Upgrade tflm-sparse, or export the model without it."
            )


@cache
def _unkept(kind: str) -> list[str]:
    """The fields that the installed schema has and `KEPT` has not."""
    if kind not in KEPT:
        return []
    prefix = f"{kind}Add"
    known = (name.removeprefix(prefix) for name in vars(schema) if name.startswith(prefix))
    return [name for name in known if name not in KEPT[kind].split()]


def _default(kind: str, name: str) -> Any:
    return _call(f"{kind}Add{name}", 0)[-1]


@cache
def _call(function: str, *values: int) -> tuple[Any, ...]:
    """What one of the schema's functions passes to the builder."""
    recorder = _Recorder()
    getattr(schema, function)(recorder, *values)
    return recorder.arguments
