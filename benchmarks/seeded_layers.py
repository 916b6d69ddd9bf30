"""Seeded layers and inputs, for the fits of prices and for the tests."""

import numpy as np

from tflm_sparse.model import Activation
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Geometry, Kind, Layer, Precision, Quantization


def _pair(value):
    return (value, value) if isinstance(value, int) else tuple(value)


def random_mask(rng, shape, zeros=0.8, block=(1, 1), nm=None):
    """A mask of the kept weights: in blocks of (rows, columns), or n of every m columns."""
    rows, columns = shape
    if nm:
        n, m = nm
        ranks = rng.random((rows, -(-columns // m), m)).argsort(axis=-1)
        return (ranks < n).reshape(rows, -1)[:, :columns]
    kept = rng.random((-(-rows // block[0]), -(-columns // block[1]))) >= zeros
    return kept.repeat(block[0], 0).repeat(block[1], 1)[:rows, :columns]


def random_layer(
    seed=0,
    kind=Kind.FULLY_CONNECTED,
    precision=Precision.INT8,
    *,
    rows=16,
    channels=32,
    zeros=0.8,
    block=(1, 1),
    nm=None,
    batches=1,
    size=6,
    kernel=1,
    stride=1,
    dilation=1,
    same_padding=True,
    groups=1,
    multiplier=1,
    per_channel=True,
    bias=True,
    activation=Activation.NONE,
    wide=True,
    nibbles=False,
):
    """A layer whose outputs spread over their range on uniform inputs, and seldom saturate.

    `seed` may be a Generator. `size`, `kernel`, `stride` and `dilation` are numbers or (y, x), and
    FullyConnected ignores them. A depthwise layer has `channels * multiplier` rows. With `nibbles`,
    integer weights run from -8 to 7.
    """
    rng = np.random.default_rng(seed)
    geometry = Geometry(batches, channels)
    if kind is Kind.DEPTHWISE_CONV_2D:
        rows, groups, wide = channels * multiplier, channels, True
    if kind is not Kind.FULLY_CONNECTED:
        size, *steps = map(_pair, (size, kernel, stride, dilation))
        axes = [layers.window(*axis, same_padding) for axis in zip(size, *steps, strict=True)]
        output, padding = zip(*axes, strict=True)
        geometry = Geometry(batches, channels, size, output, *steps, padding, same_padding, groups)
    shape = rows, geometry.kernel[0] * geometry.kernel[1] * channels // geometry.groups
    values = rng.integers(1, 128, shape) * rng.choice([-1, 1], shape)
    if nibbles:
        values = np.where(values < 0, values // 16, values % 7 + 1)
    values *= random_mask(rng, shape, zeros, block, nm)
    norm = max(np.sqrt((values**2).sum(axis=1).mean()), 4 if nibbles else 64)
    offsets = rng.normal(0, 0.3 * norm, rows) * bias

    if precision is Precision.FLOAT32:
        weights, offsets = (np.float32(array / norm) for array in (values, offsets))
        return Layer(kind, precision, weights, offsets, geometry, activation, None)
    narrow = precision is Precision.INT8
    peak = 128 if narrow else 32768
    input_scale, output_scale = (float(np.float32(s)) for s in rng.uniform(6, 8, 2) / peak)
    input_zero_point, output_zero_point = map(int, rng.integers(-30, 30, 2) * narrow)
    scales = np.float32(rng.uniform(0.3, 0.6, rows if per_channel else 1) / norm)
    quantization = Quantization(
        input_scale, input_zero_point, output_scale, output_zero_point, scales, wide and not narrow
    )
    offsets = np.int64(offsets * peak)
    return Layer(kind, precision, np.int8(values), offsets, geometry, activation, quantization)


def random_input(tensor, seed=0):
    """Uniform values over an integer tensor's range, or -1..1. A Layer stands for its input."""
    if isinstance(tensor, Layer):
        tensor = layers.activations(tensor)[0]
    rng = np.random.default_rng(seed)
    if tensor.dtype.kind not in "iu":
        return rng.uniform(-1, 1, tensor.shape).astype(tensor.dtype)
    limits = np.iinfo(tensor.dtype)
    return rng.integers(limits.min, limits.max, tensor.shape, tensor.dtype, endpoint=True)
