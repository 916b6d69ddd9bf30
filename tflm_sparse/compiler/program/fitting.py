"""Chooses among a graph's schedules by what the goal lets RAM cost, and by the arena's limit."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from tflm_sparse.compiler.memory.plan import MemoryPlan, lay_out
from tflm_sparse.compiler.schedule.chains import Chains
from tflm_sparse.compiler.schedule.search import Schedule, Search, cycles_of, need_of
from tflm_sparse.model import Tensor

SLACKS = {"speed": 0.002, "balanced": 0.025, "size": 0.025, "ram": 0.135}
"""The share of the cycles that each goal spends on RAM: 3% and 15%, less the estimates' error."""
_MOST_TRIES = 12
_STARVED = 1.15


@dataclass(frozen=True)
class Peak:
    """Where a plan needs the most memory."""

    op_index: int
    operator: str
    tensor: Tensor
    """The largest tensor that is held whole there."""
    role: str
    """The tensor's role: the model's "input" or "output", or the operator's "result"."""


def least_arena(chains: Chains, goal: str) -> MemoryPlan:
    search = Search(chains, SLACKS[goal])
    smallest = lay_out(chains, search.smallest())
    # Alignment leaves gaps, which can undo a saving of a few bytes.
    faster = search.fastest_within(smallest.size)
    if faster and cycles_of(faster) < smallest.cycles:
        return min(lay_out(chains, faster), smallest, key=lambda plan: plan.size)
    return smallest


def fastest_within(chains: Chains, excess: Callable[[MemoryPlan], int]) -> MemoryPlan:
    """The fastest plan with no `excess` of arena, or else the smallest that there is."""
    search = Search(chains, inf)
    schedule: Schedule | None = search.fastest
    for _ in range(_MOST_TRIES):
        if schedule is None:
            break
        plan = lay_out(chains, schedule)
        if (over := excess(plan)) <= 0:
            return plan
        schedule = search.fastest_within(min(need_of(schedule) - 1, plan.size - over))
    return lay_out(chains, search.smallest())


def starved(plan: MemoryPlan) -> dict[int, int]:
    """The scratch of each operator, by its index, that the plan slows down much for want of it."""
    return {
        task.operator.index or 0: variant.scratch_bytes
        for chain in plan.chains
        for task, variant in zip(chain.tasks, chain.scheduled.variants, strict=True)
        if task.kernel
        and variant.cycles > _STARVED * task.variants(variant.band)[-1].cycles
        and not variant.shift
    }


def peak_of(chains: Chains, plan: MemoryPlan) -> Peak | None:
    lives, start, fullest = chains.lives, 0, (0, 0, 0)
    for chain in plan.chains:
        fullest = max(fullest, (chain.scheduled.need, -start, len(chain.tasks)))
        start += len(chain.tasks)
    first, end = -fullest[1], fullest[2] - fullest[1]
    held = [b for b in lives.buffers if lives.first[b] < end and lives.last[b] >= first]
    if not held:
        return None
    largest = max(held, key=lambda b: (plan.buffers[b].size == b.size, b.size))
    operator = chains.tasks[max(lives.first[largest], first)].operator
    is_output = lives.last[largest] == len(chains.tasks)
    role = "input" if lives.first[largest] < 0 else "output" if is_output else "result"
    return Peak(operator.index or 0, operator.name, largest.value, role)
