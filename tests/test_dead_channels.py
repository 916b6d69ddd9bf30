from dataclasses import replace

import numpy as np
import pytest
from builders import Net
from graphs import Grower
from rewrites import assert_within_bounds, exactly_shrunk

from tflm_sparse.compiler import passes
from tflm_sparse.model import Activation, Op, Scales, Tensor, TensorType, read, schema
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Kind, Precision
from tflm_sparse.run import host
from tflm_sparse.targets.arena import Arena


def silence(rows, bias=None):
    """An edit that leaves these rows only their bias."""

    def edit(layer):
        layer.weights[rows] = 0
        if bias is not None:
            layer.bias[rows] = bias

    return edit


def ignore(channels, of):
    """An edit after which the layer reads none of these channels."""

    def edit(layer):
        layer.weights.reshape(layer.rows, -1, of)[..., channels] = 0

    return edit


def greedy_arena(model):
    return Arena(model, None).size()


def shrink(model, arena=greedy_arena):
    """The rows of each layer after the pass, once TFLM has confirmed the outputs."""
    shrunk = exactly_shrunk(model, arena)
    assert not passes.shrink(shrunk, arena).dead_channel_bytes
    return [site.layer.rows for site in layers.find(shrunk)]


def image(precision=Precision.INT8, seed=0):
    return Net((1, 6, 6, 4), precision, seed)


FULL = {"zeros": 0.0}


@pytest.mark.parametrize("precision", Precision)
def test_unread_channels_go_through_depthwise_pooling_and_reshape(precision):
    net = image(precision).conv(8, **FULL).depthwise(multiplier=2).pool().flatten()
    net.dense(5, edit=ignore([0, 1, 2, 6, 7], of=16), **FULL)
    assert shrink(net.model()) == [6, 12, 5]


@pytest.mark.parametrize("precision", [Precision.INT8, Precision.INT16X8])
def test_constants_fold_into_the_next_bias(precision):
    net = image(precision).conv(8, edit=silence([1, 4]), **FULL).depthwise(same_padding=False)
    net.pool(code=Op.MAX_POOL_2D).flatten().dense(5, **FULL)
    assert shrink(net.model()) == [6, 6, 5]


def test_a_layer_without_a_bias_gets_one_only_to_hold_a_constant():
    for value, inputs in ((0, 2), (9000, 3)):
        model = Net((1, 8)).dense(8, edit=silence([1], value), **FULL).dense(4, **FULL).model()
        del model.operators[1].inputs[2]
        assert shrink(model, arena=None) == [7, 4]
        assert len(passes.shrink(model).model.operators[1].inputs) == inputs


def test_of_float_constants_only_zero_is_exact():
    edit = silence([0, 1, 2], [0, -1, 1])
    net = image(Precision.FLOAT32).conv(8, edit=edit, activation=Activation.RELU, **FULL)
    assert shrink(net.conv(4, **FULL).model()) == [6, 4]


@pytest.mark.parametrize("padded", ["conv", "depthwise", "pad"])
def test_padding_keeps_any_constant_but_zero(padded):
    net = image().conv(8, edit=silence([0, 1], [0, 9000]), **FULL)
    if padded == "depthwise":
        net.depthwise()
    elif padded == "pad":
        pads = Tensor.constant(np.int32([[0, 0], [1, 1], [1, 1], [0, 0]]))
        net.op(Op.PAD, pads, shape=(1, 8, 8, 8))
    assert shrink(net.conv(4, kernel=3 if padded == "conv" else 1, **FULL).model())[0] == 7


def test_a_row_that_always_saturates_is_constant():
    def sink(layer):
        layer.bias[3] = -(1 << 24)

    assert shrink(image().conv(8, edit=sink, **FULL).conv(4, **FULL).model()) == [7, 4]


def test_a_row_that_could_overflow_is_not_trusted():
    net = image().conv(8, edit=silence([3]), **FULL)
    net.conv(4, edit=lambda layer: layer.bias.fill(2**31 - 1), **FULL)
    assert not passes.shrink(net.model()).dead_channel_bytes


def test_every_reader_has_a_say():
    net = image().conv(8, **FULL)
    fork = net.tip
    side = net.conv(4, edit=ignore([0, 1], of=8), **FULL).tip
    net.tip = fork
    net.conv(4, edit=ignore([1, 2], of=8), **FULL)
    assert shrink(net.model(side)) == [7, 4, 4]
    assert shrink(net.model(side, fork)) == [8, 4, 4]


