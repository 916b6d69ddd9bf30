"""Transposes that cancel, merge or move into weights, and operators that do nothing."""

import pytest
from graphs import Grower, numbers
from rewrites import exactly_shrunk

from tflm_sparse.compiler import load, passes
from tflm_sparse.model import Activation, Op, Scales, read, schema, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Kind, Precision

FIRST, LAST = (0, 3, 1, 2), (0, 2, 3, 1)


def start(precision=Precision.INT8, seed=0, shape=(1, 4, 6, 8)):
    g = Grower(seed, precision)
    return g, g.activate(g.input(shape), Op.TANH)


def left(g, *outputs):
    """The operators after the first, once the graph is shrunk."""
    return [op.name for op in exactly_shrunk(g.model(list(outputs))).operators[1:]]


def full(g, x, rows):
    """A FullyConnected layer with no pattern of zeros."""
    y = g.dense(x, rows, Activation.NONE)
    layer = layers.find(g.model([y]))[-1].layer
    weights = g.rng.integers(1, 9, layer.weights.shape).astype(layer.weights.dtype)
    g.operators[-1].inputs[1].data = (
        weights * g.rng.choice([-1, 1], weights.shape).astype(weights.dtype)
    ).tobytes()
    return y


def test_a_pair_cancels_and_any_other_two_merge():
    g, x = start()
    assert left(g, g.transpose(g.transpose(x, FIRST), LAST)) == []
    g, x = start()
    assert left(g, g.transpose(g.transpose(x, FIRST), FIRST)) == ["TRANSPOSE"]


def test_a_pair_cancels_across_reshapes_and_a_function():
    g, x = start()
    y = g.activate(g.reshape(g.transpose(x, FIRST), (1, 8, 24)), Op.LOGISTIC)
    assert left(g, g.transpose(y, (0, 2, 1))) == ["LOGISTIC", "RESHAPE"]


@pytest.mark.parametrize("code", [Op.MUL, Op.MAXIMUM])
def test_an_operator_may_come_to_read_one_tensor_twice(code):
    g, x = start()
    assert len(left(g, g.pair(code, x, g.transpose(g.transpose(x, FIRST), LAST)))) == 1


def test_a_pixel_shuffle_takes_one_transpose():
    g, x = start()
    y = g.transpose(g.reshape(g.transpose(x, FIRST), (1, 2, 8, 12)), LAST)
    assert left(g, y).count("TRANSPOSE") == 1


def test_no_transpose_gets_more_axes_than_cmsis_nn_has():
    g, x = start(shape=(2, 6, 10, 15))
    y = g.transpose(g.reshape(g.transpose(x, (3, 2, 1, 0)), (3, 25, 4, 6)), (2, 0, 3, 1))
    shrunk = exactly_shrunk(g.model([y]))
    assert max(len(tensor.shape) for tensor in shrunk.tensors) == 4


@pytest.mark.parametrize("precision", Precision)
@pytest.mark.parametrize("block", ["unary", "swish", "cut", "pad", "split", "scale", "gate"])
def test_a_stretch_between_two_transposes_is_turned(block, precision):
    for seed in range(3):
        g, x = start(precision, seed)
        y = g.transpose(x, FIRST)
        if block == "scale":
            y = g.pair(Op.MUL, y, g.operand(Op.MUL, y, g.pick([(8, 1, 1), (6,), ()])))
        elif block == "gate":
            y = g.pair(Op.MUL, y, g.reduction(y, Op.MEAN, [2, 3], keep=True))
        else:
            y = getattr(g, block)(y)
        assert "TRANSPOSE" not in left(g, g.transpose(y, LAST))


def test_a_stretch_stays_where_turning_it_would_move_more():
    g, x = start()
    y = g.pair(Op.ADD, g.transpose(x, FIRST), g.input((1, 8, 4, 6)))
    model = load.densified(g.model([y]))
    assert passes.shrink(model).model is model


@pytest.mark.parametrize("precision", Precision)
def test_means_take_the_transposed_axes(precision):
    g, x = start(precision)
    y = g.reduction(g.reduction(g.transpose(x, FIRST), Op.MEAN, [3], False), Op.MEAN, [-1], False)
    assert left(g, y) == ["MEAN", "MEAN"]


def test_a_float_sum_keeps_its_order():
    for precision, transposes in ((Precision.INT8, 0), (Precision.FLOAT32, 1)):
        g, x = start(precision)
        y = g.reduction(g.transpose(x, (0, 2, 1, 3)), Op.SUM, [1, 2], False)
        assert left(g, y).count("TRANSPOSE") == transposes
        g, x = start(precision, shape=(2, 4, 6, 8))
        y = full(g, g.reshape(g.transpose(x, FIRST), (2, 192)), 5)
        assert left(g, y).count("TRANSPOSE") == transposes


