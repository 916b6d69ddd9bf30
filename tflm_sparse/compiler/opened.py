"""One of our operators, read back. A lone layer reads as a program of one step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tflm_sparse import ops, packed
from tflm_sparse.base.errors import DamagedOperator, SparseError
from tflm_sparse.base.rounding import round_up
from tflm_sparse.model import Model, Op, Operator, Subgraph, Tensor, TensorType
from tflm_sparse.ops.layers import Kind, Layer, activations, find, to_operator
from tflm_sparse.packed.header import damaged
from tflm_sparse.packed.outline import Outline, Role, read_outline
from tflm_sparse.packed.program import VERSION, Program, is_program, one_step, read_program
from tflm_sparse.packed.record import AnyRecord, LayerRecord, read_record


@dataclass(frozen=True, eq=False)
class Opened:
    operator: Operator
    blob: bytes

    @property
    def is_lone_layer(self) -> bool:
        return not is_program(self.blob)

    @cached_property
    def program(self) -> Program:
        if not self.is_lone_layer:
            program = read_program(self.blob)
            if program.tensors != len(self.spaces):
                raise self.damaged("its tensors are not those of its program")
            return program
        record = LayerRecord(self.blob)
        header = record.header
        return one_step(self.blob, None, record.shape, header.scratch_bytes, header.target)

    @cached_property
    def spaces(self) -> list[Tensor]:
        """The program's tensors. A lone layer's last stands for the scratch that TFLM gives."""
        tensors = [*filter(None, self.operator.inputs[:-1]), *self.operator.outputs]
        if self.is_lone_layer:
            scratch = round_up(packed.read_header(self.blob).scratch_bytes, 4)
            tensors.append(Tensor((scratch,), TensorType.UINT8))
        return tensors

    @cached_property
    def as_program(self) -> bytes:
        return self.program.to_bytes() if self.is_lone_layer else self.blob

    @cached_property
    def results(self) -> list[Tensor]:
        """The tensors that outlast a run: its outputs, less the workspace, and its state."""
        outputs = self.operator.outputs
        if self.program.has_workspace and not self.is_lone_layer:
            outputs = outputs[:-1]
        return [*outputs, *(tensor for tensor in self.spaces if tensor.is_variable)]

    @cached_property
    def outline(self) -> Outline:
        try:
            return (
                self._lone_outline()
                if self.is_lone_layer
                else read_outline(self.program, self.spaces)
            )
        except DamagedOperator:
            raise
        except SparseError as error:
            raise DamagedOperator(self.operator.index, self.operator.name, error) from None

    @cached_property
    def records(self) -> list[AnyRecord]:
        """The record of each step."""
        return [read_record(self.program.item(step.record)) for step in self.program.steps]

    def table(self, step: int) -> AnyRecord | None:
        offset = self.program.steps[step].table
        return None if offset is None else read_record(self.program.item(offset))

    def label(self, operator: Operator) -> str:
        """How it runs one of the outline's operators: a layer's format, or the kind of record."""
        if (step := self._first_steps.get(operator)) is None:
            return "view" if operator.code in ops.RESHAPES else "merged"
        record = self.records[step]
        return (
            record.header.encoding.label if isinstance(record, LayerRecord) else record.NAME.lower()
        )

    @cached_property
    def _first_steps(self) -> dict[Operator, int]:
        return {role.operator: step for step, role in reversed([*enumerate(self.outline.roles)])}

    def damaged(self, cause: str) -> SparseError:
        return _damaged(self.operator, cause)

    def _lone_outline(self) -> Outline:
        source, output, _ = self.spaces
        layer = packed.unpack(self.blob, source.affine[0], output.affine[0])
        if (
            layer.kind is Kind.DEPTHWISE_CONV_2D
            and layer.geometry.groups != layer.geometry.channels
        ):
            raise damaged("it is depthwise, but not with one group for each channel")
        # The kernels go by the header, and a builtin operator by its tensors. They have to agree.
        operator = to_operator(layer, source, output)
        (site,) = find(Model([Subgraph([], [], [operator])]))
        if not site.layer or not _describes(packed.read_header(self.blob), site.layer):
            raise damaged("its header does not match its tensors")
        operator.index = self.operator.index
        return Outline([operator], [Role(operator, 0, (source, output))], {0: layer})


def packed_operator(blob: bytes, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Operator:
    constant = Tensor.constant(np.frombuffer(blob, np.uint8))
    return Operator(Op.CUSTOM, [*inputs, constant], [*outputs], custom_code=packed.OP_NAME)


def lone_layer_model(layer: Layer, blob: bytes) -> Model:
    """The counterpart of `layers.one_op_model` for a layer's packed form."""
    source, output = activations(layer)
    return Model([Subgraph([source], [output], [packed_operator(blob, [source], [output])])])


def is_packed(operator: Operator) -> bool:
    return operator.code == Op.CUSTOM and operator.custom_code == packed.OP_NAME


def opened(operator: Operator) -> Opened | None:
    """The operator read back, or None if it is not ours."""
    if not is_packed(operator):
        return None
    if not operator.inputs or None in operator.inputs:
        raise _damaged(operator, "it lacks an input")
    constant = operator.tensors[len(operator.inputs) - 1]
    if not constant.is_constant or constant.type != TensorType.UINT8:
        raise _damaged(operator, "its packed weights are not a uint8 constant")
    assert constant.data is not None
    found = Opened(operator, constant.data[: constant.nbytes])
    if found.blob[:2] == b"TS" and found.blob[2:3] > bytes([VERSION]):
        raise SparseError(
            f"op {operator.index} is in packed format {found.blob[2]}, and this release reads "
            f"up to format {VERSION}; upgrade tflm-sparse"
        )
    if found.is_lone_layer and (len(operator.inputs), len(operator.outputs)) != (2, 1):
        raise _damaged(operator, "it needs two inputs and one output")
    return found


def _describes(header: packed.Header, layer: Layer) -> bool:
    """Whether the header is the layer's. It need not state a stretch, and none of 0.1.0 does."""
    wanted = packed.make_header(layer, header.encoding, header.target, header.scratch_bytes)
    stretch = wanted.stretch if header.stretch else 0
    return header == replace(wanted, wide_rows=header.wide_rows, stretch=stretch)


def _damaged(operator: Operator, cause: str) -> SparseError:
    advice = f"it is damaged: {cause}. Convert the dense model again."
    return DamagedOperator(operator.index, operator.name, advice)
