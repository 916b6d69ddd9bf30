"""A program's bytes: custom_ops/kernels/program/tfs_walk.h is the device's side.

header | steps | commands | records and constants | outline
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.rounding import round_up
from tflm_sparse.ops.record import MAX_INPUTS, Shape

VERSION = 2
MAX_TENSORS = 31
MAX_CHAIN = 31
MAX_SPACE_BYTES = 1 << 27
MAX_COUNT = (1 << 24) - 1
_MAGIC = b"TS"
_HEADER = struct.Struct("<2s2B2H3I")
_STEP = struct.Struct(f"<{7 + MAX_INPUTS}I{MAX_INPUTS}B")
_REPEAT_UNIT = 1 << 12
_LONGEST_REPEAT = 512


class Operand(NamedTuple):
    space: int
    """Space 0 is the program itself. Its tensors follow: the other inputs, then the outputs."""
    offset: int


NOWHERE = Operand(0, 0)


@dataclass(frozen=True)
class Step:
    record: int
    """The record's offset in the pool, as `table` is that of a table to apply to the output."""
    table: int | None
    rows: int
    capacity: int
    """The bytes of the output's buffer, which rolls if it is smaller than the output."""
    scratch: Operand
    scratch_bytes: int
    output: Operand
    inputs: tuple[Operand, ...]
    """Offsets in space 0 are into the pool here, and into the whole program in the bytes."""
    writers: tuple[int, ...]
    """Each input's writer, as 1 plus that step's place in the same chain, or else 0."""


class Verb(IntEnum):
    WHOLE = 0
    FORWARD = 1
    BACKWARD = 2
    BAND = 3
    KEEP = 4
    REPEAT = 5


class Command(NamedTuple):
    verb: Verb
    amount: int
    place: int = 0
    """The place of a band's step in its chain."""


class Pool:
    """Records and constants as they are added. Equal ones are stored once."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.offsets: dict[bytes, int] = {}

    def add(self, item: bytes) -> int:
        """The item's offset, a multiple of four. The word before it is its length."""
        if item not in self.offsets:
            self.data += struct.pack("<I", len(item))
            self.offsets[item] = len(self.data)
            self.data += item.ljust(round_up(len(item), 4), b"\0")
        return self.offsets[item]


@dataclass(frozen=True, eq=False)
class Program:
    target: int
    """The number of the core that the converter tuned for."""
    tensors: int
    has_workspace: bool
    """Whether the last tensor only holds what lives within a run."""
    steps: Sequence[Step]
    commands: Sequence[Command]
    """The commands in full. REPEAT appears only in the bytes, which abridge them."""
    pool: bytes
    outline: bytes
    """The operators that the steps stand for. The device does not read it."""

    @cached_property
    def starts(self) -> set[int]:
        """The offsets of the pool's records and constants."""
        starts, at = set(), 4
        while at <= len(self.pool):
            starts.add(at)
            at += round_up(len(self.item(at)), 4) + 4
        return starts

    def item(self, offset: int) -> bytes:
        """The record or constant at an offset of the pool."""
        length = int.from_bytes(self.pool[max(offset - 4, 0) : offset], "little")
        if offset < 4 or offset % 4 or offset + length > len(self.pool):
            raise damaged("a record lies outside it")
        return self.pool[offset : offset + length]

    def to_bytes(self) -> bytes:
        words = [c.verb << 29 | c.place << 24 | c.amount for c in _abridged(self.commands)]
        start = _HEADER.size + _STEP.size * len(self.steps) + 4 * len(words)
        sizes = (
            self.tensors,
            self.has_workspace,
            len(self.steps),
            len(words),
            start + len(self.pool),
        )
        return b"".join(
            [
                _HEADER.pack(_MAGIC, VERSION, self.target, *sizes),
                *(_step_bytes(step, start) for step in self.steps),
                struct.pack(f"<{len(words)}I", *words),
                self.pool,
                self.outline,
            ]
        )


