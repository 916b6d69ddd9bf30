"""What a family of operators says of each of its builtins, and how it reads their tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tflm_sparse.model import Activation, Operator, Tensor, TensorType
from tflm_sparse.ops import fixed
from tflm_sparse.ops.fixed import Array
from tflm_sparse.ops.record import Declined, Lowered

Inputs = Sequence[Any]
"""An array, or None, for each of an operator's inputs."""
Real = type[np.float32] | type[np.float64]
"""The type in which TFLM works out some factors. It was float32 until October 2026."""

INT8, INT16, FLOAT32 = TensorType.INT8, TensorType.INT16, TensorType.FLOAT32


def _has_no_record(operator: Operator) -> Lowered:
    raise Declined("no kernel for this operator")


@dataclass(frozen=True)
class Builtin:
    """An operator's reference and lowering. Both raise Declined where TFLM's result is in doubt."""

    reference: Callable[[Operator, Inputs], Array | list[Array]]
    """The output, or the outputs, as TFLM's reference kernel computes them."""
    lower: Callable[[Operator], Lowered] = _has_no_record
    options: type | None = None
    """The schema's class for its options."""
    fields: str = ""
    """The options that matter. Converted models store their values in this order."""
    older: Callable[[Operator, Inputs], Array] | None = None
    """The reference for a TFLM that works out its factors in float32, where that matters."""

    def evaluate(
        self, operator: Operator, inputs: Inputs, float_product: bool | None = None
    ) -> list[Array]:
        """The outputs of one generation of TFLM, or by default those on which both agree."""
        with np.errstate(all="ignore"):
            function = self.older if self.older and float_product else self.reference
            result = function(operator, inputs)
            if self.older and float_product is None and operator.outputs[0].type != FLOAT32:
                same = np.array_equal(result, self.older(operator, inputs))
                need(same, "the result depends on the version of TFLM")
        return [np.asarray(array) for array in (result if isinstance(result, list) else [result])]


class Factor(NamedTuple):
    """A real number as TFLM multiplies by it."""

    q31: int
    exponent: int

    @staticmethod
    def of(real: Any, largest: int) -> "Factor":
        """The factor for `real`. Declines if values up to `largest` in size could overflow."""
        need(0 <= real < np.inf, "scales out of range")
        q31, exponent = map(int, fixed.split(real))
        need(largest << max(exponent, 0) < (1 << 31) - (1 << 17), "scales out of range")
        return Factor(q31, exponent)

    def times(self, values: Array) -> Array:
        return fixed.rescale(values, self.q31, self.exponent)


def need(condition: object, reason: str) -> None:
    if not condition:
        raise Declined(reason)


def operand(operator: Operator, position: int = 0) -> Tensor:
    tensor = operator.input(position)
    if tensor is None:
        raise Declined("an input is missing")
    return tensor


def ends(operator: Operator, *types: int) -> tuple[Tensor, Tensor]:
    """The first input and the output, which have the same one of these types."""
    source, output = operand(operator), operator.outputs[0]
    need(source.type == output.type, f"{source.type_name} input, {output.type_name} output")
    need(source.type in types, f"{source.type_name} input")
    return source, output


def constants(operator: Operator) -> list[Array | None]:
    """The inputs as far as they are known before the model runs."""
    return [t.array if t and t.is_constant else None for t in operator.inputs]


def known(inputs: Inputs, position: int) -> Array:
    if position >= len(inputs) or inputs[position] is None:
        raise Declined("a parameter is computed at run time")
    return np.asarray(inputs[position])


def numbers(inputs: Inputs, position: int) -> list[int]:
    """A parameter's whole numbers."""
    values = known(inputs, position)
    need(values.dtype.kind == "i", "a parameter is not made of integers")
    return list(values.ravel().tolist())


def axis_of(number: int, rank: int) -> int:
    need(-rank <= number < rank, "no such axis")
    return number % rank


def option(operator: Operator, name: str) -> Any:
    """The value of an option. As in TFLM, it is 0 if the operator has no options."""
    return getattr(operator.options, name, 0)


def affine(tensor: Tensor) -> tuple[float, int]:
    """The one scale and zero point of a quantised tensor."""
    scales = tensor.quantization
    if scales is None or scales.scale.size != 1 or not scales.zero_point.size or scales.details:
        raise Declined("not quantised per tensor")
    scale, zero_point = float(scales.scale[0]), int(scales.zero_point[0])
    need(2.0**-60 < scale < 2.0**60, "scales out of range")
    limits = np.iinfo(tensor.dtype)
    fits = limits.min <= zero_point <= limits.max if limits.bits == 8 else zero_point == 0
    need(fits, f"{tensor.type_name} with zero point {zero_point}")
    return scale, zero_point


def centred(tensor: Tensor, values: Array) -> Array:
    """A quantised tensor's values less its zero point."""
    return np.asarray(values, np.int64) - affine(tensor)[1]


def reach(tensor: Tensor) -> int:
    """The greatest size of a quantised tensor's values less its zero point."""
    limits, zero_point = np.iinfo(tensor.dtype), affine(tensor)[1]
    return max(limits.max - zero_point, zero_point - limits.min)


def saturated(values: Array, tensor: Tensor) -> Array:
    limits = np.iinfo(tensor.dtype)
    return np.asarray(np.clip(values, limits.min, limits.max), tensor.dtype)


def output_range(operator: Operator, activation: int | None = None) -> tuple[Any, Any]:
    """The least and greatest output that an activation, by default the fused one, leaves."""
    output = operator.outputs[0]
    if activation is None:
        activation = option(operator, "fusedActivationFunction")
    if output.type == FLOAT32:
        return fixed.float_range(activation)
    scale, zero_point = affine(output)
    need(activation == Activation.NONE or scale > 6 / 2**30, "scales out of range")
    return fixed.integer_range(activation, scale, zero_point, output.dtype)
