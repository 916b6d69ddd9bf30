"""Cycle models: the time that a run of executed instructions takes, at zero wait states.

The baselines in benchmarks/ were counted with these very timings. Changing one means measuring
them again.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tflm_sparse.run.emulator.program import Instruction, Kind


@dataclass(frozen=True)
class CycleModel:
    cycles: Callable[[Sequence[Instruction]], int]
    splits_unaligned: bool = False
    """Whether an unaligned load or store takes a cycle for each aligned piece after the first."""


REFILL = 2
"""Cycles to refill the pipeline after a taken branch."""
DIVIDE = 7

_M4_CYCLES = {
    Kind.LOAD_PAIR: 3,
    Kind.STORE_PAIR: 3,
    Kind.FLOAT_TRANSFER: 2,
    Kind.DIVIDE: DIVIDE,
}
_M4_BLOCKING = {Kind.LOAD_BRANCH: 5, Kind.TABLE_BRANCH: 6}
"""The cycles of the branches that include the refill, wherever they land."""
_COMPUTES = {Kind.OTHER, Kind.MULTIPLY, Kind.DIVIDE}


def cortex_m4(run: Sequence[Instruction]) -> int:
    """A run's cycles, by the timings of the Cortex-M4 Technical Reference Manual."""
    cycles = 0
    previous = None
    for instruction in run:
        if previous and previous.end != instruction.address:
            cycles += REFILL
            previous = None
        # Nothing forwards a computed value to the address unit.
        if previous and previous.kind in _COMPUTES:
            cycles += any(register in instruction.addressing for register in previous.writes)
        if instruction.kind in _M4_BLOCKING:
            cycles += _M4_BLOCKING[instruction.kind]
            previous = None
        else:
            cycles += _m4_cycles(instruction, previous)
            previous = instruction
    return cycles


def _m4_cycles(instruction: Instruction, previous: Instruction | None) -> int:
    # A load or store overlaps the load before it, unless it needs that load for its address.
    overlaps = (
        previous is not None
        and previous.kind is Kind.LOAD
        and not previous.writes_back
        and previous.writes[0] not in instruction.addressing
    )
    match instruction.kind:
        case Kind.LOAD:
            return 1 if overlaps else 2
        case Kind.STORE:
            return 1 if overlaps or len(instruction.addressing) == 1 else 2
        case Kind.MULTIPLE:
            return 1 + instruction.words
        case Kind.IF_THEN:  # folds onto a 16-bit instruction
            return 0 if previous and previous.size == 2 else 1
        case kind:
            return _M4_CYCLES.get(kind, 1)


_M55_PIPES = {
    Kind.LOAD: "memory",
    Kind.LOAD_BRANCH: "memory",
    Kind.STORE: "memory",
    Kind.LOAD_PAIR: "memory",
    Kind.STORE_PAIR: "memory",
    Kind.MULTIPLE: "memory",
    Kind.FLOAT_TRANSFER: "memory",
    Kind.VECTOR_TRANSFER: "memory",
    Kind.VECTOR_MULTIPLY: "multiply",
    Kind.VECTOR_OTHER: "integer",
}


def cortex_m55(run: Sequence[Instruction]) -> int:
    """A run's cycles, issued singly: each waits for its operands and pipe. Loop ends are free."""
    now = 0
    previous = None
    free_at: defaultdict[str, int] = defaultdict(int)  # by pipe and by register
    for instruction in run:
        if previous and previous.end != instruction.address and previous.kind is not Kind.LOOP_END:
            now += REFILL
        previous = instruction
        if instruction.kind is Kind.LOOP_END:
            continue
        busy, latency, issue = _m55_cycles(instruction)
        now = max([now, *(free_at[register] for register in instruction.reads)])
        if pipe := _M55_PIPES.get(instruction.kind):
            now = max(now, free_at[pipe])
            free_at[pipe] = now + busy
        for register in instruction.writes:
            free_at[register] = now + latency
        now += issue
    return now


def _m55_cycles(instruction: Instruction) -> tuple[int, int, int]:
    """Cycles until the pipe is free, until the result is ready, and until the next issue."""
    if instruction.lanes:  # one lane a cycle
        return instruction.lanes, instruction.lanes - 1, instruction.lanes - 1
    match instruction.kind:
        case Kind.VECTOR_MULTIPLY:
            to_scalar = instruction.writes and not instruction.writes[0].startswith("q")
            return 2, 3 if to_scalar else 2, 1
        case Kind.VECTOR_TRANSFER | Kind.VECTOR_OTHER:
            return 1 if instruction.moves_scalar else 2, 1, 1
        case Kind.MULTIPLE:  # two words a cycle
            beats = max(1, (instruction.words + 1) // 2)
            return beats, 1, beats
        case Kind.DIVIDE:
            return DIVIDE, 1, DIVIDE
        case Kind.LOAD | Kind.LOAD_BRANCH | Kind.LOAD_PAIR | Kind.MULTIPLY:
            return 1, 2, 1
        case _:
            return 1, 1, 1


MODELS: dict[str | None, CycleModel] = {
    "cortex-m4": CycleModel(cortex_m4, splits_unaligned=True),
    "cortex-m55": CycleModel(cortex_m55),
}
"""The cycle models by `Target.timing`, for the cores whose unit is cycles."""