@pytest.mark.parametrize("precision", Precision)
def test_a_layer_s_rows_take_the_transpose_after_it(precision):
    g, x = start(precision, shape=(2, 9))
    y = g.transpose(g.reshape(full(g, x, 24), (2, 2, 3, 4)), LAST)
    assert left(g, y) == ["FULLY_CONNECTED", "RESHAPE"]


def test_weights_stay_if_batches_mix_or_a_pattern_would_go():
    g, x = start(shape=(6, 8))
    assert left(g, full(g, g.transpose(x, (1, 0)), 5)) == ["TRANSPOSE", "FULLY_CONNECTED"]
    g, x = start()
    y = full(g, g.reshape(g.transpose(x, FIRST), (1, 192)), 32)
    weights = g.operators[-1].inputs[1]
    weights.data = (weights.array * (g.rng.random((32, 48)) < 0.3).repeat(4, axis=1)).tobytes()
    assert "TRANSPOSE" in left(g, y)


@pytest.mark.parametrize("seed", range(60))
def test_any_mix_of_moves_keeps_its_outputs_layers_and_indices(seed):
    g, x = start(Precision(seed % 3), seed, (1 + seed % 2, 4, 6, 8))
    outputs = []
    for _ in range(4):
        x = g.attempt(g.pick([g.channels_first, g.channels_first, g.shuffle, g.unflatten]), x)
        outputs += [x] * g.chance(0.15)
    dense = load.open_model(write(g.model(list(dict.fromkeys([g.exit(x), *outputs])))))
    exactly_shrunk(dense)
    shrunk = passes.shrink(dense).model
    moves = Op.RESHAPE, Op.TRANSPOSE
    kept = [(op.index, op.code) for op in shrunk.operators if op.code not in moves]
    assert kept == [(op.index, op.code) for op in dense.operators if (op.index, op.code) in kept]
    assert [site.op_index for site in layers.find(shrunk)] == [
        s.op_index for s in layers.find(dense)
    ]


IDENTITIES = {
    "reshape": lambda g, x: g.reshape(g.reshape(x, (24, 8)), x.shape),
    "transpose": lambda g, x: g.transpose(x, (0, 1, 2, 3)),
    "pad": lambda g, x: g.pad(x, [(0, 0)] * 4),
    "slice": lambda g, x: g.strided(x, [slice(None)] * 4),
    "join": lambda g, x: g.concatenate([x], 3),
    "resize": lambda g, x: g.copy(Op.RESIZE_NEAREST_NEIGHBOR, [x, numbers([4, 6])], x.shape),
    "pool": lambda g, x: g.copy(Op.MAX_POOL_2D, [x], x.shape, schema.Pool2DOptionsT(0, 1, 1, 1, 1)),
    "quantize": lambda g, x: g.copy(Op.QUANTIZE, [x], x.shape),
    "relu": lambda g, x: g.copy(Op.RELU, [x], x.shape),
    "minimum": lambda g, x: g.copy(Op.MINIMUM, [x, g.constant(6.0, x.quantization)], x.shape),
}


@pytest.mark.parametrize("name", IDENTITIES)
@pytest.mark.parametrize("last", [False, True])
def test_identities_go(name, last):
    g = Grower(0, Precision.INT8)
    y = IDENTITIES[name](g, g.activate(g.input((1, 4, 6, 8)), Op.LOGISTIC))
    assert left(g, y if last else g.activate(y, Op.TANH)) == ["TANH"] * (not last)


def test_what_only_looks_like_an_identity_stays():
    g, x = start()
    y = g.copy(Op.RELU, [g.strided(x, [slice(None)] * 3 + [slice(None, None, -1)])], x.shape)
    z = g.reshape(y, y.shape)
    z.quantization = Scales.of(0.5, 3)
    assert left(g, g.layer(z, Kind.CONV_2D, dead=False))[:3] == ["STRIDED_SLICE", "RELU", "RESHAPE"]
    g, x = start()
    assert left(g, x, g.reshape(x, x.shape)) == ["RESHAPE"]


def test_an_offline_plan_keeps_every_operator():
    g, x = start()
    x.arena_offset = 0
    assert left(g, g.transpose(g.transpose(x, FIRST), LAST)) == ["TRANSPOSE"] * 2


@pytest.mark.parametrize(
    ("name", "count"), [("seeed_gyro_anomaly", 3), ("seeed_yolov5_face", 3), ("mcunet_vww", 0)]
)
def test_the_field_models(shared, name, count):
    shrunk = exactly_shrunk(read(shared / "models" / "field" / f"{name}.tflite"), count=2)
    assert [op.code for op in shrunk.operators].count(Op.TRANSPOSE) == count
