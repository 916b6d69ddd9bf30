"""Each operator's NumPy reference against TFLM."""

import numpy as np
import pytest
from builders import run_stock
from operator_cases import CASES, INT32, alone, cases, integers
from record_checks import float_product

from tflm_sparse import ops
from tflm_sparse.model import Op, Operator, Tensor, schema
from tflm_sparse.ops import curves

COUNT = 12


@pytest.mark.parametrize("name", [name for name in CASES if name != "softmax-float32"])
def test_the_reference_equals_tflm(name):
    compared = 0
    for operator, inputs in cases(name, COUNT):
        found = ops.reference(operator, inputs, float_product())
        if curves.calls_libm(operator):
            (expected,) = run_stock(*alone(operator, inputs))
            with np.errstate(invalid="ignore"):
                a, b = (
                    curves.estimate(operator, inputs[0], e * curves.LIBM_ERROR) for e in (-1, 1)
                )
            assert not ((expected < np.minimum(a, b)) | (expected > np.maximum(a, b))).any()
            assert found is None or np.array_equal(found[0], expected)
            compared += 1
        elif found is not None:
            for ours, theirs in zip(found, run_stock(*alone(operator, inputs)), strict=True):
                np.testing.assert_array_equal(ours, theirs, strict=True)
            compared += 1
    assert compared >= COUNT // 2


@pytest.mark.parametrize("name", ["Add", "Sub", "Mul", "Div"])
def test_int32_arithmetic_equals_tflm(name):
    inputs = [np.int32([7, -7, 7, -7, 0]), np.int32([2, 2, -2, -2, 5])]
    a, b, output = (Tensor((5,), INT32) for _ in range(3))
    options = getattr(schema, f"{name}OptionsT")()
    operator = Operator(getattr(Op, name.upper()), [a, b], [output], options)
    np.testing.assert_equal(ops.reference(operator, inputs), run_stock(*alone(operator, inputs)))


def test_what_is_not_exactly_known_is_none():
    big = integers([2**30])
    assert ops.reference(Operator(Op.ADD, [big, big], [big]), [big.array] * 2) is None
    assert ops.reference(Operator(Op.ADD, [big, big], [big]), [big.array, None]) is None
    assert ops.reference(Operator(Op.CUMSUM, [big, big], [big]), [big.array] * 2) is None
    assert ops.reference(*next(cases("EXP-float32", 1))) is None


def test_a_shape_needs_no_values():
    operator = Operator(Op.SHAPE, [Tensor((2, 5), INT32)], [Tensor((2,), INT32)])
    assert ops.reference(operator, [None])[0].tolist() == [2, 5]
