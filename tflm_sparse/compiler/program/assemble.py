"""Assembles the converted model's operators from a graph and its memory plan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tflm_sparse.base.rounding import round_up
from tflm_sparse.compiler.memory.plan import MemoryPlan, PlacedChain
from tflm_sparse.compiler.opened import packed_operator
from tflm_sparse.compiler.program.kernels import StepKernel
from tflm_sparse.compiler.program.stretches import Graph, Stretch, results, spaces_of
from tflm_sparse.compiler.schedule.chains import TENSOR_ALIGNMENT
from tflm_sparse.compiler.schedule.tasks import Place, Task
from tflm_sparse.model import Operator, Tensor, TensorType
from tflm_sparse.packed.outline import Outline, Role, write_outline
from tflm_sparse.packed.program import NOWHERE, Command, Operand, Pool, Program, Step, Verb
from tflm_sparse.targets.cores import Target


@dataclass(frozen=True)
class Assembled:
    operators: list[Operator]
    programs: Mapping[Operator, Sequence[Task]]


def assemble(graph: Graph, plan: MemoryPlan, target: Target) -> Assembled:
    """The converted graph's operators. It also gives every tensor its `arena_offset`."""
    for tensor, buffer in graph.tensors.items():
        tensor.arena_offset = plan.buffers[buffer].offset if buffer in plan.buffers else None
    chains: dict[int, list[PlacedChain]] = {}
    for chain in plan.chains:
        chains.setdefault(chain.tasks[0].program, []).append(chain)
    operators, programs = [], {}
    for stretch in graph.stretches:
        operator = stretch.units[0].main
        if stretch.is_program:
            operator = _Assembler(stretch, chains[stretch.tasks[0].program], plan).operator(target)
            programs[operator] = stretch.tasks
        operators.append(operator)
    return Assembled(operators, programs)


class _Assembler:
    def __init__(self, stretch: Stretch, chains: Sequence[PlacedChain], plan: MemoryPlan) -> None:
        self._stretch, self._chains, self._plan, self._pool = stretch, chains, plan, Pool()
        self._spaces = spaces_of(stretch.tasks)
        self._outputs = len(results(stretch.tasks))
        inner = {task.outputs[0].buffer for task in stretch.tasks}
        extents = [plan.buffers[buffer] for buffer in inner if buffer.is_inner]
        extents += [scratch for chain in chains for scratch in chain.scratch if scratch.size]
        self._base = (
            min((e.offset for e in extents), default=0) // TENSOR_ALIGNMENT * TENSOR_ALIGNMENT
        )
        self._has_workspace = bool(extents)
        if extents:
            size = round_up(max(extent.offset + extent.size for extent in extents) - self._base, 4)
            self._spaces.append(Tensor((size,), TensorType.UINT8, arena_offset=self._base))
            self._outputs += 1

    def operator(self, target: Target) -> Operator:
        steps = [step for chain in self._chains for step in self._steps(chain)]
        units = self._stretch.units
        roles = [
            Role(t.operator, chain.scheduled.need, t.values)
            for chain in self._chains
            for t in chain.tasks
        ]
        outline = Outline([operator for unit in units for operator in unit.operators], roles)
        turned = {unit.main for unit in units if unit.is_turned}
        program = Program(
            target=target.code,
            tensors=len(self._spaces),
            has_workspace=self._has_workspace,
            steps=steps,
            commands=self._commands(),
            pool=bytes(self._pool.data),
            outline=write_outline(outline, self._spaces, self._pool.offsets, turned),
        )
        inputs = len(self._spaces) - self._outputs
        return packed_operator(program.to_bytes(), self._spaces[:inputs], self._spaces[inputs:])

    def _commands(self) -> list[Command]:
        commands: list[Command] = []
        for command in (command for chain in self._chains for command in chain.commands):
            if commands and commands[-1].verb is command.verb is Verb.WHOLE:
                command = Command(Verb.WHOLE, commands.pop().amount + command.amount)
            commands.append(command)
        return commands

    def _steps(self, chain: PlacedChain) -> Iterator[Step]:
        extents = self._plan.buffers
        rolling = {
            buffer: place
            for place, task in enumerate(chain.tasks, 1)
            if (buffer := task.outputs[0].buffer) in extents and extents[buffer].size < buffer.size
        }
        for task, scratch in zip(chain.tasks, chain.scratch, strict=True):
            kernel, output = task.kernel, task.outputs[0]
            assert isinstance(kernel, StepKernel)
            rolls = output.buffer in rolling
            yield Step(
                record=self._pool.add(kernel.record.to_bytes()),
                table=self._pool.add(kernel.table.to_bytes()) if kernel.table else None,
                rows=task.shape.rows,
                capacity=extents[output.buffer].size if rolls else task.shape.output.size,
                scratch=self._in_workspace(scratch.offset) if scratch.size else NOWHERE,
                scratch_bytes=scratch.size,
                output=self._operand(output),
                inputs=tuple(map(self._operand, task.inputs)),
                writers=tuple(rolling.get(place.buffer, 0) for place in task.inputs),
            )

    def _in_workspace(self, offset: int) -> Operand:
        return Operand(len(self._spaces), offset - self._base)

    def _operand(self, place: Place) -> Operand:
        tensor = place.buffer.tensor
        if tensor is None:
            return self._in_workspace(self._plan.buffers[place.buffer].offset + place.offset)
        if tensor.data is not None:
            return Operand(0, self._pool.add(tensor.data[: tensor.nbytes]) + place.offset)
        return Operand(1 + self._spaces.index(tensor), place.offset)
