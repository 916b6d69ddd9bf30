"""Writes graph objects as the smallest flatbuffer that holds them."""

import copy
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import flatbuffers
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tflm_sparse.model.graph import Model, Operator, Scales, Signature, Subgraph, Tensor
from tflm_sparse.model.tflite import ALIGNMENT, IDENTIFIER, OFFLINE_PLAN, VERSION, Op, schema

_BYTE_FIELDS = re.compile(r".*Type|IsVariable|HasRank|DeprecatedBuiltinCode|.*Format")


def write(model: Model) -> bytes:
    """The `.tflite` file. The same model gives the same bytes."""
    data = _Writer(model).model()
    if not model.attachments:
        return data
    file = io.BytesIO(data)
    file.seek(0, io.SEEK_END)
    with zipfile.ZipFile(file, "w") as archive:
        for entry, content in model.attachments:
            archive.writestr(copy.copy(entry), content)
    return file.getvalue()


class _Builder(flatbuffers.Builder):  # type: ignore[misc]
    """Writes each distinct string, vector and table once."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.written: dict[object, int] = {}

    def CreateString(self, text: str | bytes) -> int:
        if text not in self.written:
            self.written[text] = super().CreateString(text)
        return self.written[text]

    def CreateNumpyVector(self, values: NDArray[Any]) -> int:
        key = values.itemsize, values.tobytes()
        if key not in self.written:
            self.written[key] = super().CreateNumpyVector(values)
        return self.written[key]

    def text(self, text: str | None) -> int | None:
        return None if text is None else self.CreateString(text)

    def numbers(self, values: ArrayLike, dtype: Any = np.int32) -> int:
        return self.CreateNumpyVector(np.asarray(values, dtype))

    def optional(self, values: Sequence[Any] | NDArray[Any] | None, dtype: Any) -> int | None:
        return None if values is None or not len(values) else self.numbers(values, dtype)

    def tables(self, tables: Iterable[int]) -> int:
        offsets = tuple(tables)
        if ("tables", offsets) not in self.written:
            self.StartVector(4, len(offsets), 4)
            for offset in reversed(offsets):
                self.PrependUOffsetTRelative(offset)
            self.written["tables", offsets] = self.EndVector()
        return self.written["tables", offsets]

    def table(self, kind: str, **fields: int | None) -> int:
        """A table of the schema. Its one-byte fields lie together, so that they share padding."""
        key = kind, *fields.items()
        if key not in self.written:
            self.Prep(4, 0)
            getattr(schema, f"{kind}Start")(self)
            for name, value in sorted(fields.items(), key=lambda f: bool(_BYTE_FIELDS.match(f[0]))):
                if value is not None:
                    getattr(schema, f"{kind}Add{name}")(self, value)
            self.written[key] = self.EndObject()
        return self.written[key]

    def options(self, options: Any) -> int:
        """Writes one of the schema's objects that holds no table, and returns its offset."""
        scratch = flatbuffers.Builder(64)
        scratch.Finish(options.Pack(scratch))
        key = type(options), bytes(scratch.Output())
        if key not in self.written:
            self.Prep(4, 0)
            self.written[key] = options.Pack(self)
        return self.written[key]

    def buffer(self, content: bytes) -> int:
        if not content:
            return self.table("Buffer")
        self.Prep(ALIGNMENT, len(content))
        return self.table("Buffer", Data=self.CreateByteVector(content))


def _member(union: type, value: Any) -> int | None:
    """The number by which a union knows this object's type, if it is a member."""
    return getattr(union, type(value).__name__.removesuffix("T"), None)


def _code(operator: Operator) -> tuple[int, str | None, int]:
    return operator.code, operator.custom_code, operator.version


