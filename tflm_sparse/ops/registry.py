"""The families of operators, and what can be asked of any operator or record."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import Op, Operator, schema
from tflm_sparse.ops import (
    casts,
    copies,
    curves,
    joins,
    pairs,
    picks,
    pools,
    ranking,
    reductions,
    softmax,
    tables,
)
from tflm_sparse.ops.builtin import Builtin, Inputs, need, operand
from tflm_sparse.ops.fixed import Array
from tflm_sparse.ops.record import MAX_INPUTS, Compute, Declined, Lowered, View
from tflm_sparse.ops.stored import MAX_BYTES, Stored

_FAMILIES = (casts, copies, curves, joins, pairs, picks, pools, ranking, reductions, softmax)
BUILTINS: dict[int, Builtin] = {
    code: builtin for family in _FAMILIES for code, builtin in family.BUILTINS.items()
}
BUILTINS[Op.SHAPE] = Builtin(
    lambda operator, _: np.array(operand(operator).shape, operator.outputs[0].dtype)
)

KINDS: dict[int, type[Stored]] = {
    kind.KIND: kind for family in (*_FAMILIES, tables) for kind in family.RECORDS
}
"""The operators' records, by their stored numbers."""

_WINDOW = "padding strideH strideW dilationHFactor dilationWFactor fusedActivationFunction"
_OPTIONS: dict[int, tuple[Any, str]] = {
    **{code: (builtin.options, builtin.fields) for code, builtin in BUILTINS.items()},
    Op.CONV_2D: (schema.Conv2DOptionsT, f"{_WINDOW} quantizedBiasType"),
    Op.DEPTHWISE_CONV_2D: (schema.DepthwiseConv2DOptionsT, f"{_WINDOW} depthMultiplier"),
    Op.FULLY_CONNECTED: (
        schema.FullyConnectedOptionsT,
        "fusedActivationFunction keepNumDims quantizedBiasType",
    ),
}
_LIST = "squeezeDims"
"""The one option that is a list. It is its operator's only one."""


def reference(
    operator: Operator, inputs: Inputs, float_product: bool | None = None
) -> list[Array] | None:
    """The outputs that TFLM computes from these inputs, or None if they are not exactly known.

    `inputs` has an array for each of the operator's, constants included, or None where it is left
    out. Copies keep the type of their array, and elementwise operators take arrays of any shape.
    `float_product` names a generation of TFLM, as for layers; by default both have to agree.
    """
    given = zip(operator.inputs, inputs, strict=True)
    missing = operator.code != Op.SHAPE and any(t and values is None for t, values in given)
    if missing or operator.code not in BUILTINS:
        return None
    try:
        arrays = BUILTINS[operator.code].evaluate(operator, inputs, float_product)
    except Declined:
        return None
    return [
        array.reshape(output.shape) if array.size == output.size else array
        for array, output in zip(arrays, operator.outputs, strict=False)
    ]


def lower(operator: Operator) -> Lowered:
    """The steps that stand for a builtin operator. Raises Declined if it has to stay builtin."""
    need(operator.code in BUILTINS, "no kernel for this operator")
    need(operator.outputs and all(tensor.size for tensor in operator.tensors), "empty tensor")
    need(all(tensor.nbytes <= MAX_BYTES for tensor in operator.tensors), "too large a tensor")
    plain = not any(tensor.sparsity or tensor.is_variable for tensor in operator.tensors)
    need(plain, "a sparse or variable tensor")
    if table := tables.unary(operator):
        source = next(tensor for tensor in operator.inputs if tensor and not tensor.is_constant)
        output = operator.outputs[0]
        return [View(source, output) if table.is_identity else Compute(table, [source], output)]
    with np.errstate(all="ignore"):
        return BUILTINS[operator.code].lower(operator)


def parse(data: bytes) -> Stored:
    """The record that has these bytes. Only the device's validator proves it safe to run."""
    try:
        record = KINDS[int.from_bytes(data[:2], "little")].from_bytes(data)
        shape = record.shape
        operands = (*shape.inputs, shape.output)
        sound = shape.rows > 0 and 0 < len(shape.inputs) <= MAX_INPUTS
        sound &= all(min(a.count, a.bytes, a.reach, a.repeat) > 0 for a in operands)
        if sound and all(a.size <= 4 * MAX_BYTES and min(a.stride, a.pad) >= 0 for a in operands):
            return record
    except (LookupError, TypeError, ZeroDivisionError, struct.error):
        pass
    raise SparseError(
        "a step is damaged, or comes from a later release; convert the model again, or upgrade"
    )


def options_of(operator: Operator) -> tuple[int | float, ...]:
    """The values of the options that matter, for a layer or an operator that can be lowered."""
    kind, fields = _OPTIONS.get(operator.code, (None, ""))
    options = kind() if kind and not isinstance(operator.options, kind) else operator.options
    if fields == _LIST:
        return tuple(map(int, () if options.squeezeDims is None else options.squeezeDims))
    values = (getattr(options, name) for name in fields.split())
    return tuple(value if isinstance(value, float) else int(value) for value in values)


def settings(operator: Operator) -> object:
    """Something that is equal for two operators of a kind if their options mean the same."""
    if operator.code in _OPTIONS:
        return tuple(map(float, options_of(operator)))
    options = vars(operator.options) if operator.options else {}
    return {name: np.asarray(value).tolist() for name, value in options.items()}


def options_from(code: int, values: Sequence[int | float]) -> Any:
    """The schema's options for what `options_of` gave, or None if the operator needs none."""
    kind, fields = _OPTIONS.get(code, (None, ""))
    if fields == _LIST:
        return kind([int(value) for value in values])
    if len(values) != len(fields.split()):
        raise SparseError("an operator's stored options are damaged; convert the model again")
    options = kind and kind()
    for name, value in zip(fields.split(), values, strict=True):
        setattr(options, name, type(getattr(options, name))(value))
    return options
