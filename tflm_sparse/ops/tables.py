"""Any 8-bit function of one 8-bit tensor, as a table of its 256 results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from tflm_sparse.model import Operator, Tensor, TensorType
from tflm_sparse.model.tflite import DTYPES
from tflm_sparse.ops import casts, curves, pairs
from tflm_sparse.ops.fixed import Array
from tflm_sparse.ops.record import Declined, Shape
from tflm_sparse.ops.stored import Stored, element_counts

_ELEMENTWISE = casts.BUILTINS | curves.BUILTINS | pairs.BUILTINS
_BYTES = (TensorType.INT8, TensorType.UINT8)
_EVERY = np.arange(256, dtype=np.uint8)
_MOST_LIBM_CALLS = 4


@dataclass(frozen=True)
class Table(Stored):
    """An 8-bit function as a lookup or a clamp. A row is one element."""

    KIND, NAME, VARIANTS = 1, "TABLE", ("LOOKUP", "CLAMP")

    count: int
    terms: tuple[int, ...]
    """The 256 bytes, or the least and the greatest int8 value."""

    @staticmethod
    def of(count: int, values: Array) -> "Table":
        """The table whose output for each byte of input, counted as unsigned, is in `values`."""
        signed = values.view(np.int8)
        limits = int(signed.min()), int(signed.max())
        if np.array_equal(signed, _EVERY.view(np.int8).clip(*limits)):
            return Table("CLAMP", count, limits)
        return Table("LOOKUP", count, tuple(signed.view("<i4").tolist()))

    @property
    def values(self) -> Array:
        """The output's byte for each byte of input, both as uint8."""
        if self.clamp:
            return np.asarray(_EVERY.view(np.int8).clip(*self.clamp)).view(np.uint8)
        return np.array(self.terms, "<i4").view(np.uint8)

    @property
    def clamp(self) -> tuple[int, int] | None:
        """The least and the greatest value, if it does nothing but clamp bytes that are int8."""
        return (self.terms[0], self.terms[1]) if self.variant == "CLAMP" else None

    @property
    def is_identity(self) -> bool:
        return self.clamp == (-128, 127)

    @property
    def features(self) -> frozenset[str]:
        return super().features | ({"CLAMP"} if self.clamp else set())

    @property
    def shape(self) -> Shape:
        access = self.lines(self.count, 1)
        return Shape(self.count, (access,), access, in_place=True)

    def counts(self, rows: int) -> Mapping[str, float]:
        return element_counts(rows) | {"leftover": rows % 8}


def _is_uniform(tensor: Tensor) -> bool:
    data, size = tensor.data or b"", tensor.size
    return size > 0 and data == data[: len(data) // size] * size


def is_elementwise(operator: Operator) -> bool:
    """Whether each output depends alone on the values in its place, in the same way everywhere."""
    if operator.code not in _ELEMENTWISE or len(operator.outputs) != 1:
        return False
    size = operator.outputs[0].size
    return all(t and (_is_uniform(t) if t.is_constant else t.size == size) for t in operator.inputs)


def merged(operators: Sequence[Operator], source: Tensor, result: Tensor) -> Table | None:
    """The table from `source` to `result`, through elementwise operators in running order.

    None unless it is the same for every TFLM and C library, and depends on `source` alone.
    """
    inexact = [operator for operator in operators if curves.calls_libm(operator)]
    eight_bits = source.type in _BYTES and result.type in _BYTES
    if not (eight_bits and all(map(is_elementwise, operators))) or len(inexact) > _MOST_LIBM_CALLS:
        return None
    signs = product((-curves.LIBM_ERROR, curves.LIBM_ERROR), repeat=len(inexact))
    try:
        first, *others = (
            _evaluate(operators, source, result, dict(zip(inexact, errors, strict=True)), older)
            for errors in signs
            for older in (False, True)
        )
    except Declined:
        return None
    return Table.of(result.size, first) if all((first == other).all() for other in others) else None


def unary(operator: Operator) -> Table | None:
    """The table of an operator that is an 8-bit function of its one input that is not constant."""
    sources = {tensor for tensor in operator.inputs if tensor and not tensor.is_constant}
    if len(sources) != 1 or not operator.outputs:
        return None
    return merged([operator], sources.pop(), operator.outputs[0])


def _evaluate(
    operators: Sequence[Operator],
    source: Tensor,
    result: Tensor,
    errors: Mapping[Operator, float],
    float_product: bool,
) -> Array:
    known = {source: _EVERY.view(source.dtype)}

    def values(tensor: Tensor | None) -> Array:
        if tensor and tensor.is_constant and tensor.type in DTYPES:
            return np.full(256, tensor.array.flat[0])
        if tensor is None or tensor not in known:
            raise Declined("more than one input")
        return known[tensor]

    for operator in operators:
        inputs, output = list(map(values, operator.inputs)), operator.outputs[0]
        if operator in errors:
            with np.errstate(all="ignore"):
                known[output] = curves.estimate(operator, inputs[0], errors[operator])
        else:
            (known[output],) = _ELEMENTWISE[operator.code].evaluate(operator, inputs, float_product)
    return values(result)


RECORDS = (Table,)
