"""Small models whose memory plans are worth looking at."""

import numpy as np
from builders import Net, assert_same_outputs, run_steps
from graphs import random_steps

import tflm_sparse
from tflm_sparse.compiler import load
from tflm_sparse.model import Op, Scales, Tensor, read, write
from tflm_sparse.run import host


def even(side=24):
    """Every tensor is as large as the next, so only running in place can help."""
    net = Net((1, side, 8, 32))
    return net.conv(32).depthwise().conv(32).depthwise().conv(32).model()


def bulging():
    """A residual block that is six times as wide inside."""
    net = Net((1, 32, 16, 8)).conv(8)
    skip = net.tip
    return net.conv(48).depthwise().conv(8).add(skip).conv(8, kernel=3, stride=2).model()


def closing_mean():
    net = Net((1, 32, 16, 4)).conv(64, kernel=3)
    axes = Tensor.constant(np.int32([1, 2]))
    return net.op(Op.MEAN, axes, shape=(1, 64)).dense(8).model()


def padded_swish():
    net = Net((1, 12, 12, 8))
    net.op(
        Op.PAD, Tensor.constant(np.int32([[0, 0], [1, 2], [2, 1], [0, 0]])), shape=(1, 15, 15, 8)
    )
    plain = net.conv(16, kernel=3, same_padding=False).tip
    net.op(Op.LOGISTIC, quantization=Scales.of(1 / 256, -128))
    return net.op(Op.MUL, plain, quantization=plain.quantization).flatten().dense(8).model()


def converted(model, **options):
    """The conversion, once it has equalled stock TFLM on inputs that its own check did not use."""
    data = write(model)
    result = tflm_sparse.convert(data, **options)
    assert not result.warnings
    steps = random_steps(model, 1, 3)
    assert_same_outputs(run_steps(data, steps), host.run(result.data, steps))
    return result


def programs(data):
    return list(load.packed_operators(read(data)))
