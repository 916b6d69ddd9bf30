"""The families of operators, and what can be asked of any operator or record."""

import numpy as np

from tflm_sparse.model import Op, Operator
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
)
from tflm_sparse.ops.builtin import Builtin, Inputs, operand
from tflm_sparse.ops.fixed import Array
from tflm_sparse.ops.record import Declined

_FAMILIES = (casts, copies, curves, joins, pairs, picks, pools, ranking, reductions, softmax)
BUILTINS: dict[int, Builtin] = {
    code: builtin for family in _FAMILIES for code, builtin in family.BUILTINS.items()
}
BUILTINS[Op.SHAPE] = Builtin(
    lambda operator, _: np.array(operand(operator).shape, operator.outputs[0].dtype)
)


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
