"""Strided copies: reshapes, slices, splits, transposes and padding. They suit any type."""

import numpy as np

from tflm_sparse.model import Op, Operator
from tflm_sparse.ops.builtin import INT8, Builtin, Inputs, affine, known, need, no_record, numbers
from tflm_sparse.ops.fixed import Array
from tflm_sparse.ops.views import VIEWERS


def _viewed(operator: Operator, inputs: Inputs) -> list[Array]:
    viewer = VIEWERS[operator.code]
    views = viewer.views(operator, known(inputs, viewer.source), inputs)
    need([view.size for view in views] == [t.size for t in operator.outputs], "shapes do not fit")
    return views


def _padding(operator: Operator, inputs: Inputs) -> tuple[list[tuple[int, int]], Array]:
    """What goes before and after each axis, and the value that it has."""
    sizes, output = numbers(inputs, 1), operator.outputs[0]
    need(0 < len(sizes) == 2 * len(output.shape) and min(sizes) >= 0, "bad padding")
    need(known(inputs, 1).dtype == np.int32, "padding that TFLM misreads")
    if operator.input(2):
        fill = known(inputs, 2)
        need(fill.size == 1, "bad padding")
    else:
        fill = np.array(affine(output)[1] if output.type == INT8 and output.quantization else 0)
    return list(zip(sizes[::2], sizes[1::2], strict=True)), fill.reshape(())


def _padded(operator: Operator, inputs: Inputs) -> Array:
    sizes, fill = _padding(operator, inputs)
    return np.pad(inputs[0], sizes, constant_values=fill)


BUILTINS = {
    **{code: Builtin(_viewed, no_record, v.options, v.fields) for code, v in VIEWERS.items()},
    **dict.fromkeys((Op.PAD, Op.PADV2), Builtin(_padded, no_record)),
}
RESHAPES = frozenset({Op.RESHAPE, Op.EXPAND_DIMS, Op.SQUEEZE})
