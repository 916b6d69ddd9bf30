"""Turns a schedule into a memory plan: each buffer's offset, and the commands that keep to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from tflm_sparse.base.rounding import round_up
from tflm_sparse.compiler.memory.placement import Block, Offsets, place_blocks, span_of
from tflm_sparse.compiler.schedule.chains import TENSOR_ALIGNMENT, Chain, Chains
from tflm_sparse.compiler.schedule.rhythm import Rhythm
from tflm_sparse.compiler.schedule.search import cycles_of, need_of
from tflm_sparse.compiler.schedule.tasks import Buffer, Task
from tflm_sparse.packed.program import Command, Verb


@dataclass(frozen=True)
class Extent:
    offset: int
    size: int


@dataclass(frozen=True)
class PlacedChain:
    tasks: Sequence[Task]
    scratch: Sequence[Extent]
    """The scratch of each task."""
    commands: Sequence[Command]
    scheduled: Chain


@dataclass(frozen=True)
class MemoryPlan:
    """Where everything lies, in offsets that count from the start of the arena."""

    buffers: dict[Buffer, Extent]
    """Each buffer's place. One that rolls gets less than its size."""
    chains: Sequence[PlacedChain]
    size: int
    cycles: int


@dataclass(frozen=True)
class _Layout:
    chain: Chain
    rhythms: list[Rhythm]
    """The forward rhythm, and the backward one if placement may choose. Empty for whole calls."""
    scratch: list[Block]


def lay_out(chains: Chains, schedule: Sequence[Chain]) -> MemoryPlan:
    lives = chains.lives
    times = [-1, *(time for time, chain in enumerate(schedule) for _ in chain.variants)]
    times.append(len(schedule))
    blocks = {
        buffer: Block(
            round_up(buffer.size, 4),
            first=times[lives.first[buffer] + 1],
            last=times[lives.last[buffer] + 1],
            alignment=TENSOR_ALIGNMENT if buffer.tensor else 4,
        )
        for buffer in lives.buffers
    }
    sizes = {buffer: buffer.size for buffer in blocks}
    layouts = [_layout(chains, chain, time) for time, chain in enumerate(schedule)]
    for layout in layouts:
        for buffer, capacity in _capacities(chains, layout):
            sizes[buffer], blocks[buffer].size = capacity, round_up(capacity, 4)
        if overlap := layout.chain.overlap:
            blocks[overlap.output].allow(blocks[overlap.source], _distances(layout))
    scratch = dict.fromkeys(block for layout in layouts for block in layout.scratch if block.size)
    offsets = place_blocks([*blocks.values(), *scratch], need_of(schedule))
    extents = {buffer: Extent(offsets[block], sizes[buffer]) for buffer, block in blocks.items()}
    placed = [_placed(chains, layout, extents, offsets) for layout in layouts]
    return MemoryPlan(extents, placed, span_of(offsets), cycles_of(schedule))


def _layout(chains: Chains, chain: Chain, time: int) -> _Layout:
    tasks = chains.tasks[chain.first : chain.end]
    rhythms = [Rhythm()] if chain.is_banded else []
    even = (not t.shape.rows % access.repeat for t in tasks for access in t.shape.inputs)
    if rhythms and chain.overlap and all(even):
        rhythms.append(Rhythm(backward=True))
    for rhythm in rhythms:
        for task, variant in zip(tasks, chain.variants, strict=True):
            rhythm.add(task, variant)
    alignment = 4 if tasks[0].kernel else TENSOR_ALIGNMENT
    most = max(variant.scratch_bytes for variant in chain.variants)
    common = Block(round_up(most, alignment), time, time, alignment)
    carried = [task.shape.carried_bytes if rhythms else 0 for task in tasks]
    scratch = [Block(round_up(size, 4), time, time) if size else common for size in carried]
    return _Layout(chain, rhythms, scratch)


def _capacities(chains: Chains, layout: _Layout) -> Iterator[tuple[Buffer, int]]:
    """Yields each buffer that rolls, with a capacity that suits either direction of the chain."""
    for forward in layout.rhythms[:1]:
        for buffer, writer in forward.writers.items():
            if chains.lives.last[buffer] < layout.chain.end and chains.can_roll(buffer, forward):
                yield buffer, max(rhythm.capacity(writer) for rhythm in layout.rhythms)


def _distances(layout: _Layout) -> list[tuple[float, float]]:
    """The ranges in which the overlapping output's offset less its source's may lie.

    For bands, there is one range for each rhythm.
    """
    assert layout.chain.overlap
    (source, output), shift = layout.chain.overlap, layout.chain.variants[0].shift
    if not layout.rhythms:
        return [(distance, distance) for distance in {-shift, shift}]
    forward, *backward = (rhythm.lead(source, rhythm.writers[output]) for rhythm in layout.rhythms)
    return [(-inf, forward), *((source.size - output.size - lead, inf) for lead in backward)]


def _placed(
    chains: Chains, layout: _Layout, extents: dict[Buffer, Extent], offsets: Offsets
) -> PlacedChain:
    chain, rhythms = layout.chain, layout.rhythms
    tasks = chains.tasks[chain.first : chain.end]
    scratch = [Extent(offsets.get(block, 0), block.size) for block in layout.scratch]
    if not rhythms:
        return PlacedChain(tasks, scratch, [Command(Verb.WHOLE, 1)], chain)
    rhythm = rhythms[0]
    if chain.overlap:
        source, output = (extents[buffer] for buffer in chain.overlap)
        distance = output.offset - source.offset
        if not -output.size < distance < source.size:
            if len(tasks) == 1:  # There was room after all.
                return PlacedChain(tasks, scratch, [Command(Verb.WHOLE, 1)], chain)
        elif distance > _distances(layout)[0][1]:
            rhythm = rhythms[1]
    return PlacedChain(tasks, scratch, list(_commands(rhythm, extents)), chain)


def _commands(rhythm: Rhythm, extents: dict[Buffer, Extent]) -> Iterator[Command]:
    """Yields the chain's commands. A buffer rolls only when the next band would not fit it."""
    stages = rhythm.stages
    yield Command(Verb.BACKWARD if rhythm.backward else Verb.FORWARD, len(stages))
    origins = [0] * len(stages)
    calls = [
        np.stack([stage.rows, *stage.written, rhythm.held(place)], axis=1).tolist()
        for place, stage in enumerate(stages)
    ]
    for place, number in rhythm.order():
        rows, start, end, held = calls[place][number]
        buffer = stages[place].output
        if end - origins[place] > extents[buffer].size:
            origins[place] = held
            yield Command(Verb.KEEP, start - held)
        yield Command(Verb.BAND, rows, place)
