"""Subgraphs that give the same values on every inference become constants."""

import numpy as np
import pytest
from builders import Net, assert_same_outputs, run_steps
from graphs import numbers, random_steps

import tflm_sparse
from tflm_sparse.compiler import diagnose, load
from tflm_sparse.model import (
    Op,
    Operator,
    Scales,
    Subgraph,
    Tensor,
    TensorType,
    read,
    schema,
    write,
)
from tflm_sparse.ops.layers import Precision
from tflm_sparse.run import host


def folded(model):
    """The names of the normalised model's operators, once TFLM has given equal bits for both."""
    data, steps = write(load.open_model(write(model))), random_steps(model, 0, 4)
    assert_same_outputs(run_steps(model, steps), run_steps(data, steps), tolerance=0)
    return [operator.name for operator in read(data).operators]


def computed(tensor):
    return Tensor(tensor.shape, tensor.type, tensor.quantization)


def test_a_shape_chain_no_longer_keeps_dead_channels():
    net = Net((1, 4, 4, 4)).conv(16, zeros=0, edit=lambda layer: layer.weights[:8].fill(0))
    model = net.flatten().dense(10, zeros=0).model()
    static = tflm_sparse.convert(write(model))
    flatten = model.operators[1]
    shape, batch, wanted = (Tensor(size, TensorType.INT32) for size in ((4,), (), (2,)))
    bounds, first = (
        [numbers([0]), numbers([1]), numbers([1])],
        schema.StridedSliceOptionsT(shrinkAxisMask=1),
    )
    model.subgraphs[0].operators[1:1] = [
        Operator(Op.SHAPE, flatten.inputs[:1], [shape], schema.ShapeOptionsT(TensorType.INT32)),
        Operator(Op.STRIDED_SLICE, [shape, *bounds], [batch], first),
        Operator(Op.PACK, [batch, numbers(256)], [wanted], schema.PackOptionsT(2)),
    ]
    flatten.inputs[1] = wanted
    assert folded(model) == ["CONV_2D", "RESHAPE", "FULLY_CONNECTED"]
    result = tflm_sparse.convert(write(model))
    assert [(layer.op_index, layer.shape[0]) for layer in result.layers] == [(0, 8), (5, 10)]
    assert len(result.data) == len(static.data) and not result.mended


def test_weights_behind_a_transpose_are_packed():
    model = Net((1, 8, 8, 16)).conv(16, kernel=3).model()
    layer, weights = model.operators[0], model.operators[0].inputs[1]
    stored = Tensor.constant(weights.array.transpose(0, 3, 1, 2), weights.quantization)
    layer.inputs[1] = computed(weights)
    moved = Operator(Op.TRANSPOSE, [stored, numbers([0, 2, 3, 1])], [layer.inputs[1]])
    model.subgraphs[0].operators.insert(0, moved)
    assert folded(model) == ["CONV_2D"]
    assert tflm_sparse.convert(write(model), format="csr").layers[0].format.startswith("csr")


def wrapped(update):
    """A layer whose weights are a variable, to which each inference applies `update` and a mask."""
    model = Net((1, 32), Precision.FLOAT32).dense(32, zeros=0).model()
    layer, name = model.operators[0], schema.VarHandleOptionsT(b"", b"kernel")
    weights = layer.inputs[1]
    mask = Tensor.constant(np.float32(np.random.default_rng(0).random(weights.shape) < 0.2))
    first, handle = (Tensor((), TensorType.RESOURCE) for _ in range(2))
    old, masked, layer.inputs[1] = (computed(weights) for _ in range(3))
    model.subgraphs[0].operators[:0] = [
        Operator(Op.CALL_ONCE, [], [], schema.CallOnceOptionsT(1)),
        Operator(Op.VAR_HANDLE, [], [handle], name),
        Operator(Op.READ_VARIABLE, [handle], [old]),
        Operator(update, [old, mask], [masked]),
        Operator(Op.ASSIGN_VARIABLE, [handle, masked], []),
        Operator(Op.READ_VARIABLE, [handle], [layer.inputs[1]]),
    ]
    setup = [
        Operator(Op.VAR_HANDLE, [], [first], name),
        Operator(Op.ASSIGN_VARIABLE, [first, weights], []),
    ]
    model.subgraphs.append(Subgraph([], [], setup))
    return model


def test_pruning_masks_that_were_left_in_are_applied():
    model = wrapped(Op.MUL)
    assert folded(model) == ["FULLY_CONNECTED"]
    result, steps = tflm_sparse.convert(write(model), format="csr"), random_steps(model, 0)
    assert result.zeros > 0.75 and not result.warnings
    assert_same_outputs(run_steps(model, steps), host.run(result.data, steps))


def test_a_variable_that_keeps_changing_stays_and_is_no_obstacle():
    model = wrapped(Op.ADD)
    assert len(folded(model)) == len(model.operators) and not diagnose.obstacles(model)
    assert tflm_sparse.convert(write(model)).parity.inputs


def behind(code, stored):
    """A float layer whose weights one operator makes of a constant."""
    model = Net((1, 32), Precision.FLOAT32).dense(32).model()
    layer = model.operators[0]
    layer.inputs[1] = computed(layer.inputs[1])
    model.subgraphs[0].operators.insert(0, Operator(code, [stored], [layer.inputs[1]]))
    return model


def test_what_would_grow_or_differ_between_machines_stays(rng):
    small = Tensor.constant(rng.integers(-99, 99, (32, 32), np.int8), Scales.of(0.01))
    assert folded(behind(Op.DEQUANTIZE, small))[0] == "DEQUANTIZE"
    assert folded(behind(Op.EXP, Tensor.constant(rng.random((32, 32), np.float32))))[0] == "EXP"


def test_folding_an_operator_that_tflm_lacks_mends_the_model(rng):
    model = behind(Op.CAST, Tensor.constant(rng.integers(-3, 3, (32, 32), np.int64)))
    result = tflm_sparse.convert(write(model))
    assert result.mended == ("TFLM has no CAST kernel for int64 (op 0)",) and result.parity.inputs


@pytest.mark.parametrize("runtime", ["kernels", "stock"])
def test_the_reported_models(shared, runtime):
    def convert(name):
        path = shared / "models" / "reports" / f"{name}.tflite"
        return tflm_sparse.convert(path, runtime=runtime, optimize="size", write=False)

    assert len(convert("flatten_dynamic").data) == len(convert("flatten_static").data)
    assert convert("weights_behind_transpose").layers[0].format != "dense"
