"""Chains: consecutive tasks that run together, with the memory and the cycles that they take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from tflm_sparse.base.rounding import round_up
from tflm_sparse.compiler.schedule.rhythm import Rhythm
from tflm_sparse.compiler.schedule.tasks import Buffer, Lives, Task, Variant
from tflm_sparse.packed.program import MAX_CHAIN

TENSOR_ALIGNMENT = 16
_MOST_CALLS = 4096
"""The most calls of one step. More would be slow to plan and to run."""


class Overlap(NamedTuple):
    """An output that may lie over an input which the chain is the last to read."""

    source: Buffer
    output: Buffer


class ChainPrices(NamedTuple):
    """The cycles that steps spend on running together."""

    turn: float
    """The cycles of a call that follows one of another step."""
    roll: float
    rolled_byte: float


@dataclass(frozen=True)
class Chain:
    first: int
    """The number of its first task."""
    variants: tuple[Variant, ...]
    need: int
    """The bytes of the arena that are in use while it runs."""
    cycles: int
    overlap: Overlap | None = None
    is_banded: bool = False

    @property
    def end(self) -> int:
        return self.first + len(self.variants)


class Chains:
    """Finds the ways to run the tasks from any one of them on."""

    def __init__(self, tasks: Sequence[Task], lives: Lives, prices: ChainPrices) -> None:
        self.tasks, self.lives, self._prices = tasks, lives, prices
        self._banding = cache(self._best_banding)

    def whole(self, number: int) -> Iterator[Chain]:
        """The task in one call, with each amount of scratch. The last is the fastest."""
        task, held = self.tasks[number], self._held(number)
        overlap = None
        if task.kernel and task.shape.in_place:
            accesses = zip(task.inputs, task.shape.inputs, strict=True)
            alike = [place.buffer for place, access in accesses if access == task.shape.output]
            overlap = next((o for o in self._overlaps(number, number) if o.source in alike), None)
            if overlap and overlap.source in self.lives.pieced:
                overlap = None
        for variant in task.whole:
            need = held + variant.scratch_bytes - (overlap.source.size if overlap else 0)
            yield Chain(number, (variant,), need, variant.cycles, overlap)

    def in_place(self, number: int) -> Iterator[Chain]:
        """The task by itself, writing over its input."""
        task, overlaps = self.tasks[number], self._overlaps(number, number)
        if not (task.kernel and overlaps):
            return
        source, output = overlap = overlaps[0]
        if source not in self.lives.pieced:
            for variant in task.kernel.shifts():
                if not (source.tensor and output.tensor and variant.shift % TENSOR_ALIGNMENT):
                    need = self._held(number) - min(source.size, output.size) + variant.shift
                    need += variant.scratch_bytes
                    yield Chain(number, (variant,), need, variant.cycles, overlap)
        savings: dict[int, tuple[int, Overlap | None]] = {}
        for variant in self._bandings(task):
            if variant.band not in savings:
                rhythm = Rhythm()
                rhythm.add(task, variant)
                savings[variant.band] = self._best_overlap(rhythm, overlaps)
            saving, best = savings[variant.band]
            if best:
                need = self._held(number) - saving + variant.scratch_bytes + _carried(task)
                yield Chain(number, (variant,), need, variant.cycles, best, is_banded=True)

    def fused(
        self, first: int, prices: Sequence[float], most_need: int, spare: float
    ) -> Iterator[Chain]:
        """Chains of several tasks, with the bands that suit each price of a byte in cycles.

        The search ends at `most_need` bytes, or at `spare` cycles more than whole calls take.
        """
        numbers = range(first, self._reach(first))
        choices = (tuple(self._banding(number, price) for number in numbers) for price in prices)
        for variants in dict.fromkeys(choices):
            yield from self._fused(first, variants, most_need, spare)

    def can_roll(self, buffer: Buffer, rhythm: Rhythm) -> bool:
        """Whether a buffer that the chain is the last to read needs only its current lines."""
        return buffer in rhythm.writers and not buffer.tensor and buffer not in self.lives.pieced

    def _fused(
        self, first: int, variants: Sequence[Variant | None], most_need: int, spare: float
    ) -> Iterator[Chain]:
        rhythm, lives = Rhythm(), self.lives
        held, scratch, cycles, fastest, inner = lives.cut[first], 0, 0, 0, 0
        rolling: set[Buffer] = set()
        for number, variant in enumerate(variants, first):
            task = self.tasks[number]
            if not variant or not self._can_follow(task, rhythm):
                return
            stage = rhythm.add(task, variant)
            cycles += stage.cycles() + round(self._prices.turn * len(stage.rows))
            fastest += task.whole[-1].cycles
            scratch = max(scratch, variant.scratch_bytes)
            held += lives.born[number] + _carried(task)
            for buffer in dict.fromkeys(place.buffer for place in task.inputs):
                if lives.last[buffer] == number and self.can_roll(buffer, rhythm):
                    capacity, moving = self._rolled(rhythm, rhythm.writers[buffer])
                    held, cycles = held - buffer.size + capacity, cycles + moving
                    rolling.add(buffer)
            born = sum(buffer.size for buffer in rhythm.writers if buffer not in rolling)
            if cycles - fastest > spare or held - born + scratch >= most_need:
                return
            if inner > max(lives.cut[first], lives.cut[number + 1]):
                saving, overlap = self._best_overlap(rhythm, self._overlaps(first, number))
                chosen = tuple(stage.variant for stage in rhythm.stages)
                yield Chain(first, chosen, held + scratch - saving, cycles, overlap, is_banded=True)
            inner = max(inner, lives.cut[number + 1])

    def _reach(self, first: int) -> int:
        """The end of the longest chain from here that hides a cut larger than both of its own."""
        cut, end, inner = self.lives.cut, first, 0
        if cut[first + 1] < cut[first]:
            return first  # A chain that starts one task later needs less.
        for number in range(first + 1, min(first + MAX_CHAIN, len(self.tasks))):
            if self.tasks[number].program != self.tasks[first].program:
                break
            inner = max(inner, cut[number])
            if inner > max(cut[first], cut[number + 1]):
                end = number + 1
        return end

    def _can_follow(self, task: Task, rhythm: Rhythm) -> bool:
        """Whether it reads what the chain writes line by line, and no variable is in the way."""
        for (buffer, _), access in zip(task.inputs, task.shape.inputs, strict=True):
            if buffer in rhythm.writers:
                writer = rhythm.stages[rhythm.writers[buffer]].task
                if buffer in self.lives.pieced or not (
                    access.stride and writer.shape.output.stride
                ):
                    return False
        return task.outputs[0].buffer.in_arena

    def _bandings(self, task: Task) -> list[Variant]:
        return [v for v in task.banded if v.band * _MOST_CALLS >= task.shape.rows]

    def _best_banding(self, number: int, price: float) -> Variant | None:
        """The task's cheapest banded variant at this price of a byte, for its lines and scratch."""
        task = self.tasks[number]
        if not (variants := self._bandings(task)):
            return None
        accesses = (*task.shape.inputs, task.shape.output)
        line = sum(access.bytes * access.stride / access.repeat for access in accesses)
        return min(variants, key=lambda v: v.cycles + price * (v.band * line + v.scratch_bytes) / 2)

    def _held(self, number: int) -> int:
        return self.lives.cut[number] + self.lives.born[number]

    def _rolled(self, rhythm: Rhythm, place: int) -> tuple[int, int]:
        """The bytes of a rolling buffer, and at most the cycles that moving its lines takes."""
        (start, end), held = rhythm.stages[place].written, rhythm.held(place)
        kept = start - held
        moving = self._prices.roll * np.count_nonzero(kept) + self._prices.rolled_byte * int(
            kept.sum()
        )
        return round_up(int((end - held).max()), 4), round(moving)

    def _overlaps(self, first: int, last: int) -> list[Overlap]:
        """The pairs that a chain of these tasks might overlap, those that save the most first."""
        lives, tasks = self.lives, self.tasks[first : last + 1]
        read = dict.fromkeys(place.buffer for task in tasks for place in task.inputs)
        sources = [
            b for b in read if b.in_arena and lives.first[b] < first and lives.last[b] <= last
        ]
        written = (task.outputs[0].buffer for task in tasks if task.kernel)
        outputs = [
            b
            for b in written
            if b.in_arena and b not in lives.pieced and (b.tensor or lives.last[b] > last)
        ]
        pairs = [Overlap(source, output) for source in sources for output in outputs]
        return sorted(pairs, key=lambda pair: -min(pair.source.size, pair.output.size))[:2]

    def _best_overlap(self, rhythm: Rhythm, pairs: list[Overlap]) -> tuple[int, Overlap | None]:
        best: tuple[int, Overlap | None] = 0, None
        for source, output in pairs:
            lead = min(rhythm.lead(source, rhythm.writers[output]), 0) // 4 * 4
            saving = source.size + output.size - max(source.size - lead, output.size)
            if saving > best[0]:
                best = saving, Overlap(source, output)
        return best


def _carried(task: Task) -> int:
    return round_up(task.shape.carried_bytes, 4)
