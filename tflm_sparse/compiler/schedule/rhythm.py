"""In what order the calls of a chain run, and what each buffer must hold meanwhile.

Time is the share of the chain's inputs that has been read. A call runs as soon as the lines that it
reads are there, so a step that is added never changes the times of those before it. Each step has
times for more calls than it makes, which keeps the later steps in pace at the image's end.

A chain that runs from the last rows is worked out as a forward one over mirrored operands.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.compiler.schedule.tasks import Buffer, Task, Variant
from tflm_sparse.ops.record import Access

Array = NDArray[Any]
_NEVER = 1 << 60
"""The next byte that a step reads, once it has made all its calls."""


@dataclass(frozen=True, eq=False)
class Stage:
    """A step of a chain. Each array has an item for each call."""

    task: Task
    variant: Variant
    rows: Array
    times: Array
    written: tuple[Array, Array]
    """The start and the end of the output's bytes."""
    pace: Array
    edges: Array
    """`pace` and `edges` are `times` and the end of `written`, continued past the last call."""

    @property
    def output(self) -> Buffer:
        return self.task.outputs[0].buffer

    def cycles(self) -> int:
        assert self.task.kernel
        price, scratch, rows = self.task.kernel.cycles, self.variant.scratch_bytes, self.rows
        ends = {0: int(rows[0]), len(rows) - 1: int(rows[-1])}
        inner = (len(rows) - len(ends)) * price(self.variant.band, scratch)
        return inner + sum(price(count, scratch) for count in ends.values())


class Rhythm:
    def __init__(self, backward: bool = False) -> None:
        self.backward = backward
        self.stages: list[Stage] = []
        self.writers: dict[Buffer, int] = {}
        """The place in the chain of the step that writes each buffer."""
        self._readers: dict[Buffer, list[tuple[int, Array]]] = {}

    def add(self, task: Task, variant: Variant) -> Stage:
        """Appends a step. It may not read only a piece of one of the chain's own outputs."""
        shape, band = task.shape, variant.band
        reads = [
            (buffer, *self._oriented(access, shape.rows, buffer, offset))
            for (buffer, offset), access in zip(task.inputs, shape.inputs, strict=True)
        ]
        first = self._first_band(band, [(buffer, access) for buffer, access, _ in reads])
        count = 1 + ceil_div(max(shape.rows - first, 0), band)
        ends = first + band * np.arange(2 * count + 2)
        real_ends = np.minimum(ends[:count], shape.rows)
        starts = np.maximum(ends[:count] - band, 0)
        pace = np.zeros(len(ends))
        for buffer, access, offset in reads:
            np.maximum(pace, self._ready(buffer, access, ends), out=pace)
            needed = np.append(offset + _start(access, starts), _NEVER)
            self._readers.setdefault(buffer, []).append((len(self.stages), needed))
        output, offset = self._oriented(shape.output, shape.rows, *task.outputs[0])
        edges = _end(output, ends)
        written = offset + _start(output, starts), offset + np.minimum(edges[:count], output.size)
        stage = Stage(task, variant, real_ends - starts, pace[:count], written, pace, edges)
        self.writers[stage.output] = len(self.stages)
        self.stages.append(stage)
        return stage

    def held(self, place: int) -> Array:
        """The first byte of a step's output that a later call still reads, for each call."""
        stage = self.stages[place]
        return np.asarray(np.minimum(self._unread(stage.output, place), stage.written[0]))

    def capacity(self, place: int) -> int:
        """The least that a step's buffer can be, if the chain alone reads it."""
        return int((self.stages[place].written[1] - self.held(place)).max())

    def lead(self, source: Buffer, place: int) -> int:
        """The most by which a step's output may start after `source`, whose spent bytes it reuses.

        It is negative if the output must start before. In a backward chain, read "end" for
        "start", and swap "before" and "after".
        """
        room = self._unread(source, place) - self.stages[place].written[1]
        return min(int(room.min()), source.size)

    def order(self) -> list[tuple[int, int]]:
        """Every call in running order, as its step's place and its own number."""
        calls = [
            (time, place, number)
            for place, stage in enumerate(self.stages)
            for number, time in enumerate(stage.times.tolist())
        ]
        return [(place, number) for _, place, number in sorted(calls)]

    def _unread(self, buffer: Buffer, place: int) -> Array:
        """The first byte of `buffer` that is still needed, during each call of a step."""
        times = self.stages[place].times
        first = np.full(len(times), _NEVER)
        for reader, needed in self._readers.get(buffer, ()):
            if reader == place:
                upcoming = needed[:-1]
            else:
                others = self.stages[reader].times
                upcoming = needed[others.searchsorted(times, "left" if reader > place else "right")]
            np.minimum(first, upcoming, out=first)
        return first

    def _oriented(
        self, access: Access, rows: int, buffer: Buffer, offset: int
    ) -> tuple[Access, int]:
        if not self.backward:
            return access, offset
        overhang = (rows - 1) // access.repeat * access.stride - access.pad + access.reach
        return replace(access, pad=overhang - access.count), buffer.size - offset - access.size

    def _first_band(self, band: int, reads: list[tuple[Buffer, Access]]) -> int:
        """The rows of a first call that lets each later one end where a call that feeds it does."""
        fed = [(self.writers[b], access) for b, access in reads if b in self.writers]
        if not fed:
            return band
        writer, access = max(fed, key=lambda pair: pair[0])
        lines = self.stages[writer].edges // access.bytes + access.pad - access.reach
        ready = (lines[lines >= 0] // access.stride + 1) * access.repeat
        if not len(ready):
            return band
        fitting = int(ready.searchsorted(band, "right"))
        return int(ready[fitting - 1]) if fitting else (int(ready[0]) - 1) % band + 1

    def _ready(self, buffer: Buffer, access: Access, ends: Array) -> Array:
        """When each call's lines of an input are there."""
        if not access.stride:
            return np.zeros(1)
        wanted = _end(access, ends)
        if buffer not in self.writers:
            return np.asarray(wanted / access.size)
        source = self.stages[self.writers[buffer]]
        call = np.minimum(source.edges.searchsorted(wanted), len(source.edges) - 2)
        # The calls that one band releases spread out until the next, so that theirs are read first.
        share = (wanted - wanted[call.searchsorted(call)]) / (source.edges[1] - source.edges[0])
        now, following = source.pace[call], source.pace[call + 1]
        return np.asarray(now + (following - now) * np.minimum(share, 0.999))


def _start(access: Access, firsts: Array) -> Array:
    lines = firsts // access.repeat * access.stride - access.pad
    return np.asarray(np.minimum(np.maximum(lines, 0), access.count) * access.bytes)


def _end(access: Access, ends: Array) -> Array:
    """Where the bytes for the rows before each of `ends` end, were the operand endless."""
    lines = (ends - 1) // access.repeat * access.stride + (access.reach - access.pad)
    return np.asarray(lines * access.bytes)
