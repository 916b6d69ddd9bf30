"""A model as objects that refer to each other. They get their numbers when written."""

import copy
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any
from zipfile import ZipInfo

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tflm_sparse.base import int4
from tflm_sparse.model.tflite import DTYPES, Op, TensorType, element_bits, names, type_name

_CALLS = {
    Op.CALL_ONCE: ("initSubgraphIndex",),
    Op.IF: ("thenSubgraphIndex", "elseSubgraphIndex"),
    Op.WHILE: ("condSubgraphIndex", "bodySubgraphIndex"),
}


@dataclass(frozen=True, eq=False)
class Scales:
    """A tensor's quantisation: `real = scale * (stored - zero_point)`, per tensor or on `axis`."""

    scale: NDArray[np.float32]
    zero_point: NDArray[np.int64]
    axis: int = 0
    minimum: NDArray[np.float32] | None = None
    maximum: NDArray[np.float32] | None = None
    details: Any = None
    """The schema's object for blockwise or custom quantisation."""
    detail_tensors: "tuple[Tensor | None, ...]" = ()
    """The scales and zero points that `details` refers to."""

    @staticmethod
    def of(scale: ArrayLike, zero_point: ArrayLike = 0, axis: int = 0) -> "Scales":
        scales = np.asarray(scale, np.float32).reshape(-1)
        zero_points = np.full(scales.shape, zero_point, np.int64)
        return Scales(scales, zero_points, axis if scales.size > 1 else 0)


@dataclass(eq=False)
class Tensor:
    shape: tuple[int, ...]
    type: int
    quantization: Scales | None = None
    data: bytes | None = field(default=None, repr=False)
    """A constant's bytes. Equal ones share a buffer in the file."""
    name: str | None = None
    is_variable: bool = False
    shape_signature: tuple[int, ...] | None = None
    has_rank: bool = False
    sparsity: Any = None
    """The schema's SparsityParameters, where `data` holds only the stored values."""
    variants: Any = None
    arena_offset: int | None = None
    """Where an offline memory plan puts the tensor."""
    index: int | None = None
    """The number in the file that was read. Writing keeps the order, which TFLM's planner sees."""

    @staticmethod
    def constant(values: NDArray[Any], quantization: Scales | None = None) -> "Tensor":
        tensor_type = next(key for key, dtype in DTYPES.items() if dtype == values.dtype)
        return Tensor(values.shape, tensor_type, quantization, values.tobytes())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes of the dense tensor."""
        return (self.size * element_bits(self.type) + 7) // 8

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self.type]

    @property
    def type_name(self) -> str:
        return type_name(self.type)

    @property
    def affine(self) -> tuple[float, int]:
        """An activation's scale and zero point; 1 and 0 if it is not quantised."""
        scales, is_float = self.quantization, self.type_name.startswith("float")
        if is_float or scales is None or not scales.scale.size or not scales.scale[0] > 0:
            return 1.0, 0
        return float(scales.scale[0]), int(scales.zero_point[:1].sum())

    @property
    def is_constant(self) -> bool:
        """Whether `data` is the dense value, and stays so."""
        return self.data is not None and self.sparsity is None and not self.is_variable

    @property
    def array(self) -> NDArray[Any]:
        """A read-only view of a dense constant. The values of an int4 one come as int8."""
        assert self.data is not None
        if self.type == TensorType.INT4:
            pairs = np.frombuffer(self.data, np.uint8, self.nbytes)
            return int4.parted(pairs)[: self.size].reshape(self.shape)
        return np.frombuffer(self.data, self.dtype, self.size).reshape(self.shape)


