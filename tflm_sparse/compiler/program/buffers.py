"""Turns units into tasks over buffers. A view or a join shares a buffer, or else is copied."""

from collections.abc import Callable, Sequence, Set

from tflm_sparse.compiler.program.units import Unit
from tflm_sparse.compiler.schedule.tasks import Buffer, Kernel, Place, Task
from tflm_sparse.model import Operator, Tensor
from tflm_sparse.ops import copies
from tflm_sparse.ops.record import Compute, Join, View
from tflm_sparse.ops.tables import Table
from tflm_sparse.packed.record import AnyRecord

Pricing = Callable[[AnyRecord, Table | None], Kernel]


class Tensors(dict[Tensor, Buffer]):
    """The buffer of each tensor that TFLM knows of, or that is a constant."""

    def __missing__(self, tensor: Tensor) -> Buffer:
        self[tensor] = Buffer(tensor)
        return self[tensor]


def program_tasks(
    units: Sequence[Unit], escaping: Set[Tensor], tensors: Tensors, kernel: Pricing, number: int
) -> list[Task]:
    """The steps of one program. What lies outside it reads the `escaping` tensors."""
    builder = _Builder(escaping, tensors, kernel)
    for unit in units:
        for item in unit.lowered:
            if isinstance(item, Compute):
                builder.compute(item, unit.table if item is unit.lowered[-1] else None, unit.main)
            elif isinstance(item, View):
                builder.view(item, unit.main)
            else:
                builder.join(item, unit.main)
    for task in builder.tasks:
        task.inputs, task.outputs = (
            [*map(builder.resolved, p)] for p in (task.inputs, task.outputs)
        )
        task.program = number
    return builder.tasks


class _Builder:
    def __init__(self, escaping: Set[Tensor], tensors: Tensors, kernel: Pricing) -> None:
        self._escaping, self._tensors, self._kernel = escaping, tensors, kernel
        self.tasks: list[Task] = []
        self._places: dict[Tensor, Place] = {}
        self._inside: dict[Buffer, Place] = {}
        """Where a buffer has gone, now that it is a part of another."""

    def resolved(self, place: Place) -> Place:
        while place.buffer in self._inside:
            outer = self._inside[place.buffer]
            place = Place(outer.buffer, outer.offset + place.offset)
        return place

    def compute(self, item: Compute, table: Table | None, operator: Operator) -> None:
        inputs = [self._read(tensor) for tensor in item.inputs]
        assert isinstance(item.record, AnyRecord)
        kernel = self._kernel(item.record, table)
        values = [*item.inputs, item.output]
        self.tasks.append(Task(inputs, [self._new(item.output)], operator, kernel, values=values))

    def view(self, item: View, operator: Operator) -> None:
        buffer, offset = self._read(item.source)
        place, size = Place(buffer, offset + item.offset), item.output.nbytes
        if not self._is_outside(item.output):
            self._places[item.output] = place
        elif not self._move_into(self._new(item.output), place, size):
            self._copy(place, self._places[item.output], size, operator)

    def join(self, item: Join, operator: Operator) -> None:
        buffer, offset = self._new(item.output)
        for tensor in item.inputs:
            piece, size = Place(buffer, offset), tensor.nbytes
            if size and not self._move_into(piece, self._read(tensor), size):
                self._copy(self._read(tensor), piece, size, operator)
            offset += size

    def _is_outside(self, tensor: Tensor) -> bool:
        return tensor in self._escaping or tensor.is_variable

    def _read(self, tensor: Tensor) -> Place:
        if tensor in self._places:
            return self.resolved(self._places[tensor])
        return Place(self._tensors[tensor])

    def _new(self, tensor: Tensor) -> Place:
        buffer = self._tensors[tensor] if self._is_outside(tensor) else Buffer(tensor, True)
        self._places[tensor] = Place(buffer)
        return self._places[tensor]

    def _move_into(self, destination: Place, value: Place, size: int) -> bool:
        """Has whatever writes the value write it at `destination`, if it has a buffer to itself."""
        is_own = not value.buffer.tensor and value.buffer.size == size
        if not is_own or value.buffer is destination.buffer or not destination.buffer.in_arena:
            return False
        self._inside[value.buffer] = destination
        return True

    def _copy(self, source: Place, destination: Place, size: int, operator: Operator) -> None:
        kernel = self._kernel(copies.contiguous(size), None)
        self.tasks.append(Task([source], [destination], operator, kernel))