def one_step(
    record: bytes, table: bytes | None, shape: Shape, scratch_bytes: int, target: int
) -> Program:
    """A program of one whole call. Its tensors are the inputs, the output and the scratch."""
    pool, inputs = Pool(), len(shape.inputs)
    step = Step(
        record=pool.add(record),
        table=None if table is None else pool.add(table),
        rows=shape.rows,
        capacity=shape.output.size,
        scratch=Operand(inputs + 2, 0),
        scratch_bytes=scratch_bytes,
        output=Operand(inputs + 1, 0),
        inputs=tuple(Operand(space, 0) for space in range(1, inputs + 1)),
        writers=(0,) * inputs,
    )
    return Program(
        target, inputs + 2, True, [step], [Command(Verb.WHOLE, 1)], bytes(pool.data), b""
    )


def damaged(cause: str) -> SparseError:
    return SparseError(f"a program is damaged ({cause}); convert the original model again")


def is_program(blob: bytes) -> bool:
    """Whether a packed tensor claims to be a program, and not a layer by itself."""
    return len(blob) >= _HEADER.size and blob[:3] == _MAGIC + bytes([VERSION])


def read_program(blob: bytes) -> Program:
    _, _, target, tensors, flags, steps, commands, outline = _HEADER.unpack_from(blob)
    lists = _HEADER.size + steps * _STEP.size
    start = lists + 4 * commands
    if not start <= outline <= len(blob):
        raise damaged("it is cut short")
    if flags > 1:
        raise SparseError(
            "a program has flags that this release does not know; upgrade tflm-sparse"
        )
    return Program(
        target,
        tensors,
        bool(flags),
        [_read_step(fields, start) for fields in _STEP.iter_unpack(blob[_HEADER.size : lists])],
        _expanded(struct.unpack_from(f"<{commands}I", blob, lists)),
        blob[start:outline],
        blob[outline:],
    )


def _step_bytes(step: Step, start: int) -> bytes:
    def word(operand: Operand) -> int:
        return operand.space * MAX_SPACE_BYTES + operand.offset + start * (not operand.space)

    unused = MAX_INPUTS - len(step.inputs)
    return _STEP.pack(
        *(start + step.record, 0 if step.table is None else start + step.table),
        *(step.rows, step.capacity, word(step.scratch), step.scratch_bytes, word(step.output)),
        *(*map(word, step.inputs), *[0] * unused, *step.writers, *[0] * unused),
    )


def _read_step(fields: tuple[int, ...], start: int) -> Step:
    def operand(word: int) -> Operand:
        space, offset = divmod(word, MAX_SPACE_BYTES)
        return Operand(space, offset - start * (not space))

    record, table, rows, capacity, scratch, scratch_bytes, output = fields[:7]
    inputs = [word for word in fields[7 : 7 + MAX_INPUTS] if word]
    return Step(
        *(record - start, table - start if table else None, rows, capacity),
        *(operand(scratch), scratch_bytes, operand(output), tuple(map(operand, inputs))),
        writers=fields[7 + MAX_INPUTS :][: len(inputs)],
    )


def _abridged(commands: Sequence[Command]) -> list[Command]:
    """The commands with REPEAT for what recurs, taking at each place the period that saves most."""
    commands, result, at = list(commands), [], 0
    while at < len(commands):
        length, times = 1, 0
        for period in range(1, min(_LONGEST_REPEAT, (len(commands) - at) // 2) + 1):
            if commands[at + period] == commands[at] and period > length * times:
                more = _recurrences(commands, at, period)
                if period * more > max(length * times, 1):
                    length, times = period, more
        result += commands[at : at + length]
        if times:
            result.append(Command(Verb.REPEAT, times * _REPEAT_UNIT + length))
        at += length * (times + 1)
    return result


def _recurrences(commands: list[Command], at: int, period: int) -> int:
    block, times = commands[at : at + period], 0
    while times < _REPEAT_UNIT - 1:
        at += period
        if commands[at : at + period] != block:
            break
        times += 1
    return times


def _expanded(words: Sequence[int]) -> list[Command]:
    commands: list[Command] = []
    plain = 0
    for word in words:
        if word >> 29 > max(Verb):
            raise damaged("a command is unknown")
        command = Command(Verb(word >> 29), word & MAX_COUNT, word >> 24 & MAX_CHAIN)
        if command.verb is not Verb.REPEAT:
            commands.append(command)
            plain += 1
            continue
        times, length = divmod(command.amount, _REPEAT_UNIT)
        if not 0 < length <= plain or len(commands) + times * length > 1 << 20:
            raise damaged("its commands repeat without end")
        commands += commands[-length:] * times
        plain = 0
    return commands
