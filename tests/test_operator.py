"""What the operator's Prepare refuses, through the wheel's interpreter."""

import numpy as np
import pytest
from builders import random_input, random_layer

from tflm_sparse import packed
from tflm_sparse.compiler.opened import lone_layer_model
from tflm_sparse.model import Tensor, TensorType
from tflm_sparse.ops.layers import Kind
from tflm_sparse.packed import formats
from tflm_sparse.run import host
from tflm_sparse.targets.cores import DEFAULT_TARGET


def conv(scratch_bytes=0, kind=Kind.CONV_2D):
    layer = random_layer(0, kind, channels=8, size=(4, 6), kernel=3)
    encoding = formats.Encoding(formats.Scheme.CSR8)
    return lone_layer_model(layer, packed.pack(layer, encoding, DEFAULT_TARGET.code, scratch_bytes))


def put(target, **fields):
    vars(target).update(fields)


def truncate(op):
    op.inputs[1] = Tensor.constant(op.inputs[1].array[:-24])


def next_version(op):
    blob = op.inputs[1].array.copy()
    blob[2] += 2
    op.inputs[1] = Tensor.constant(blob)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda op: op.inputs.pop(), "two inputs"),
        (lambda op: op.inputs.append(op.inputs[1]), "two inputs"),
        (lambda op: put(op, inputs=[op.inputs[0], None]), "two inputs"),
        (lambda op: put(op, outputs=op.outputs * 2), "one separate output"),
        (lambda op: put(op, outputs=op.inputs[:1]), "one separate output"),
        (lambda op: put(op.inputs[1], data=None), "not a constant uint8 vector"),
        (lambda op: put(op.inputs[1], type=TensorType.INT8), "not a constant uint8 vector"),
        (lambda op: put(op.outputs[0], data=bytes(op.outputs[0].size)), "output is a constant"),
        (lambda op: put(op.inputs[0], type=TensorType.INT16), "types differ"),
        (lambda op: put(op.outputs[0], type=TensorType.UINT8), "types differ"),
        (lambda op: put(op.inputs[0], shape=(1, 6, 4, 8)), "shapes differ"),
        (lambda op: put(op.outputs[0], shape=(1, 4, 6, 15)), "shapes differ"),
        (next_version, "version"),
        (truncate, ""),
    ],
)
def test_prepare_names_the_fault(damage, message):
    model = conv()
    damage(model.operators[0])
    with pytest.raises(host.RunFailed, match=f"TFLM_SPARSE: [^;]*{message}.*failed to prepare"):
        host.run(model, [])


def test_fully_connected_takes_any_shape_of_the_right_size():
    model = conv(kind=Kind.FULLY_CONNECTED)
    values = random_input(model.inputs[0])
    expected = host.run(model, [[values]])
    model.inputs[0].shape = (2, 2, 2)
    np.testing.assert_array_equal(host.run(model, [[values.reshape(2, 2, 2)]]), expected)
    model.inputs[0].shape = (2, 2, 3)
    with pytest.raises(host.RunFailed, match="shapes differ"):
        host.run(model, [])


def test_scratch_comes_from_the_arena():
    small, large = (host.smallest_arena(conv(size)) for size in (4 << 20, 8 << 20))
    assert large - small == 4 << 20