def test_a_residual_loses_a_channel_on_both_branches():
    net = image().conv(8, **FULL)
    skip = net.tip
    net.conv(8, edit=ignore([5], of=8), **FULL).add(skip)
    net.op(Op.MUL, Tensor.constant(np.arange(8, dtype=np.int8), skip.quantization))
    net.op(
        Op.MEAN, Tensor.constant(np.int32([1, 2])), shape=(1, 8), options=schema.ReducerOptionsT()
    )
    assert shrink(net.dense(3, edit=ignore([5, 6], of=8), **FULL).model()) == [7, 7, 3]


def test_removal_spreads_backwards():
    def pair(layer):
        layer.weights[np.arange(8) != 2, 2] = 0

    net = Net((1, 8)).dense(8, **FULL).dense(8, edit=pair, **FULL)
    assert shrink(net.dense(4, edit=ignore([2], of=8), **FULL).model()) == [7, 7, 4]


@pytest.mark.parametrize("pattern", [{"nm": (2, 4)}, {"block": (1, 4), "zeros": 0.6}])
def test_channels_go_in_groups_that_keep_a_pattern(pattern):
    net = Net((1, 8)).dense(64, edit=silence([1, 8, 9, 10, 11, 12]), **FULL)
    assert shrink(net.dense(64, **pattern).model()) == [60, 64]


def test_channels_go_in_groups_that_keep_their_writers_blocks():
    net = Net((1, 64)).dense(64, block=(4, 1), zeros=0.6)
    assert shrink(net.dense(8, edit=ignore([1, 8, 9, 10, 11], of=64), **FULL).model()) == [60, 8]


def test_regularly_spaced_dead_channels_are_no_pattern():
    net = Net((1, 8)).dense(64, **FULL).dense(8, edit=ignore(slice(0, 64, 2), of=64), **FULL)
    assert shrink(net.model()) == [32, 8]


@pytest.mark.parametrize(
    ("dead", "rows"),
    [([0, 1, 0, 0], [16, 16, 16, 16]), ([0, 1, 1, 0], [16, 16, 15, 16]), ([1] * 4, [15] * 4)],
)
def test_a_removal_that_would_fragment_the_arena_is_left_out(dead, rows):
    net = Net((1, 20, 20, 1))
    for count in dead:
        net.conv(16, edit=silence(slice(count), 0), **FULL)
    model = net.conv(2, **FULL).model()
    assert shrink(model) == [*rows, 2]
    shrunk = passes.shrink(model, greedy_arena).model
    assert host.smallest_arena(shrunk) <= host.smallest_arena(model)
    assert shrink(model, arena=None) == [*(16 - count for count in dead), 2]


def test_two_channels_always_stay():
    assert shrink(Net((1, 8)).dense(8, zeros=1.0).dense(4, **FULL).model()) == [2, 4]


def test_softmax_groups_and_shared_weights_pin_channels():
    unread = {"edit": ignore([0], of=8), **FULL}
    assert shrink(image().conv(8, **FULL).softmax().conv(4, **unread).model()) == [8, 4]
    assert shrink(image().conv(8, edit=silence([0])).conv(4, groups=2).model()) == [8, 4]
    model = Net((1, 8)).dense(8, **unread).dense(8, **unread).model()
    model.operators[1].inputs[1] = model.operators[0].inputs[1]
    assert shrink(model) == [8, 8]


@pytest.mark.parametrize("seed", range(40))
def test_random_networks_keep_their_outputs(seed):
    rng = np.random.default_rng(seed)
    net = image(Precision(seed % 3), seed)
    for _ in range(3):
        activation = int(rng.integers(4))
        dead = silence(rng.random(8) < 0.3, rng.choice([None, 0]))
        net.conv(8, kernel=int(rng.choice([1, 3])), zeros=0.7, edit=dead, activation=activation)
        for step in rng.integers(6, size=2):
            if step == 0:
                net.depthwise(int(rng.choice([1, 3])), 0.5, activation=activation)
            elif step == 1:
                net.pool(code=rng.choice([Op.MAX_POOL_2D, Op.AVERAGE_POOL_2D]), same_padding=True)
            elif step == 2:
                skip = net.tip
                net.conv(8, zeros=0.9).add(skip)
            elif step == 3:
                net.op(Op.RELU)
    shrink(net.flatten().dense(6).model())


def test_relu6_clamps_stored_values_whatever_its_output_s_zero_point():
    net = Net((1, 64)).dense(32, edit=silence([3], -9000), **FULL)
    net.tip.quantization = Scales.of(6 / 255, -120)
    net.op(Op.RELU6, quantization=Scales.of(6 / 255, -128)).dense(2, **FULL)
    model = net.model()
    before, after = (layers.find(m)[1].layer for m in (model, exactly_shrunk(model, count=200)))
    assert (after.bias - before.bias).tolist() == (8 * before.weights[:, 3].astype(int)).tolist()


