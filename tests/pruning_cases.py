"""Dense models and samples for the tests of pruning."""

from functools import partial

import numpy as np
from builders import Net

from tflm_sparse import prune
from tflm_sparse.model import Activation, Op, Padding, Tensor, schema
from tflm_sparse.ops.layers import Precision
from tflm_sparse.pruning import real

RELU = {"zeros": 0.0, "activation": Activation.RELU}
trusting = partial(prune, trust_samples=True)
"""For random networks, whose ranges were never recorded and whose classes were never learnt."""
blindly = partial(prune, magnitude=True)


def residual_cnn(precision=Precision.INT8):
    net = Net((1, 16, 16, 3), precision).conv(16, kernel=3, stride=2, **RELU)
    skip = net.tip
    net.conv(32, kernel=3, **RELU).depthwise().conv(16, zeros=0.0).add(skip)
    net.conv(32, kernel=3, stride=2, groups=2, **RELU).pool(2).flatten()
    return net.dense(32, **RELU).dense(4, zeros=0.0).softmax().model()


def mlp(precision=Precision.INT8, **options):
    net = Net((1, 64), precision).dense(128, **RELU, **options).dense(128, **RELU, **options)
    return net.dense(8, zeros=0.0, **options).model()


def save_samples(path, model, count=200, seed=0, **more):
    """Inputs whose values are correlated, as real ones are."""
    tensor = model.inputs[0]
    causes = np.random.default_rng(1).normal(size=(6, tensor.size))
    x = np.random.default_rng(seed).normal(size=(count, 6)) @ causes
    np.savez(path, x=np.float32(x.reshape(count, *tensor.shape[1:]).clip(-5, 5)), **more)
    return path


def _indices(*values):
    return Tensor.constant(np.int32(values))


def _binary(code, options):
    def build(net):
        image = net.tip
        net.op(Op.MEAN, _indices(1, 2), shape=(1, 1, 1, 4), options=schema.ReducerOptionsT(True))
        return net.op(code, image, shape=image.shape, options=options)

    return build


def _concatenate(net):
    other = net.tip
    net.op(Op.TANH)
    return net.op(
        Op.CONCATENATION, other, shape=(1, 7, 6, 8), options=schema.ConcatenationOptionsT(3)
    )


def _reduction(code):
    return lambda net: net.op(code, _indices(-3), shape=(1, 6, 4), options=schema.ReducerOptionsT())


STEPS = {
    "conv": lambda net: net.conv(6, kernel=(3, 2), stride=2, **RELU),
    "dilated": lambda net: net.conv(6, kernel=2, dilation=2, same_padding=False),
    "grouped": lambda net: net.conv(6, kernel=3, groups=2, zeros=0.0),
    "depthwise": lambda net: net.depthwise(stride=2),
    "multiplier": lambda net: net.depthwise(multiplier=2),
    "dense": lambda net: net.dense(5, zeros=0.0, activation=Activation.RELU_N1_TO_1),
    "average": lambda net: net.pool(4, same_padding=True),
    "max": lambda net: net.pool(2, Op.MAX_POOL_2D),
    "overlap": lambda net: net.op(
        Op.MAX_POOL_2D, options=schema.Pool2DOptionsT(Padding.SAME, 1, 1, 3, 2)
    ),
    "pad": lambda net: net.op(Op.PAD, _indices([0, 0], [1, 0], [0, 2], [0, 0]), shape=(1, 8, 8, 4)),
    "transpose": lambda net: net.op(Op.TRANSPOSE, _indices(0, 3, 1, 2), shape=(1, 4, 7, 6)),
    "concatenate": _concatenate,
    "add": _binary(Op.ADD, schema.AddOptionsT(Activation.RELU)),
    "sub": _binary(Op.SUB, schema.SubOptionsT()),
    "mul": _binary(Op.MUL, schema.MulOptionsT()),
    "scale": lambda net: net.op(
        Op.MUL, Tensor.constant(np.float32([1, -2, 3, 4])), options=schema.MulOptionsT()
    ),
    "sum": _reduction(Op.SUM),
    "peak": _reduction(Op.REDUCE_MAX),
    "relu": lambda net: net.op(Op.RELU),
    "logistic": lambda net: net.op(Op.LOGISTIC),
    "swish": lambda net: net.op(Op.HARD_SWISH),
    "leaky": lambda net: net.op(Op.LEAKY_RELU, options=schema.LeakyReluOptionsT(0.2)),
}
"""Each appends an operator that both the fit and distillation have a rule for."""


def sandwich(step):
    """A float model with `step` between two layers."""
    net = Net((1, 7, 6, 3), Precision.FLOAT32).conv(4, zeros=0.0)
    return step(net).flatten().dense(3, zeros=0.0).model()


def real_layers(network):
    return {op: (real.weights(layer), real.bias(layer)) for op, layer in network.layers.items()}
