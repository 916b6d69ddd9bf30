"""CONCATENATION and PACK."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tflm_sparse.model import Op, Operator, Tensor, schema
from tflm_sparse.model.tflite import DTYPES
from tflm_sparse.ops.builtin import (
    INT8,
    Builtin,
    Inputs,
    axis_of,
    need,
    operand,
    option,
)
from tflm_sparse.ops.copies import runs_work
from tflm_sparse.ops.fixed import Array
from tflm_sparse.ops.record import MAX_INPUTS, Access, Compute, Join, Lowered, Shape
from tflm_sparse.ops.stored import (
    Stored,
)


def _rows(operator: Operator) -> int:
    """How many times the output turns to each input."""
    output = operator.outputs[0]
    parts = [operand(operator, position) for position in range(len(operator.inputs))]
    need(all(part.type == output.type for part in parts), "inputs of different types")
    need(not option(operator, "fusedActivationFunction"), "a fused activation")
    if operator.code == Op.CONCATENATION and output.type == INT8:
        same = all(part.affine == output.affine for part in parts)
        need(same, "inputs and output are quantised differently")
    rows = math.prod(output.shape[: axis_of(option(operator, "axis"), len(output.shape))])
    need(rows and not any(part.size % rows for part in parts), "shapes do not fit")
    need(sum(part.size for part in parts) == output.size, "shapes do not fit")
    return rows


def _reference(operator: Operator, inputs: Inputs) -> Array:
    rows = _rows(operator)
    return np.concatenate([np.reshape(part, (rows, part.size // rows)) for part in inputs], axis=1)


@dataclass(frozen=True)
class Splice(Stored):
    """Makes each line of the output from pieces of the inputs' lines. A row is one line."""

    KIND, NAME, VARIANTS = 7, "SPLICE", ("BYTES",)

    rows: int
    input_count: int
    piece_count: int
    terms: tuple[int, ...]
    """The bytes of each input's line; then each piece's input, its offset there and its bytes."""

    @staticmethod
    def of(rows: int, lines: Sequence[int], pieces: Sequence[tuple[int, int, int]]) -> "Splice":
        terms = (*lines, *(number for piece in pieces for number in piece))
        return Splice("BYTES", rows, len(lines), len(pieces), terms)

    @property
    def _sizes(self) -> tuple[int, ...]:
        return self.terms[self.input_count + 2 :: 3]

    @property
    def shape(self) -> Shape:
        inputs = tuple(Access(self.rows, size) for size in self.terms[: self.input_count])
        return Shape(self.rows, inputs, Access(self.rows, sum(self._sizes)))

    @property
    def features(self) -> frozenset[str]:
        return frozenset({"SPLICE", "RUNS"})

    def counts(self, rows: int) -> Mapping[str, float]:
        return {"piece": self.piece_count}

    def work(self, rows: int) -> Mapping[str, float]:
        work = dict(super().work(rows))
        for size, pieces in Counter(self._sizes).items():
            for name, count in runs_work(pieces, rows, size).items():
                work[name] = work.get(name, 0) + count
        return work


def _lower(operator: Operator) -> Lowered:
    rows, output = _rows(operator), operator.outputs[0]
    parts = [tensor for tensor in operator.inputs if tensor]
    need(output.type in DTYPES, f"{output.type_name} input")
    if rows == 1 or len(parts) == 1:
        return [Join(parts, output)]
    steps: Lowered = []
    while True:
        # Only the first group is short, so that as little as possible is copied twice.
        count = (len(parts) - 2) % (MAX_INPUTS - 1) + 2
        group, rest = parts[:count], parts[count:]
        shape = rows, sum(part.size for part in group) // rows
        joined = Tensor(shape, output.type, output.quantization) if rest else output
        lines = [part.nbytes // rows for part in group]
        pieces = [(number, 0, size) for number, size in enumerate(lines)]
        steps.append(Compute(Splice.of(rows, lines, pieces), group, joined))
        if not rest:
            return steps
        parts = [joined, *rest]


BUILTINS = {
    Op.CONCATENATION: Builtin(_reference, _lower, schema.ConcatenationOptionsT, "axis"),
    Op.PACK: Builtin(_reference, _lower, schema.PackOptionsT, "valuesCount axis"),
}
RECORDS = (Splice,)