@dataclass(eq=False)
class Operator:
    code: int
    inputs: list[Tensor | None]
    """None stands for an optional input that is left out."""
    outputs: list[Tensor]
    options: Any = None
    """The schema's object for the builtin options, such as `schema.Conv2DOptionsT`."""
    custom_code: str | None = None
    custom_options: bytes | None = None
    version: int = 1
    intermediates: list[Tensor] = field(default_factory=list)
    mutating_inputs: tuple[bool, ...] = ()
    debug_metadata_index: int = -1
    index: int | None = None
    """The position in the file that was read. An operator that replaces another takes it over."""
    custom_options_format: int = 0

    @property
    def name(self) -> str:
        """The builtin's name, such as CONV_2D, or the custom code."""
        if self.code == Op.CUSTOM:
            return self.custom_code or "CUSTOM"
        return names(Op).get(self.code, f"BUILTIN_{self.code}")

    @property
    def calls(self) -> list[int]:
        """The numbers of the subgraphs that it runs."""
        return [getattr(self.options, name, -1) for name in _CALLS.get(self.code, ())]

    def input(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None

    @property
    def tensors(self) -> list[Tensor]:
        return [t for t in (*self.inputs, *self.outputs, *self.intermediates) if t is not None]


@dataclass(eq=False)
class Subgraph:
    inputs: list[Tensor]
    outputs: list[Tensor]
    operators: list[Operator]
    name: str | None = None
    spare_tensors: list[Tensor] = field(default_factory=list)
    """Tensors that are written though no operator uses them: orphans, and those of signatures."""
    debug_metadata_index: int = -1

    @property
    def tensors(self) -> list[Tensor]:
        """Every tensor, in the order in which they are written. Computed on each call."""
        used = [t for operator in self.operators for t in operator.tensors]
        found = dict.fromkeys([*self.inputs, *used, *self.outputs, *self.spare_tensors])
        details = [d for t in found if t.quantization for d in t.quantization.detail_tensors if d]
        found.update(dict.fromkeys(details))
        return sorted(found, key=lambda t: math.inf if t.index is None else t.index)

    def readers(self) -> defaultdict[Tensor, list[Operator]]:
        readers = defaultdict(list)
        for operator in self.operators:
            for tensor in dict.fromkeys(operator.inputs):
                if tensor is not None:
                    readers[tensor].append(operator)
        return readers

    def producers(self) -> dict[Tensor, Operator]:
        return {tensor: operator for operator in self.operators for tensor in operator.outputs}

    def handles(self) -> dict[Tensor, tuple[Any, Any]]:
        """The container and the name of the resource variable that each handle stands for."""
        return {
            op.outputs[0]: (op.options.container or b"", op.options.sharedName)
            for op in self.operators
            if op.code == Op.VAR_HANDLE
        }

    def replace(self, old: Operator, new: Operator) -> None:
        new.index = old.index
        self.operators[self.operators.index(old)] = new


@dataclass(eq=False)
class Signature:
    key: str | None
    subgraph: int
    inputs: list[tuple[str | None, Tensor]]
    outputs: list[tuple[str | None, Tensor]]


class Quirk(Enum):
    """Something about the file that was read, which writing puts right."""

    OFFSET_BUFFERS = auto()
    MISALIGNED_BUFFERS = auto()
    EMPTY_BUFFER_VECTORS = auto()
    NO_IDENTIFIER = auto()


@dataclass(eq=False)
class Model:
    subgraphs: list[Subgraph]
    description: str | None = None
    signatures: list[Signature] = field(default_factory=list)
    metadata: list[tuple[str | None, bytes]] = field(default_factory=list, repr=False)
    """Every named entry but the offline memory plan, which is in `Tensor.arena_offset`."""
    unnamed_metadata: list[bytes] = field(default_factory=list, repr=False)
    attachments: list[tuple[ZipInfo, bytes]] = field(default_factory=list, repr=False)
    """The files of a zip archive appended to the model, such as labels."""
    quirks: frozenset[Quirk] = frozenset()

    @property
    def inputs(self) -> list[Tensor]:
        return self.subgraphs[0].inputs

    @property
    def outputs(self) -> list[Tensor]:
        return self.subgraphs[0].outputs

    @property
    def operators(self) -> list[Operator]:
        """The operators of every subgraph."""
        return [operator for subgraph in self.subgraphs for operator in subgraph.operators]

    @property
    def tensors(self) -> list[Tensor]:
        """The tensors of every subgraph."""
        return [tensor for subgraph in self.subgraphs for tensor in subgraph.tensors]

    def producers(self) -> dict[Tensor, Operator]:
        """The operator that writes each tensor, in every subgraph."""
        return {tensor: operator for operator in self.operators for tensor in operator.outputs}

    def drop_offline_plan(self) -> None:
        for tensor in self.tensors:
            tensor.arena_offset = None

    def reads(self) -> Counter[bytes | None]:
        """How often operators read each constant, by its `data`, which the file holds once."""
        return Counter(tensor.data for op in self.operators for tensor in op.inputs if tensor)

    def copy(self) -> "Model":
        """A model that can be edited without changing this one. Constants' bytes are shared."""
        return copy.deepcopy(self)
