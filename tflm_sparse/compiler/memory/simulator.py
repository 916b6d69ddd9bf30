"""Runs a planned model on paper, and fails if any read would find another value than it needs.

It takes nothing from the planner: only the programs' bytes, the tensors' offsets, and from the
tasks which value each operand stands for. Each byte of memory has a tag that says what it holds.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

import numpy as np

from tflm_sparse.base.errors import CheckFailed
from tflm_sparse.compiler.schedule.tasks import Buffer, Place, Task
from tflm_sparse.model import Operator, Subgraph, Tensor
from tflm_sparse.ops.layers import Kind
from tflm_sparse.ops.record import Shape
from tflm_sparse.packed.calls import Call, Extent, calls
from tflm_sparse.packed.program import Operand, Program, Step, read_program
from tflm_sparse.packed.record import AnyRecord, LayerRecord, read_record

_NOISE = -1 << 62


def simulate(
    subgraph: Subgraph, steps: Mapping[Operator, Sequence[Task]], buffers: Mapping[Tensor, Buffer]
) -> None:
    """Raises CheckFailed unless the programs, whose tasks are `steps`, work at the planned offsets
    and also with every tensor apart.
    """
    tensors = [t for t in subgraph.tensors if t.data is None and not t.is_variable and t.nbytes]
    apart = accumulate((tensor.nbytes for tensor in tensors), initial=0)
    for offsets in [tensor.arena_offset or 0 for tensor in tensors], apart:
        memory = _Memory(dict(zip(tensors, offsets, strict=False)), buffers)
        memory.write_tensors(subgraph.inputs)
        memory.read_tensors(subgraph.inputs, "the caller")
        for operator in subgraph.operators:
            if operator in steps:
                memory.run(operator, steps[operator])
            else:
                memory.write_tensors([*operator.outputs, *operator.intermediates])
                memory.read_tensors(operator.tensors, f"op {operator.index}")
        memory.read_tensors(subgraph.outputs, "the caller")


class _Memory:
    """An arena of tags. A byte's tag is its value's own number, plus its place in the value, less
    its address.

    So a run of bytes that lie in order has one tag.
    """

    def __init__(self, offsets: dict[Tensor, int], buffers: Mapping[Tensor, Buffer]) -> None:
        self._offsets, self._buffers = offsets, buffers
        size = max((offset + tensor.nbytes for tensor, offset in offsets.items()), default=0)
        self._tags = np.full(size, _NOISE, np.int64)
        self._numbers: dict[object, int] = {}

    def write_tensors(self, tensors: Iterable[Tensor]) -> None:
        for tensor in filter(self._offsets.__contains__, tensors):
            at = self._offsets[tensor]
            self._tags[at : at + tensor.nbytes] = self._number(self._buffers[tensor]) - at

    def read_tensors(self, tensors: Iterable[Tensor], reader: str) -> None:
        for tensor in filter(self._offsets.__contains__, tensors):
            at = self._offsets[tensor]
            self._expect(at, tensor.nbytes, self._number(self._buffers[tensor]) - at, reader)

    def run(self, operator: Operator, tasks: Sequence[Task]) -> None:
        *inputs, constant = operator.inputs
        assert constant and constant.data
        program = read_program(constant.data)
        records = [read_record(program.item(step.record)) for step in program.steps]
        spaces = [None, *inputs, *operator.outputs]
        rows = [0] * len(records)
        for call in calls(program, [record.shape for record in records]):
            self._call(program, call, records[call.step], tasks[call.step], spaces)
            rows[call.step] += call.rows
        if rows != [record.shape.rows for record in records]:
            raise CheckFailed("the memory plan leaves out some rows")

    def _call(
        self,
        program: Program,
        call: Call,
        record: AnyRecord,
        task: Task,
        spaces: Sequence[Tensor | None],
    ) -> None:
        step, name = program.steps[call.step], f"op {task.operator.index}"

        def address(operand: Operand, at: int, size: int) -> int | None:
            tensor = spaces[operand.space]
            if tensor is None or not size:
                return None
            if not 0 <= operand.offset + at <= tensor.nbytes - size:
                raise CheckFailed(f"the memory plan takes {name} outside its tensors")
            return self._offsets[tensor] + operand.offset + at if tensor in self._offsets else None

        def located(operand: Operand, extent: Extent, place: Place) -> tuple[int, int, int] | None:
            at = address(operand, extent.at, extent.end - extent.start)
            if at is None:
                return None
            tag = self._number(place.buffer) + place.offset + extent.start - at
            return at, extent.end - extent.start, tag

        if call.move and call.move.bytes:
            source, to, size = call.move
            source, to = (address(step.output, at, size) or 0 for at in (source, to))
            self._move(source, to, size)
        scratch = address(step.scratch, 0, step.scratch_bytes)
        if scratch is not None:
            self._use_scratch(scratch, step, call, record.shape, name)
        output = located(step.output, call.output, task.outputs[0])
        inputs = zip(step.inputs, call.inputs, task.inputs, record.shape.inputs, strict=True)
        for operand, extent, place, access in inputs:
            if read := located(operand, extent, place):
                self._expect(*read, name)
                if output and -output[1] < (distance := output[0] - read[0]) < read[1]:
                    same = record.shape.in_place and not distance and access == record.shape.output
                    if not (same or (not call.is_band and _shifts(record, distance, step))):
                        raise CheckFailed(f"the memory plan has {name} write over its input")
        if output:
            at, size, tag = output
            if scratch is not None and -step.scratch_bytes < scratch - at < size:
                raise CheckFailed(f"the memory plan has {name} write over its scratch")
            self._tags[at : at + size] = tag

    def _use_scratch(self, at: int, step: Step, call: Call, shape: Shape, name: str) -> None:
        tag = self._number((step, "scratch")) - at
        if call.done:
            self._expect(at, shape.carried_bytes, tag, name)
        self._tags[at : at + step.scratch_bytes] = tag

    def _move(self, source: int, to: int, size: int) -> None:
        self._tags[to : to + size] = self._tags[source : source + size] + (source - to)

    def _number(self, value: object) -> int:
        return self._numbers.setdefault(value, len(self._numbers) << 34)

    def _expect(self, at: int, size: int, tag: int, reader: str) -> None:
        if not (self._tags[at : at + size] == tag).all():
            raise CheckFailed(f"the memory plan overwrites a value before {reader} has read it")


def _shifts(record: AnyRecord, distance: int, step: Step) -> bool:
    """Whether it is a depthwise layer that can write its output this far from its input."""
    if not isinstance(record, LayerRecord) or record.header.kind is not Kind.DEPTHWISE_CONV_2D:
        return False
    header, shift = record.header, abs(distance)
    fours, ragged = divmod(shift, 4 * record.shape.output.alignment)
    is_plain = header.rows == header.geometry.channels and 0 < 4 * fours < header.rows
    return is_plain and not ragged and step.scratch_bytes >= shift * header.geometry.pixels
