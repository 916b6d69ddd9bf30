"""QUANTIZE, DEQUANTIZE and CAST."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tflm_sparse.model import Op, Operator, Tensor, TensorType
from tflm_sparse.ops import fixed
from tflm_sparse.ops.builtin import (
    FLOAT32,
    INT8,
    INT16,
    Builtin,
    Factor,
    Inputs,
    affine,
    centred,
    need,
    operand,
    reach,
    saturated,
)
from tflm_sparse.ops.fixed import Array
from tflm_sparse.ops.record import Access, Compute, Lowered, Shape
from tflm_sparse.ops.stored import (
    Stored,
    element_counts,
    float_bits,
    variant_of,
)

_UINT8, _INT32 = TensorType.UINT8, TensorType.INT32
# What TFLM's QUANTIZE makes of each type of input.
_QUANTIZES = {
    FLOAT32: (INT8, INT16),
    INT8: (INT8, _UINT8, INT16, _INT32),
    INT16: (INT8, INT16, _INT32),
    _UINT8: (INT8,),
}


def _ends(operator: Operator) -> tuple[Tensor, Tensor]:
    source, output = operand(operator), operator.outputs[0]
    if operator.code == Op.QUANTIZE:
        fits = output.type in _QUANTIZES.get(source.type, ())
    else:
        fits = source.type in (INT8, _UINT8, INT16) and output.type == FLOAT32
    need(fits, f"{source.type_name} input, {output.type_name} output")
    return source, output


def _factor(source: Tensor, output: Tensor) -> Factor:
    return Factor.of(affine(source)[0] / affine(output)[0], reach(source))


def _quantize(operator: Operator, inputs: Inputs) -> Array:
    source, output = _ends(operator)
    scale, zero_point = affine(output)
    if source.type == FLOAT32:
        steps = fixed.round_half_away(inputs[0] / np.float32(scale))
        need((np.abs(steps) < 2**31 - 256).all(), "a value overflows")
    else:
        steps = _factor(source, output).times(centred(source, inputs[0]))
    return saturated(steps + zero_point, output)


def _dequantize(operator: Operator, inputs: Inputs) -> Array:
    source = _ends(operator)[0]
    return np.asarray(centred(source, inputs[0]) * affine(source)[0], np.float32)


def _cast(operator: Operator, inputs: Inputs) -> Array:
    values, output = np.asarray(inputs[0]), operator.outputs[0]
    need(output.type in (INT8, INT16, _INT32, TensorType.INT64, FLOAT32), "unusual type")
    need(values.dtype.kind in "biu" or values.dtype == np.float32, "unusual type")
    if values.dtype.kind == "f" and output.type != FLOAT32:
        limits, whole = np.iinfo(output.dtype), np.trunc(values.astype(np.float64))
        need(((whole >= limits.min) & (whole < limits.max + 1)).all(), "a value overflows")
    return values.astype(output.dtype)


@dataclass(frozen=True)
class Cast(Stored):
    """A change of type, an element a row. A variant names its input's type, then its output's."""

    KIND, NAME = 2, "CAST"
    VARIANTS = (
        *("FLOAT32_INT8", "FLOAT32_INT16", "INT8_FLOAT32", "UINT8_FLOAT32", "INT16_FLOAT32"),
        *("INT8_INT16", "INT16_INT8", "INT16_INT16"),
    )

    count: int
    input_zero_point: int
    output_zero_point: int
    terms: tuple[int, ...]
    """The factor between integers; otherwise the scale and, to divide by it, its inverse."""

    @property
    def shape(self) -> Shape:
        size = np.dtype(self.variant.partition("_")[0].lower()).itemsize
        source = Access(self.count, size, alignment=size)
        output = self.lines(self.count, 1)
        return Shape(self.count, (source,), output, in_place=source == output)

    def counts(self, rows: int) -> Mapping[str, float]:
        return element_counts(rows)


def _lower(operator: Operator) -> Lowered:
    source, output = _ends(operator)
    variant = variant_of(source.type_name.upper(), output)
    need(variant in Cast.VARIANTS, f"{source.type_name} input, {output.type_name} output")
    before, after = (0 if t.type == FLOAT32 else affine(t)[1] for t in (source, output))
    if output.type == FLOAT32:
        terms = float_bits(affine(source)[0]), 0
    elif source.type == FLOAT32:
        terms = _inverse(affine(output)[0])
    else:
        terms = _factor(source, output)
    return [Compute(Cast(variant, output.size, before, after, terms), [source], output)]


def _inverse(scale: float) -> tuple[int, int]:
    """The scale's bits, and `2**54 - 1` over its 24-bit significand."""
    bits = float_bits(scale)
    return bits, ((1 << 54) - 1) // (bits & 0x7FFFFF | 0x800000)


BUILTINS = {
    Op.QUANTIZE: Builtin(_quantize, _lower),
    Op.DEQUANTIZE: Builtin(_dequantize, _lower),
    Op.CAST: Builtin(_cast),
}
RECORDS = (Cast,)
