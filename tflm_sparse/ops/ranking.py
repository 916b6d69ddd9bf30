"""ARG_MAX and ARG_MIN."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tflm_sparse.model import Op, Operator, TensorType, schema
from tflm_sparse.ops.builtin import (
    FLOAT32,
    INT8,
    Builtin,
    Inputs,
    axis_of,
    constants,
    need,
    numbers,
    operand,
)
from tflm_sparse.ops.fixed import Array
from tflm_sparse.ops.record import Access, Compute, Lowered, Shape
from tflm_sparse.ops.stored import (
    Stored,
    variant_of,
)


def _axis(operator: Operator, inputs: Inputs) -> int:
    source, output, axes = operand(operator), operator.outputs[0], numbers(inputs, 1)
    need(source.type in (INT8, FLOAT32), f"{source.type_name} input")
    need(output.type == TensorType.INT32, f"{output.type_name} output")
    need(len(axes) == 1 and source.size, "not one axis")
    return axis_of(axes[0], len(source.shape))


def _reference(operator: Operator, inputs: Inputs) -> Array:
    need(not np.isnan(inputs[0]).any(), "not a number")
    find = np.argmax if operator.code == Op.ARG_MAX else np.argmin
    return np.asarray(find(inputs[0], _axis(operator, inputs)), np.int32)


@dataclass(frozen=True)
class Rank(Stored):
    """Finds the first greatest or least along the middle one of three axes. Rows are the outer."""

    KIND, NAME, VARIANTS = 10, "RANK", ("MAX_INT8", "MIN_INT8", "MAX_FLOAT32", "MIN_FLOAT32")

    outer: int
    length: int
    inner: int
    terms: tuple[int, ...] = ()

    @property
    def shape(self) -> Shape:
        source = self.lines(self.outer, self.length * self.inner)
        return Shape(self.outer, (source,), Access(self.outer, 4 * self.inner, alignment=4))

    def counts(self, rows: int) -> Mapping[str, float]:
        outputs = rows * self.inner
        return {"row": rows, "output": outputs, "element": outputs * self.length}


def _lower(operator: Operator) -> Lowered:
    axis, source, output = (
        _axis(operator, constants(operator)),
        operand(operator),
        operator.outputs[0],
    )
    outer, inner = math.prod(source.shape[:axis]), math.prod(source.shape[axis + 1 :])
    need(outer * inner == output.size, "shapes do not fit")
    variant = variant_of(operator.name.removeprefix("ARG_"), source)
    return [Compute(Rank(variant, outer, source.shape[axis], inner), [source], output)]


BUILTINS = {
    Op.ARG_MAX: Builtin(_reference, _lower, schema.ArgMaxOptionsT, "outputType"),
    Op.ARG_MIN: Builtin(_reference, _lower, schema.ArgMinOptionsT, "outputType"),
}
RECORDS = (Rank,)
