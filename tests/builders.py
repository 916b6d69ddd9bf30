"""Seeded layers and models in a few lines, and stock TFLM to run them."""

import sys
from dataclasses import replace
from pathlib import Path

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
from tflm_sparse.ops.layers import Kind, Precision

sys.path.append(str(Path(__file__).resolve().parents[1] / "benchmarks"))
from seeded_layers import random_input as random_input
from seeded_layers import random_layer as random_layer
from seeded_layers import random_mask as random_mask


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