def carrier(g, x, name):
    """One operator that keeps channels apart, with scales and zero points of its own."""
    code = getattr(Op, name, None)
    if name in ("ADD", "SUB", "MUL", "MINIMUM", "MAXIMUM", "PRELU"):
        twin = g.layer(g.inputs[0], Kind.CONV_2D, rows=8, dead=False)
        kill(g, twin)
        constant = g.operand(code, x, g.pick([(), (8,), (1, *x.shape[2:])]))
        return g.pair(code, x, constant if name == "PRELU" else g.pick([twin, constant, x]))
    if name in ("MEAN", "SUM", "REDUCE_MAX"):
        return g.image(g.reduction(x, code, g.pick([[1, 2], [1], [2]]), g.chance(0.5)))
    if name == "DEQUANTIZE":
        return g.apply(Op.QUANTIZE, [g.apply(code, [x], type=TensorType.FLOAT32)], type=g.type)
    if name == "PAD":
        return g.pad(x, [(0, 0), (1, 0), (0, 2), (0, 0)])
    if name == "RESHAPE":
        return g.reshape(x, (1, 1, 5, 40))
    return getattr(g, name)(x) if code is None else g.activate(x, code)


def kill(g, output):
    """Leaves the first five rows of the layer that wrote `output` only a bias: 0, or any value."""
    operator = g.operators[-1]
    layer = layers.find(g.model([output]))[-1].layer
    layer = replace(layer, weights=layer.weights.copy(), bias=layer.bias.copy())
    reach = 4 * np.abs(layer.bias).max() + 1
    layer.weights[:5], layer.bias[:5] = 0, g.rng.uniform(-reach, reach, 5) * [0, 1, 1, 1, 0.1]
    layers.store(layer, operator)


CARRIERS = [
    "RELU",
    "RELU6",
    "LEAKY_RELU",
    "LOGISTIC",
    "TANH",
    "HARD_SWISH",
    "QUANTIZE",
    "DEQUANTIZE",
    "ADD",
    "SUB",
    "MUL",
    "MINIMUM",
    "MAXIMUM",
    "PRELU",
    "MEAN",
    "SUM",
    "REDUCE_MAX",
    "PAD",
    "RESHAPE",
    "pool",
    "depthwise",
    "resize",
    "swish",
]
LACKING = {
    Precision.INT16X8: ("HARD_SWISH", "REDUCE_MAX"),
    Precision.FLOAT32: ("QUANTIZE", "DEQUANTIZE"),
}


@pytest.mark.parametrize(
    ("name", "precision"),
    [(name, each) for name in CARRIERS for each in Precision if name not in LACKING.get(each, ())],
)
def test_constants_pass_through_each_operator_as_in_tflm(name, precision):
    """Every value of every tensor that TFLM computes also lies within the proof's bounds."""
    removed = 0
    for seed in range(10 if precision is Precision.INT8 else 3):
        g = Grower([seed, CARRIERS.index(name)], precision)
        x = g.layer(g.input((1, 5, 5, 3)), Kind.CONV_2D, rows=8, dead=False)
        kill(g, x)
        y = carrier(g, x, name)
        model = g.model([g.layer(y, Kind.CONV_2D, Activation.NONE, rows=8, dead=False)])
        removed += 8 - layers.find(exactly_shrunk(model))[0].layer.rows
        assert_within_bounds(model)
    assert removed or precision is Precision.FLOAT32


def test_an_offline_plan_that_works_in_place_pins_its_channels():
    net = image().conv(8, edit=silence([0], 0), **FULL)
    first, second = net.tip, net.op(Op.RELU6).tip
    model = net.conv(4, **FULL).model()
    first.arena_offset, second.arena_offset = 0, 512
    assert shrink(model) == [7, 4]
    second.arena_offset = 0
    assert shrink(model) == [8, 4]


def test_the_reported_model_with_unequal_zero_points(shared):
    model = read(shared / "models/reports/relu6_zero_points.tflite")
    assert layers.find(exactly_shrunk(model, count=5000))[0].layer.rows < 32


def test_visual_wake_words(shared):
    model = read(shared / "models/third_party/mlperf_vww_int8.tflite")
    shrunk = exactly_shrunk(model, greedy_arena, count=1)
    matrices = [site.layer for site in layers.find(shrunk) if site.layer.geometry.groups == 1]
    assert sum(layer.weights.size for layer in matrices) < 26_000
