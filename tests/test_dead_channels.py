import numpy as np
import pytest
from builders import Net, random_input, run_stock

from tflm_sparse.compiler import passes
from tflm_sparse.model import Activation, Op, Tensor, read, schema, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Precision
from tflm_sparse.run import host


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


def assert_same_outputs(first, second, runs=2):
    for seed in range(runs):
        inputs = [random_input(tensor, seed + i) for i, tensor in enumerate(first.inputs)]
        for a, b in zip(run_stock(first, inputs), run_stock(second, inputs), strict=True):
            np.testing.assert_array_equal(a, b)


def shrink(model):
    """The rows of each layer after the pass, once TFLM has confirmed the model and each span."""
    shrunk = read(write(model))
    for span in passes.remove_dead_channels(shrunk):
        assert span.channels and span.weights
        assert_same_outputs(read(write(span.before)), read(write(span.after)))
    shrunk = read(write(shrunk))
    assert_same_outputs(model, shrunk)
    assert not passes.remove_dead_channels(shrunk)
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
        assert shrink(model) == [7, 4]
        passes.remove_dead_channels(model)
        assert len(model.operators[1].inputs) == inputs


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
    assert not passes.remove_dead_channels(net.model())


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
    before = host.smallest_arena(model)
    passes.remove_dead_channels(model)
    assert host.smallest_arena(model) <= before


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


def test_visual_wake_words(shared):
    model = read(shared / "models/third_party/mlperf_vww_int8.tflite")
    shrunk = model.copy()
    passes.remove_dead_channels(shrunk)
    assert_same_outputs(model, shrunk, runs=1)
    matrices = [site.layer for site in layers.find(shrunk) if site.layer.geometry.groups == 1]
    assert sum(layer.weights.size for layer in matrices) < 26_000
