"""Seeded layers and models in a few lines, and stock TFLM to run them."""

from dataclasses import replace

import flatbuffers
import numpy as np

from tflm_sparse.model import (
    Activation,
    Model,
    Op,
    Operator,
    Padding,
    Scales,
    Subgraph,
    Tensor,
    schema,
    write,
)
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Geometry, Kind, Layer, Precision, Quantization


def _pair(value):
    return (value, value) if isinstance(value, int) else tuple(value)


def random_mask(rng, shape, zeros=0.8, block=(1, 1), nm=None):
    """True where a weight is kept: in blocks of (rows, columns), or n of every m columns."""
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
):
    """A layer whose outputs spread over their range on uniform inputs, and seldom saturate.

    `seed` may be a Generator. `size`, `kernel`, `stride` and `dilation` are numbers or (y, x), and
    FullyConnected ignores them. A depthwise layer has `channels * multiplier` rows.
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
    values *= random_mask(rng, shape, zeros, block, nm)
    norm = max(np.sqrt((values**2).sum(axis=1).mean()), 64)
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
    """Uniform over an integer tensor's range, or over -1..1. A Layer stands for its input."""
    if isinstance(tensor, Layer):
        tensor = layers.activations(tensor)[0]
    rng = np.random.default_rng(seed)
    if tensor.dtype.kind not in "iu":
        return rng.uniform(-1, 1, tensor.shape).astype(tensor.dtype)
    limits = np.iinfo(tensor.dtype)
    return rng.integers(limits.min, limits.max, tensor.shape, tensor.dtype, endpoint=True)


class Net:
    """A model built one operator at a time: `Net((1, 8, 8, 4)).conv(8).pool().dense(3).model()`.

    Each call reads `tip`, the latest output; assign it to branch. Layer methods take the options
    of `random_layer`, and `edit`, a function that may change the layer's arrays in place.
    """

    def __init__(self, shape, precision=Precision.INT8, seed=0):
        self.rng, self.precision = np.random.default_rng(seed), precision
        self.input = layers.activations(random_layer(self.rng, precision=precision))[0]
        self.input.shape, self.input.name = tuple(shape), "input"
        self.tip, self.operators = self.input, []

    def layer(self, kind, edit=None, **options):
        shape = self.tip.shape
        if kind is Kind.FULLY_CONNECTED:
            place = {"batches": self.tip.size // shape[-1]}
        else:
            place = {"batches": shape[0], "size": shape[1:3]}
        layer = random_layer(self.rng, kind, self.precision, channels=shape[-1], **place, **options)
        if scales := self.tip.quantization:
            source = {
                "input_scale": scales.scale.item(),
                "input_zero_point": scales.zero_point.item(),
            }
            layer = replace(layer, quantization=replace(layer.quantization, **source))
        if edit:
            edit(layer)
        return self._append(layers.to_operator(layer, self.tip, layers.activations(layer)[1]))

    def dense(self, rows, **options):
        return self.layer(Kind.FULLY_CONNECTED, rows=rows, **options)

    def conv(self, rows, **options):
        return self.layer(Kind.CONV_2D, rows=rows, **options)

    def depthwise(self, kernel=3, zeros=0.0, **options):
        return self.layer(Kind.DEPTHWISE_CONV_2D, kernel=kernel, zeros=zeros, **options)

    def op(self, code, *others, shape=None, options=None, quantization=None):
        """Any other operator, whose output is like its first input unless told otherwise."""
        tip = self.tip
        output = Tensor(tuple(shape or tip.shape), tip.type, quantization or tip.quantization)
        return self._append(Operator(code, [tip, *others], [output], options))

    def pool(self, size=2, code=Op.AVERAGE_POOL_2D, same_padding=False):
        padding = Padding.SAME if same_padding else Padding.VALID
        batches, *image, channels = self.tip.shape
        image = [layers.window(length, size, size, 1, same_padding)[0] for length in image]
        options = schema.Pool2DOptionsT(padding, size, size, size, size)
        return self.op(code, shape=(batches, *image, channels), options=options)

    def reshape(self, *shape):
        return self.op(Op.RESHAPE, Tensor.constant(np.int32(shape)), shape=shape)

    def flatten(self):
        return self.reshape(self.tip.shape[0], self.tip.size // self.tip.shape[0])

    def add(self, other):
        return self.op(Op.ADD, other, options=schema.AddOptionsT())

    def softmax(self):
        scales = {Precision.INT8: Scales.of(1 / 256, -128), Precision.INT16X8: Scales.of(2**-15)}
        options = schema.SoftmaxOptionsT(1.0)
        return self.op(Op.SOFTMAX, options=options, quantization=scales.get(self.precision))

    def model(self, *more_outputs):
        self.tip.name = "output"
        return Model([Subgraph([self.input], [self.tip, *more_outputs], self.operators)])

    def _append(self, operator):
        self.operators.append(operator)
        self.tip = operator.outputs[0]
        self.tip.name = f"net/{operator.name.lower()}_{len(self.operators)}"
        return self


def small_cnn(seed=0, precision=Precision.INT8, zeros=0.8):
    """Conv, depthwise, 1x1 conv, pooling, FullyConnected and softmax."""
    net = Net((1, 8, 8, 8), precision, seed)
    net.conv(32, kernel=3, zeros=zeros, activation=Activation.RELU).depthwise()
    return net.conv(64, zeros=zeros).pool(4).flatten().dense(10, zeros=zeros).softmax().model()


def run_steps(model, steps, arena=1 << 22):
    """The outputs of unmodified TFLM, in this process, for each of several inferences in a row."""
    from tflite_micro import runtime

    data = model if isinstance(model, bytes) else write(model)
    interpreter = runtime.Interpreter.from_bytes(data, arena_size=arena)
    count, results = schema.Model.GetRootAs(data).Subgraphs(0).OutputsLength(), []
    for inputs in steps:
        for index, values in enumerate(inputs):
            interpreter.set_input(values, index)
        assert not interpreter.invoke()
        results.append([interpreter.get_output(index).copy() for index in range(count)])
    return results


def run_stock(model, inputs, arena=1 << 22):
    """The same for one inference. The model may be given as bytes."""
    return run_steps(model, [inputs], arena)[0]


def assert_same_outputs(expected, found, tolerance=1e-4):
    """Of two results of `run_steps`. Floats may differ by a share of their largest magnitude."""
    for a, b in zip(zip(*expected, strict=True), zip(*found, strict=True), strict=True):
        a, b = np.stack(a), np.stack(b)
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        slack = tolerance * np.abs(a).max() if a.dtype.kind == "f" else 0
        np.testing.assert_allclose(b.astype(np.float64), a.astype(np.float64), 0, slack)


def edited(data, edit):
    """The file after `edit` has changed the schema's own objects, with no check on the result."""
    model = schema.ModelT.InitFromPackedBuf(bytearray(data))
    edit(model)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
