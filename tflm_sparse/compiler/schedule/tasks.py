"""What there is to schedule: tasks that read and write buffers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Protocol

from tflm_sparse.model import Operator, Tensor
from tflm_sparse.ops.record import Shape

_WORTH_MORE_SCRATCH = 0.997


@dataclass(eq=False)
class Buffer:
    """The bytes of one value, and of any views of it."""

    value: Tensor
    is_inner: bool = False
    """Whether only a program sees it, in its workspace."""

    @cached_property
    def size(self) -> int:
        return self.value.nbytes

    @property
    def tensor(self) -> Tensor | None:
        """The tensor that TFLM knows the buffer as, or None for an inner one."""
        return None if self.is_inner else self.value

    @property
    def in_arena(self) -> bool:
        """Whether it needs an offset. Constants are in flash, and variables in TFLM's tail."""
        return not self.tensor or (self.tensor.data is None and not self.tensor.is_variable)


class Place(NamedTuple):
    buffer: Buffer
    offset: int = 0


class Variant(NamedTuple):
    """One way to call a record."""

    band: int
    """The rows of a call."""
    scratch_bytes: int
    cycles: int
    """The cycles of all the calls."""
    shift: int = 0
    """If not 0, there is one call, whose output starts exactly this many bytes from its input."""


class Kernel(Protocol):
    """A record as the scheduler sees it."""

    @property
    def shape(self) -> Shape: ...

    def cycles(self, rows: int, scratch_bytes: int) -> int:
        """The cycles of one call."""

    def scratch_sizes(self, rows: int) -> Sequence[int]:
        """The amounts of scratch that are worth offering, least first."""

    def band_sizes(self) -> Sequence[int]:
        """The numbers of rows in a call that are worth trying, short of all."""

    def shifts(self) -> Sequence[Variant]:
        """The ways in which one call can write over its input, a little to one side."""


@dataclass(eq=False)
class Task:
    """One step of a program, or one builtin operator."""

    inputs: list[Place]
    outputs: list[Place]
    operator: Operator
    """The operator that the task is reported as."""
    kernel: Kernel | None = None
    """The step's kernel, or None for a builtin operator, whose needs are the next two fields."""
    scratch_bytes: int = 0
    cycles: int = 0
    values: Sequence[Tensor] = ()
    """The tensors that a step's inputs and output are, unless it only copies a piece."""
    program: int = -1
    """The number of the program that it is part of."""
    _variants: dict[int, list[Variant]] = field(default_factory=dict)

    @property
    def shape(self) -> Shape:
        assert self.kernel
        return self.kernel.shape

    def variants(self, band: int) -> list[Variant]:
        """The variants with this band, each with more scratch and fewer cycles than the last."""
        assert self.kernel
        if band not in self._variants:
            calls, rest = divmod(self.shape.rows, band)
            kept = self._variants[band] = []
            for scratch in self.kernel.scratch_sizes(band):
                cycles = calls * self.kernel.cycles(band, scratch)
                cycles += self.kernel.cycles(rest, scratch) if rest else 0
                if not kept or cycles < _WORTH_MORE_SCRATCH * kept[-1].cycles:
                    kept.append(Variant(band, scratch, cycles))
        return self._variants[band]

    @cached_property
    def whole(self) -> list[Variant]:
        """The variants with one call. The last is the fastest."""
        if self.kernel is None:
            return [Variant(1, self.scratch_bytes, self.cycles)]
        return self.variants(self.shape.rows)

    @cached_property
    def banded(self) -> list[Variant]:
        return (
            [v for band in self.kernel.band_sizes() for v in self.variants(band)]
            if self.kernel
            else []
        )


class Lives:
    """When each buffer of the arena is first written and last read, by the tasks' numbers."""

    def __init__(self, tasks: Sequence[Task], given: Sequence[Buffer], kept: Sequence[Buffer]):
        """The caller writes the `given` buffers first, and reads the `kept` ones last."""
        self.first = dict.fromkeys(given, -1)
        self.last = dict.fromkeys(given, -1)
        self.pieced: set[Buffer] = set()
        """The buffers that some task touches only a part of."""
        for number, task in enumerate(tasks):
            places = [*task.inputs, *task.outputs]
            for buffer, _ in places:
                self.first.setdefault(buffer, number)
                self.last[buffer] = number
            if task.kernel:
                accesses = zip(places, (*task.shape.inputs, task.shape.output), strict=True)
                self.pieced |= {p.buffer for p, access in accesses if access.size != p.buffer.size}
        for buffer in kept:
            self.first.setdefault(buffer, -1)
            self.last[buffer] = len(tasks)
        self.buffers = [buffer for buffer in self.first if buffer.in_arena and buffer.size]
        self.born = [0] * (len(tasks) + 1)
        """The bytes that each task is the first to write."""
        change = [0] * (len(tasks) + 2)
        for buffer in self.buffers:
            self.born[self.first[buffer]] += buffer.size
            change[self.first[buffer] + 1] += buffer.size
            change[self.last[buffer] + 1] -= buffer.size
        self.cut = list(accumulate(change))
        """The bytes that must be held just before each task."""