class _Writer:
    def __init__(self, model: Model) -> None:
        self.source = model
        self.tensors = [subgraph.tensors for subgraph in model.subgraphs]
        self.numbers = [{t: i for i, t in enumerate(tensors)} for tensors in self.tensors]
        everything = [tensor for tensors in self.tensors for tensor in tensors]
        self.metadata = model.metadata + _offline_plan(everything)
        contents = [
            b"",
            *(tensor.data for tensor in everything if tensor.data),
            *(content for _, content in self.metadata),
            *model.unnamed_metadata,
        ]
        self.buffers = {content: i for i, content in enumerate(dict.fromkeys(contents))}
        # The commonest code gets number 0, which as the default takes no space.
        codes = Counter(map(_code, model.operators)).most_common()
        self.codes = {code: i for i, (code, _) in enumerate(codes)}
        self.out = _Builder(sum(map(len, self.buffers)) + 512 * len(everything) + 1024)

    def model(self) -> bytes:
        out, model = self.out, self.source
        buffers = out.tables([out.buffer(content) for content in self.buffers])
        metadata = [
            out.table("Metadata", Name=out.text(name), Buffer=self.buffers[content])
            for name, content in self.metadata
        ]
        signatures = [self.signature(signature) for signature in model.signatures]
        root = out.table(
            "Model",
            Version=VERSION,
            OperatorCodes=out.tables(self.code(*code) for code in self.codes),
            Subgraphs=out.tables(map(self.subgraph, model.subgraphs, self.numbers)),
            Description=out.text(model.description),
            Buffers=buffers,
            MetadataBuffer=out.optional(
                [self.buffers[c] for c in model.unnamed_metadata], np.int32
            ),
            Metadata=out.tables(metadata) if metadata else None,
            SignatureDefs=out.tables(signatures) if signatures else None,
        )
        out.Finish(root, IDENTIFIER)
        return bytes(out.Output())

    def code(self, code: int, custom_code: str | None, version: int) -> int:
        return self.out.table(
            "OperatorCode",
            DeprecatedBuiltinCode=min(code, Op.PLACEHOLDER_FOR_GREATER_OP_CODES),
            BuiltinCode=code,
            CustomCode=self.out.text(custom_code),
            Version=version,
        )

    def subgraph(self, subgraph: Subgraph, numbers: dict[Tensor, int]) -> int:
        out = self.out
        return out.table(
            "SubGraph",
            Tensors=out.tables(self.tensor(tensor, numbers) for tensor in numbers),
            Inputs=out.numbers([numbers[tensor] for tensor in subgraph.inputs]),
            Outputs=out.numbers([numbers[tensor] for tensor in subgraph.outputs]),
            Operators=out.tables(self.operator(op, numbers) for op in subgraph.operators),
            Name=out.text(subgraph.name),
            DebugMetadataIndex=subgraph.debug_metadata_index,
        )

    def tensor(self, tensor: Tensor, numbers: dict[Tensor, int]) -> int:
        out = self.out
        return out.table(
            "Tensor",
            Shape=out.numbers(tensor.shape),
            Type=tensor.type,
            Buffer=self.buffers[tensor.data or b""],
            Name=out.text(tensor.name),
            Quantization=self.scales(tensor.quantization, numbers) if tensor.quantization else None,
            IsVariable=tensor.is_variable,
            Sparsity=tensor.sparsity and tensor.sparsity.Pack(out),
            ShapeSignature=out.optional(tensor.shape_signature, np.int32),
            HasRank=tensor.has_rank,
            VariantTensors=tensor.variants and out.tables(map(out.options, tensor.variants)),
        )

    def scales(self, scales: Scales, numbers: dict[Tensor, int]) -> int:
        out, details = self.out, copy.copy(scales.details)
        if scales.detail_tensors:
            details.scales, details.zeroPoints = _indices(scales.detail_tensors, numbers)
        return out.table(
            "QuantizationParameters",
            Min=out.optional(scales.minimum, np.float32),
            Max=out.optional(scales.maximum, np.float32),
            Scale=out.optional(scales.scale, np.float32),
            ZeroPoint=out.optional(scales.zero_point, np.int64),
            DetailsType=_member(schema.QuantizationDetails, details),
            Details=details and out.options(details),
            QuantizedDimension=scales.axis,
        )

    def operator(self, operator: Operator, numbers: dict[Tensor, int]) -> int:
        out = self.out
        options = operator.options and out.options(operator.options)
        first = _member(schema.BuiltinOptions, operator.options)
        second = _member(schema.BuiltinOptions2, operator.options)
        return out.table(
            "Operator",
            OpcodeIndex=self.codes[_code(operator)],
            Inputs=out.numbers(_indices(operator.inputs, numbers)),
            Outputs=out.numbers(_indices(operator.outputs, numbers)),
            BuiltinOptionsType=first,
            BuiltinOptions=first and options,
            BuiltinOptions2Type=second,
            BuiltinOptions2=second and options,
            CustomOptions=out.optional(memoryview(operator.custom_options or b""), np.uint8),
            CustomOptionsFormat=operator.custom_options_format or None,
            MutatingVariableInputs=out.optional(operator.mutating_inputs, np.bool_),
            Intermediates=out.optional(_indices(operator.intermediates, numbers), np.int32),
            DebugMetadataIndex=operator.debug_metadata_index,
        )

    def signature(self, signature: Signature) -> int:
        out, numbers = self.out, self.numbers[signature.subgraph]
        inputs, outputs = (
            out.tables(
                out.table("TensorMap", Name=out.text(name), TensorIndex=numbers[tensor])
                for name, tensor in side
            )
            for side in (signature.inputs, signature.outputs)
        )
        return out.table(
            "SignatureDef",
            Inputs=inputs,
            Outputs=outputs,
            SignatureKey=out.text(signature.key),
            SubgraphIndex=signature.subgraph,
        )


def _indices(tensors: Iterable[Tensor | None], numbers: dict[Tensor, int]) -> list[int]:
    return [-1 if tensor is None else numbers[tensor] for tensor in tensors]


def _offline_plan(tensors: list[Tensor]) -> list[tuple[str | None, bytes]]:
    if all(tensor.arena_offset is None for tensor in tensors):
        return []
    offsets = [-1 if tensor.arena_offset is None else tensor.arena_offset for tensor in tensors]
    return [(OFFLINE_PLAN, np.array([1, 0, len(tensors), *offsets], "<i4").tobytes())]
