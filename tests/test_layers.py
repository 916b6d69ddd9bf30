"""`find` sees a layer just as TFLM's kernels do, or says why not."""

from dataclasses import replace

import numpy as np
import pytest
from builders import Net, random_input, random_layer, run_stock

from tflm_sparse.compiler import diagnose
from tflm_sparse.model import Activation, Op, Operator, Scales, Tensor, TensorType, read, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Kind, Precision


@pytest.mark.parametrize("precision", Precision)
@pytest.mark.parametrize("kind", Kind)
def test_a_layer_survives_becoming_an_operator(kind, precision):
    shape = {"size": (7, 9), "kernel": (3, 2), "stride": (2, 1), "dilation": (2, 3), "batches": 2}
    layer = random_layer(1, kind, precision, groups=2, multiplier=2, activation=3, **shape)
    (site,) = layers.find(read(write(layers.one_op_model(layer))))
    found = site.layer
    assert (found.kind, found.precision, found.activation) == (kind, precision, 3)
    assert found.geometry == layer.geometry
    np.testing.assert_array_equal(found.weights, layer.weights)
    np.testing.assert_array_equal(found.bias, layer.bias)


@pytest.mark.parametrize(
    ("size", "kernel", "stride", "dilation", "same", "expected"),
    [
        (8, 3, 1, 1, True, (8, 1)),
        (8, 3, 2, 1, True, (4, 0)),
        (7, 3, 2, 2, True, (4, 2)),
        (8, 3, 2, 2, False, (2, 0)),
    ],
)
def test_window(size, kernel, stride, dilation, same, expected):
    assert layers.window(size, kernel, stride, dilation, same) == expected


@pytest.mark.parametrize("bias_type", [TensorType.FLOAT32, TensorType.INT32, TensorType.INT64])
def test_without_a_bias_the_options_choose_the_accumulator(bias_type):
    model = Net((1, 256), Precision.INT16X8).dense(512, bias=False).model()
    operator = model.operators[0]
    operator.inputs[2], operator.options.quantizedBiasType = None, bias_type
    layer = layers.find(model)[0].layer
    other = replace(layer.quantization, int64_sums=not layer.quantization.int64_sums)
    inputs = [random_input(layer)]
    expected, same, different = (
        run_stock(m, inputs)[0]
        for m in (model, *map(layers.one_op_model, (layer, replace(layer, quantization=other))))
    )
    np.testing.assert_array_equal(same, expected)
    assert (different != expected).any()


def test_a_fused_tanh_is_not_applied():
    model = Net((1, 32)).dense(32, activation=Activation.TANH).model()
    layer, inputs = layers.find(model)[0].layer, [random_input(model.inputs[0])]
    assert layer.activation == Activation.NONE
    assert np.array_equal(run_stock(model, inputs), run_stock(layers.one_op_model(layer), inputs))
    assert "TANH" in str(diagnose.hazards(model)[0])


@pytest.mark.parametrize(
    ("owner", "field", "value", "reason", "obstacle"),
    [
        (0, "type", TensorType.UINT8, "int8 weights on uint8 input", "uint8"),
        (0, "type", TensorType.FLOAT32, "int8 weights on float32 input", "dynamic-range"),
        (0, "quantization", None, "input not quantised", None),
        (0, "quantization", Scales.of(0.1, 300), "zero point 300", None),
        (1, "type", TensorType.INT2, "int2 weights", "kernel for int2 weights"),
        (1, "is_variable", True, "not a dense constant", None),
        (1, "quantization", Scales.of(0.1, 3), "have a zero point", None),
        (1, "quantization", Scales.of(np.ones(8), axis=1), "not by output channel", None),
        (1, "quantization", Scales.of(np.nan), "bad weight scale", None),
        (1, "quantization", Scales.of(1e30), "out of range", None),
        (2, "type", TensorType.INT16, "int16 bias", "int16 bias"),
        (3, "quantization", Scales.of(0), "output scale is 0", None),
        (None, "weightsFormat", 1, "shuffled", None),
    ],
)
def test_reasons(owner, field, value, reason, obstacle):
    model = Net((1, 8)).dense(8).model()
    operator = model.operators[0]
    setattr(operator.options if owner is None else operator.tensors[owner], field, value)
    (site,) = layers.find(model)
    assert site.layer is None
    assert reason in site.reason
    assert [obstacle in str(found) for found in diagnose.obstacles(model)] == [True] * bool(
        obstacle
    )


def test_forgotten_strip_pruning():
    model = Net((1, 8), Precision.FLOAT32).dense(8).model()
    layer = model.operators[0]
    mask = layer.inputs[1]
    handle = Tensor((), TensorType.RESOURCE)
    variable, layer.inputs[1] = (Tensor(mask.shape, mask.type) for _ in range(2))
    model.subgraphs[0].operators[:0] = [
        Operator(Op.VAR_HANDLE, [], [handle]),
        Operator(Op.READ_VARIABLE, [handle], [variable]),
        Operator(Op.MUL, [variable, mask], [layer.inputs[1]]),
    ]
    assert layers.find(model)[0].reason == "weights given by MUL at run time"
    (hazard,) = diagnose.hazards(model)
    assert "strip_pruning" in str(hazard) and not hazard.serious and not diagnose.obstacles(model)


@pytest.mark.parametrize(
    ("code", "name", "cause"),
    [
        (Op.CUSTOM, "ethos-u", "Vela"),
        (Op.CUSTOM, "FlexConv3D", "SELECT_TF_OPS"),
        (Op.CUSTOM, "Mine", "custom operator Mine (ops 0, 1, 2 and 2 more)"),
        (Op.TOPK_V2, None, "no TOPK_V2"),
    ],
)
def test_missing_operators(code, name, cause):
    model = Net((1, 8)).model()
    model.subgraphs[0].operators += [Operator(code, [], [], custom_code=name) for _ in range(5)]
    (finding,) = diagnose.obstacles(model)
    assert cause in str(finding)
