"""The calls that a program's commands make, as custom_ops/kernels/program/tfs_walk.c makes them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tflm_sparse.ops.record import Shape
from tflm_sparse.packed.program import Program, Verb, damaged


class Extent(NamedTuple):
    start: int
    end: int
    """`start` and `end` count bytes of the whole operand."""
    at: int
    """Where those bytes start, counted from the operand's address."""


class Move(NamedTuple):
    """A copy of bytes within the output's buffer."""

    source: int
    destination: int
    bytes: int


class Call(NamedTuple):
    step: int
    rows: int
    done: int
    """The rows that earlier calls computed."""
    inputs: list[Extent]
    output: Extent
    is_band: bool = False
    move: Move | None = None
    """The copy that rolls the output's buffer before the call."""


def calls(program: Program, shapes: Sequence[Shape]) -> Iterator[Call]:
    """Yields the program's calls in order, given the shape of each step's record."""
    base = begun = 0
    backward, kept = False, None
    done: list[int] = []
    origins = [0]
    for verb, amount, place in program.commands:
        if verb <= Verb.BACKWARD and not 0 < amount <= len(shapes) - begun:
            raise damaged("a command names a step that it lacks")
        if verb is Verb.WHOLE:
            yield from (_whole(number, shapes[number]) for number in range(begun, begun + amount))
            begun += amount
        elif verb is Verb.KEEP:
            kept = amount
        elif verb is not Verb.BAND:
            base, begun, backward = begun, begun + amount, verb is Verb.BACKWARD
            done, origins = [0] * amount, [0] * (amount + 1)
        elif place >= len(done) or not 0 < amount <= shapes[base + place].rows - done[place]:
            raise damaged("a command names rows that its step lacks")
        else:
            step, shape, before = program.steps[base + place], shapes[base + place], done[place]
            if len(step.writers) != len(shape.inputs) or max(step.writers, default=0) > place:
                raise damaged("a step's inputs are not those of its record")
            first = shape.rows - before - amount if backward else before
            start, end = shape.output.span(first, amount)
            if backward and not before:
                origins[1 + place] = shape.output.size - step.capacity
            move = None
            if kept is not None:
                stays, to = (end, step.capacity - kept) if backward else (start - kept, 0)
                move = Move(stays - origins[1 + place], to, kept)
                origins[1 + place], kept = stays - to, None
            inputs = [
                Extent(low, high, low - origins[writer] if high > low else 0)
                for access, writer in zip(shape.inputs, step.writers, strict=True)
                for low, high in [access.span(first, amount)]
            ]
            done[place] += amount
            output = Extent(start, end, start - origins[1 + place])
            yield Call(base + place, amount, before, inputs, output, True, move)


def _whole(step: int, shape: Shape) -> Call:
    inputs = [Extent(*span, span[0]) for span in (a.span(0, shape.rows) for a in shape.inputs)]
    return Call(step, shape.rows, 0, inputs, Extent(0, shape.output.size, 0))
