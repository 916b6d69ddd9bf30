"""Parses a flatbuffer, which may be damaged or hostile, into graph objects."""

import io
import struct
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.model import fields, limits
from tflm_sparse.model.graph import Model, Operator, Quirk, Scales, Signature, Subgraph, Tensor
from tflm_sparse.model.limits import damaged
from tflm_sparse.model.tflite import ALIGNMENT, IDENTIFIER, OFFLINE_PLAN, VERSION, names, schema

_Item = TypeVar("_Item")

_LIMITS = {
    "tensors": limits.TENSORS,
    "operators": limits.OPERATORS,
    "tables": limits.TABLES,
    "dimensions and tensor references": limits.NUMBERS,
    "bytes of data": limits.DECODED_BYTES,
}


def parse(data: bytes) -> Model:
    try:
        return _Reader(data).model()
    except (struct.error, TypeError, ValueError, OverflowError) as error:
        # How flatbuffers and NumPy report an offset or a length that leaves the file.
        raise damaged("it points past its own end, so it was probably cut short") from error


def _pick(items: Sequence[_Item], index: int, what: str) -> _Item:
    if not 0 <= index < len(items):
        raise damaged(f"it refers to {what} {index}, and has only {len(items)}")
    return items[index]


class _Reader:
    """Counts what it reads, since a small file can refer to the same table millions of times."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.spent: Counter[str] = Counter()
        self.quirks = set() if data[4:8] == IDENTIFIER else {Quirk.NO_IDENTIFIER}
        self.address = np.frombuffer(data, np.uint8).ctypes.data

    def spend(self, count: int, what: str) -> None:
        self.spent[what] += count
        limits.require(self.spent[what], _LIMITS[what], what)

    def known(self, table: Any) -> Any:
        """The table, once it is sure to have no field that writing would lose."""
        fields.require_kept(table, self.data)
        return table

    def tables(self, owner: Any, field: str, what: str = "tables") -> Iterator[Any]:
        count = getattr(owner, f"{field}Length")()
        if 4 * count > len(self.data):
            raise damaged(f"it claims {count:,} {what} in {len(self.data):,} bytes")
        self.spend(count, what)
        return (self.known(getattr(owner, field)(i)) for i in range(count))

    def vector(self, owner: Any, field: str) -> NDArray[Any] | None:
        values = getattr(owner, f"{field}AsNumpy")()
        if not isinstance(values, np.ndarray):
            return None
        self.spend(values.nbytes, "bytes of data")
        return values

    def numbers(self, owner: Any, field: str) -> list[Any]:
        values = self.vector(owner, field)
        if values is None:
            return []
        self.spend(values.size, "dimensions and tensor references")
        return list(values.tolist())

    def text(self, raw: bytes | None) -> str | None:
        if raw is None:
            return None
        self.spend(len(raw), "bytes of data")
        return raw.decode(errors="replace")

    def union(self, enumeration: type, member: int, table: Any) -> Any:
        """A union's member as the schema's object."""
        if not member or table is None:
            return None
        name = names(enumeration).get(member, "")
        if not hasattr(schema, name):
            raise fields.newer(f"a kind of {enumeration.__name__}")
        accessor = getattr(schema, name)()
        accessor.Init(table.Bytes, table.Pos)
        value = getattr(schema, f"{name}T").InitFromObj(self.known(accessor))
        self.spend(sum(np.asarray(field).nbytes for field in vars(value).values()), "bytes of data")
        return value

    def payload(self, owner: Any, field: str, offset: int, size: int) -> bytes | None:
        """Bytes that are either inside the flatbuffer or, by offset, after it."""
        if offset > 1:
            if offset + size > len(self.data):
                raise damaged("its weights lie past its own end, so it was probably cut short")
            self.quirks.add(Quirk.OFFSET_BUFFERS)
            self.spend(size, "bytes of data")
            return self.data[offset : offset + size] or None
        values = self.vector(owner, field)
        if values is None:
            return None
        if field == "Data" and not values.size:
            self.quirks.add(Quirk.EMPTY_BUFFER_VECTORS)
        elif field == "Data" and (values.ctypes.data - self.address) % ALIGNMENT:
            self.quirks.add(Quirk.MISALIGNED_BUFFERS)
        return values.tobytes() or None

    def model(self) -> Model:
        root = self.known(schema.Model.GetRootAs(self.data))
        if root.Version() != VERSION:
            raise damaged(f"its schema version is {root.Version()}, and TFLM reads only {VERSION}")
        buffers = [
            self.payload(b, "Data", b.Offset(), b.Size()) for b in self.tables(root, "Buffers")
        ] or [None]
        codes = [
            (
                max(c.BuiltinCode(), c.DeprecatedBuiltinCode()),
                self.text(c.CustomCode()),
                c.Version(),
            )
            for c in self.tables(root, "OperatorCodes")
        ]
        parsed = [self.subgraph(s, buffers, codes) for s in self.tables(root, "Subgraphs")]
        if not parsed:
            raise damaged("it has no subgraph")
        model = Model([subgraph for subgraph, _ in parsed], self.text(root.Description()))
        model.signatures = [self.signature(s, parsed) for s in self.tables(root, "SignatureDefs")]
        for entry in self.tables(root, "Metadata"):
            name, content = self.text(entry.Name()), _pick(buffers, entry.Buffer(), "buffer")
            if name == OFFLINE_PLAN:
                _apply_plan(content or b"", [t for _, tensors in parsed for t in tensors])
            else:
                model.metadata.append((name, content or b""))
        unnamed = self.numbers(root, "MetadataBuffer")
        model.unnamed_metadata = [_pick(buffers, i, "buffer") or b"" for i in unnamed]
        model.attachments = self.attachments()
        model.quirks = frozenset(self.quirks)
        return model

    def subgraph(
        self, table: Any, buffers: list[bytes | None], codes: list[tuple[int, str | None, int]]
    ) -> tuple[Subgraph, list[Tensor]]:
        tables = list(self.tables(table, "Tensors", "tensors"))
        tensors = [self.tensor(t, buffers, index) for index, t in enumerate(tables)]
        for tensor, source in zip(tensors, tables, strict=True):
            tensor.quantization = self.scales(source.Quantization(), tensors)
        operators = self.tables(table, "Operators", "operators")
        subgraph = Subgraph(
            self.references(table, "Inputs", tensors),
            self.references(table, "Outputs", tensors),
            [self.operator(o, tensors, codes, index) for index, o in enumerate(operators)],
            self.text(table.Name()),
            debug_metadata_index=table.DebugMetadataIndex(),
        )
        used = set(subgraph.tensors)
        subgraph.spare_tensors = [tensor for tensor in tensors if tensor not in used]
        return subgraph, tensors

    def references(self, owner: Any, field: str, tensors: list[Tensor]) -> list[Tensor]:
        return [_pick(tensors, index, "tensor") for index in self.numbers(owner, field)]

    def tensor(self, table: Any, buffers: list[bytes | None], index: int) -> Tensor:
        variants = self.tables(table, "VariantTensors")
        return Tensor(
            tuple(self.numbers(table, "Shape")),
            table.Type(),
            data=_pick(buffers, table.Buffer(), "buffer"),
            name=self.text(table.Name()),
            is_variable=table.IsVariable(),
            shape_signature=tuple(self.numbers(table, "ShapeSignature")) or None,
            has_rank=table.HasRank(),
            sparsity=self.sparsity(table.Sparsity()),
            variants=[schema.VariantSubTypeT.InitFromObj(v) for v in variants] or None,
            index=index,
        )

    def sparsity(self, table: Any) -> Any:
        if table is None:
            return None
        for level in self.tables(self.known(table), "DimMetadata"):
            self.union(schema.SparseIndexVector, level.ArraySegmentsType(), level.ArraySegments())
            self.union(schema.SparseIndexVector, level.ArrayIndicesType(), level.ArrayIndices())
        self.numbers(table, "TraversalOrder")
        self.numbers(table, "BlockMap")
        return schema.SparsityParametersT.InitFromObj(table)

    def scales(self, table: Any, tensors: list[Tensor]) -> Scales | None:
        if table is None:
            return None
        self.known(table)
        vectors = [self.vector(table, name) for name in ("Scale", "ZeroPoint", "Min", "Max")]
        scale, zero_point, low, high = (v if v is not None and v.size else None for v in vectors)
        details = self.union(schema.QuantizationDetails, table.DetailsType(), table.Details())
        if all(part is None for part in (scale, zero_point, low, high, details)):
            return None
        indices = (details.scales, details.zeroPoints) if hasattr(details, "scales") else ()
        return Scales(
            np.zeros(0, np.float32) if scale is None else scale,
            np.zeros(0, np.int64) if zero_point is None else zero_point,
            table.QuantizedDimension(),
            low,
            high,
            details,
            tuple(None if i == -1 else _pick(tensors, i, "tensor") for i in indices),
        )

    def operator(
        self,
        table: Any,
        tensors: list[Tensor],
        codes: list[tuple[int, str | None, int]],
        index: int,
    ) -> Operator:
        code, custom_code, version = _pick(codes, table.OpcodeIndex(), "operator code")
        inputs = self.numbers(table, "Inputs")
        first = self.union(
            schema.BuiltinOptions, table.BuiltinOptionsType(), table.BuiltinOptions()
        )
        second = self.union(
            schema.BuiltinOptions2, table.BuiltinOptions2Type(), table.BuiltinOptions2()
        )
        if first and second:
            raise damaged(f"operator {index} has two sets of options")
        large = table.LargeCustomOptionsOffset(), table.LargeCustomOptionsSize()
        return Operator(
            code,
            [None if i == -1 else _pick(tensors, i, "tensor") for i in inputs],
            self.references(table, "Outputs", tensors),
            first or second,
            custom_code,
            self.payload(table, "CustomOptions", *large),
            version,
            self.references(table, "Intermediates", tensors),
            tuple(self.numbers(table, "MutatingVariableInputs")),
            table.DebugMetadataIndex(),
            index,
            table.CustomOptionsFormat(),
        )

    def signature(self, table: Any, parsed: list[tuple[Subgraph, list[Tensor]]]) -> Signature:
        subgraph, tensors = _pick(parsed, table.SubgraphIndex(), "subgraph")
        inputs, outputs = (
            [
                (self.text(entry.Name()), _pick(tensors, entry.TensorIndex(), "tensor"))
                for entry in self.tables(table, side)
            ]
            for side in ("Inputs", "Outputs")
        )
        subgraph.spare_tensors += [tensor for _, tensor in inputs + outputs]
        return Signature(self.text(table.SignatureKey()), table.SubgraphIndex(), inputs, outputs)

    def attachments(self) -> list[tuple[zipfile.ZipInfo, bytes]]:
        if not zipfile.is_zipfile(io.BytesIO(self.data)):
            return []
        try:
            with zipfile.ZipFile(io.BytesIO(self.data)) as archive:
                entries = archive.infolist()
                self.spend(len(entries), "tables")
                self.spend(sum(entry.file_size for entry in entries), "bytes of data")
                if any(e.compress_type > zipfile.ZIP_DEFLATED or not e.filename for e in entries):
                    raise zipfile.BadZipFile("neither stored nor deflated files with names")
                return [(entry, archive.open(entry).read(entry.file_size)) for entry in entries]
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise damaged("the zip archive appended to it cannot be read") from error


def _apply_plan(content: bytes, tensors: list[Tensor]) -> None:
    """Sets arena offsets from a plan of int32s: version, subgraph, count, then the offsets."""
    words = np.frombuffer(content, "<i4", len(content) // 4)
    if len(words) < 3 + len(tensors) or words[2] != len(tensors):
        raise damaged(f"its offline memory plan does not list its {len(tensors)} tensors")
    for tensor, offset in zip(tensors, words[3:].tolist(), strict=False):
        tensor.arena_offset = None if offset == -1 else offset
