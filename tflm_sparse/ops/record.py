"""Records, the operators that a program's steps run, and what a builtin operator is lowered to.

custom_ops/kernels/tfs_record.h is the device's side.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from tflm_sparse.model import Tensor

MAX_INPUTS = 4


@dataclass(frozen=True)
class Access:
    """Which bytes of an operand a record's rows touch.

    The operand is `count` lines of `bytes` each. Row `r` touches the `reach` lines from
    `r // repeat * stride - pad` on, or those of them that exist.
    """

    count: int
    bytes: int
    stride: int = 1
    reach: int = 1
    pad: int = 0
    repeat: int = 1
    alignment: int = 1

    @staticmethod
    def whole(size: int, alignment: int = 1) -> "Access":
        """An operand of which every row touches all."""
        return Access(1, size, stride=0, alignment=alignment)

    @property
    def size(self) -> int:
        return self.count * self.bytes

    def span(self, first: int, count: int) -> tuple[int, int]:
        """The start and the end of the bytes that `count` rows from `first` on touch."""
        start = first // self.repeat * self.stride - self.pad
        end = (first + count - 1) // self.repeat * self.stride - self.pad + self.reach
        start, end = min(max(start, 0), self.count), min(max(end, 0), self.count)
        return start * self.bytes, end * self.bytes


@dataclass(frozen=True)
class Shape:
    """How a record's work divides into rows, of which a call computes any run."""

    rows: int
    inputs: tuple[Access, ...]
    output: Access
    carried_bytes: int = 0
    """Scratch that must last from one call to the next, if a call does less than all the rows."""
    in_place: bool = False
    """Whether the output may be the very bytes of an input that has the same `Access`."""


class Record(Protocol):
    """One operator as the device runs it. Equal records have equal bytes."""

    @property
    def shape(self) -> Shape: ...

    @property
    def is_exact(self) -> bool:
        """False if its float results may differ from TFLM's in their last bits."""

    def to_bytes(self) -> bytes:
        """The stored form: a multiple of four bytes, of which the first two are its kind."""


@dataclass(frozen=True, eq=False)
class Compute:
    """`output` is what the record makes of `inputs`, any of which may be a constant."""

    record: Record
    inputs: Sequence[Tensor]
    output: Tensor


@dataclass(frozen=True, eq=False)
class View:
    """`output` is the bytes of `source` from `offset` on, so nothing has to run."""

    source: Tensor
    output: Tensor
    offset: int = 0


@dataclass(frozen=True, eq=False)
class Join:
    """`output` is its `inputs` end to end, so their producers may write straight into it."""

    inputs: Sequence[Tensor]
    output: Tensor


Lowered = list[Compute | View | Join]
"""What stands for one builtin operator, in running order. It may pass through new tensors."""


class Declined(Exception):
    """An operator has to stay builtin. The message says why, in a few words."""
