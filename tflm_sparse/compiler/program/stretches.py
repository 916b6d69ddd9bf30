"""Divides a graph into programs and builtin operators, and lists the tasks of both."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from tflm_sparse.compiler.program.buffers import Pricing, Tensors, program_tasks
from tflm_sparse.compiler.program.units import Unit
from tflm_sparse.compiler.schedule.tasks import Lives, Place, Task
from tflm_sparse.model import Operator, Subgraph, Tensor
from tflm_sparse.packed.program import MAX_TENSORS

_KEEPS_ITS_OUTPUT = "CIRCULAR_BUFFER"
"""This operator shifts what it wrote in the last inference, so nothing else may use those bytes."""


@dataclass(frozen=True, eq=False)
class Stretch:
    """One operator of the converted graph."""

    units: Sequence[Unit]
    tasks: Sequence[Task]
    is_program: bool


@dataclass(frozen=True, eq=False)
class Graph:
    stretches: Sequence[Stretch]
    tasks: Sequence[Task]
    tensors: Tensors
    lives: Lives


def divide(
    subgraph: Subgraph,
    units: Sequence[Unit],
    kernel: Pricing,
    builtin: Callable[[Operator], tuple[int, int]],
    is_worth_it: Callable[[Stretch], bool],
) -> Graph:
    """The graph, with the programs that are worth it. `builtin` gives scratch and cycles."""
    tensors, results = Tensors(), results_of(subgraph)
    last_use = {t: at for at, unit in enumerate(units) for op in unit.operators for t in op.tensors}
    last_use |= dict.fromkeys(results, len(units))

    def as_builtin(run: Sequence[Unit]) -> Iterator[Stretch]:
        for operator in (operator for unit in run for operator in unit.operators):
            written = [*operator.outputs, *operator.intermediates]
            inputs, outputs = (
                [Place(tensors[t]) for t in side if t] for side in (operator.inputs, written)
            )
            task = Task(inputs, outputs, operator, None, *builtin(operator))
            yield Stretch([Unit(operator, [operator])], [task], is_program=False)

    def as_programs(start: int, end: int) -> Iterator[Stretch]:
        run = units[start:end]
        made = {tensor for unit in run for op in unit.operators for tensor in op.outputs}
        escaping = {tensor for tensor in made if last_use[tensor] >= end}
        stretch = Stretch(run, program_tasks(run, escaping, tensors, kernel, start), True)
        if len(spaces_of(stretch.tasks)) >= MAX_TENSORS and len(run) > 1:
            yield from as_programs(start, (start + end) // 2)
            yield from as_programs((start + end) // 2, end)
        elif len(spaces_of(stretch.tasks)) < MAX_TENSORS and stretch.tasks and is_worth_it(stretch):
            yield stretch
        else:
            yield from as_builtin(run)

    stretches: list[Stretch] = []
    for is_ours, places in groupby(range(len(units)), lambda at: bool(units[at].lowered)):
        start, *_, last = (span := list(places))[:1] + span
        stretches += (
            as_programs(start, last + 1) if is_ours else as_builtin(units[start : last + 1])
        )
    tasks = [task for stretch in stretches for task in stretch.tasks]
    lasting = [t for op in subgraph.operators if op.name == _KEEPS_ITS_OUTPUT for t in op.outputs]
    given, kept = ([tensors[t] for t in (*ends, *lasting)] for ends in (subgraph.inputs, results))
    return Graph(stretches, tasks, tensors, Lives(tasks, given, kept))


def results_of(subgraph: Subgraph) -> list[Tensor]:
    """The tensors that the caller may read after an inference."""
    return [*subgraph.outputs, *(t for t in subgraph.spare_tensors if t not in subgraph.inputs)]


def spaces_of(tasks: Sequence[Task]) -> list[Tensor]:
    """The tensors that a program's steps touch, but for constants. Its results come last."""
    places = [place for task in tasks for place in (*task.inputs, *task.outputs)]
    tensors = dict.fromkeys(place.buffer.tensor for place in places)
    written = results(tasks)
    return sorted((t for t in tensors if t and t.data is None), key=written.__contains__)


def results(tasks: Sequence[Task]) -> set[Tensor]:
    """The tensors that a program's steps make."""
    buffers = (task.outputs[0].buffer for task in tasks)
    return {buffer.tensor for buffer in buffers if buffer.tensor and buffer.in_arena}
