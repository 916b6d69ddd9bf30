"""Seeded whole graphs that stock TFLM runs: `random_graph(seed)`, and inputs for them."""

import math

import numpy as np
from lively import Lively, draw

from tflm_sparse.model import Activation, Model, Op, Padding, Scales, Tensor, TensorType, schema
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Kind, Precision

_MOST_VALUES = 12_000
_KERNELS = [(1, 1), (1, 1), (3, 3), (3, 3), (3, 3), (5, 5), (2, 2), (1, 3), (3, 1), (1, 7), (4, 1)]
_ONLY_INT8_AND_FLOAT = {Op.HARD_SWISH, Op.REDUCE_MAX, Op.RESIZE_BILINEAR, Op.L2_NORMALIZATION}
_BLOCKS = {
    "conv": (12, 20),
    "depthwise": (9, 15),
    "bottleneck": (9, 15),
    "padded": (6, 10),
    "pool": (4, 5),
    "unary": (18, 8),
    "binary": (15, 3),
    "fade": (10, 2),
    "residual": (5, 3),
    "softmax": (2, 0.3),
    "unflatten": (2, 0),
    **dict.fromkeys(["excite", "swish", "pad", "reduce", "join", "cut", "split"], (5, 1)),
    **dict.fromkeys(["shuffle", "channels_first", "resize", "stream", "foreign"], (5, 1)),
}
"""The odds of each method of `Grower`, in a shallow graph and in a deep one."""


def random_graph(seed, precision=None) -> Model:
    """Of every ten seeds, one is int16x8, one is float32, and three are deep with tall images."""
    if precision is None:
        precision = {4: Precision.INT16X8, 9: Precision.FLOAT32}.get(seed % 10, Precision.INT8)
    return Grower(seed, precision).grow(deep=seed % 10 in (0, 3, 7) or seed % 30 == 14)


def random_steps(model, seed, count=6):
    """The inputs of `count` inferences in a row, like those that the graph's scales were fit to."""
    rng = np.random.default_rng([seed, 1])
    return [[draw(tensor, rng) for tensor in model.inputs] for _ in range(count)]


class Grower(Lively):
    """Each block takes an NHWC tensor, appends a few operators, and returns another such tensor."""

    def grow(self, deep):
        rng, batches = self.rng, 1 if deep else self.pick([1, 1, 1, 1, 2, 3])
        size = (rng.integers(16, 49), rng.integers(3, 17)) if deep else rng.integers(1, 13, 2)
        x = self.entrance((batches, *size, self.pick([1, 1, 2, 3, 3, 4, 8, 13])))
        weights = {name: odds[deep] for name, odds in _BLOCKS.items()}
        chances = np.array([*weights.values()]) / sum(weights.values())
        taps = []
        for name in rng.choice([*weights], rng.integers(*(6, 13) if deep else (2, 9)), p=chances):
            x = self.attempt(getattr(self, name), x)
            if x.size > _MOST_VALUES:
                x = self.attempt(lambda x: self.conv(x, rows=8, stride=(2, 2)), x)
            if self.chance(0.06):
                taps.append(x)
        ends = [self.attempt(self.head, end) for end in (x, *taps)]
        ends = [self.exit(end) for end in dict.fromkeys(ends) if end not in self.inputs]
        return self.model(ends or [self.conv(x)])

    def entrance(self, shape):
        if self.quantised and self.chance(0.15):
            return self.apply(Op.QUANTIZE, [self.input(shape, TensorType.FLOAT32)], type=self.type)
        return self.input(shape)

    def exit(self, x):
        if self.quantised and self.chance(0.15):
            return self.apply(Op.DEQUANTIZE, [x], type=TensorType.FLOAT32)
        if self.type == TensorType.INT8 and self.chance(0.05):
            scale, zero_point = x.affine
            scales = Scales.of(scale, zero_point + 128)
            return self.apply(Op.QUANTIZE, [x], type=TensorType.UINT8, scales=scales)
        return x

    def head(self, x):
        """A classifier's last layers, or nothing."""
        if self.chance(0.4):
            return x
        if self.chance(0.4) or x.size > 4000:
            x = self.reduction(x, Op.MEAN, [1, 2], keep=self.chance(0.3))
        elif self.chance(0.3):
            x = self.transpose(x, (0, 3, 1, 2))
        x = self.reshape(x, (x.shape[0], x.size // x.shape[0]))
        if self.chance(0.5):
            x = self.dense(x)
        x = self.dense(x, rows=self.pick([1, 2, 5, 10, 12]), activation=Activation.NONE)
        return self.softmax(x) if x.shape[-1] > 1 and self.chance(0.4) else x

    # Layers

    def width(self):
        return self.pick([2, 3, 4, 5, 8, 8, 12, 16, 16, 17, 24, 32])

    def window(self, x, kernel=None, stride=None, same=None):
        """A kernel, stride, dilation and padding that leave at least one pixel."""
        kernel = kernel or self.pick(_KERNELS)
        stride = stride or self.pick([(1, 1)] * 9 + [(2, 2), (2, 2), (2, 1), (1, 2), (3, 1)])
        dilation = self.pick([(1, 1)] * 9 + [(2, 2), (2, 1), (1, 3)])
        axes = zip(x.shape[1:3], kernel, dilation, strict=True)
        fits = all((taps - 1) * gap < size for size, taps, gap in axes)
        same = (self.chance(0.75) if same is None else same) or not fits
        return {"kernel": kernel, "stride": stride, "dilation": dilation, "same_padding": same}

    def conv(self, x, rows=None, activation=None, **window):
        rows = rows or self.width()
        groups = math.gcd(rows, x.shape[3], 4) if self.chance(0.12) else 1
        window = self.window(x, **window)
        return self.layer(x, Kind.CONV_2D, activation, rows=rows, groups=groups, **window)

    def depthwise(self, x, multiplier=None, **window):
        multiplier = multiplier or (self.pick([1, 1, 1, 2, 3, 8]) if x.shape[3] <= 8 else 1)
        window = self.window(x, **window)
        return self.layer(x, Kind.DEPTHWISE_CONV_2D, None, multiplier=multiplier, **window)

    def dense(self, x, rows=None, activation=None):
        return self.layer(x, Kind.FULLY_CONNECTED, activation, rows=rows or self.width())

    def beside(self, x, rows=None):
        """A layer's output with the pixels of `x`."""
        return self.conv(x, rows or x.shape[3], stride=(1, 1), same=True)

    def bottleneck(self, x):
        wide = self.conv(x, self.pick([12, 16, 24, 32, 48]), kernel=(1, 1), stride=(1, 1))
        y = self.depthwise(wide, 1, kernel=self.pick([(3, 3), (3, 3), (5, 5)]), same=True)
        rows = x.shape[3] if x.shape[3] > 3 else 8
        y = self.conv(y, rows, Activation.NONE, kernel=(1, 1), stride=(1, 1))
        return self.pair(Op.ADD, x, y) if x.shape == y.shape else y

    def residual(self, x):
        y = self.beside(self.beside(x, self.width()), x.shape[3])
        return self.pair(Op.ADD, y, self.beside(x) if self.chance(0.3) else x)

    def padded(self, x):
        x = self.pad(x, [(0, 0), *self.rng.integers(0, 3, (2, 2)), (0, 0)])
        return self.pick([self.conv, self.depthwise])(x, same=False)

    def unflatten(self, x):
        """An autoencoder's waist, with the transposes that PyTorch's order of axes brings."""
        batches, size = x.shape[0], self.rng.integers(1, 5, 3)
        x = self.reshape(self.transpose(x, (0, 3, 1, 2)), (batches, x.size // batches))
        x = self.dense(self.dense(x, 4), int(size.prod()))
        return self.transpose(self.reshape(x, (batches, *size)), (0, 2, 3, 1))

    def fade(self, x):
        """Dead channels, which pass through a few operators before a layer reads them."""
        x = self.layer(x, Kind.CONV_2D, None, rows=self.pick([6, 8, 16]), dead=True)
        carriers = self.unary, self.binary, self.depthwise, self.pool, self.swish, self.reduce
        for _ in range(self.rng.integers(4)):
            x = self.pick(carriers)(x)
        return self.conv(x, kernel=self.pick([(1, 1), (1, 1), (3, 3)]))

    # Element by element

    def unary(self, x):
        codes = [Op.RELU, Op.RELU6, Op.LEAKY_RELU, Op.LOGISTIC, Op.TANH, Op.HARD_SWISH]
        for _ in range(self.pick([1, 1, 2, 3])):
            x = self.activate(x, self.code(*codes, *[Op.QUANTIZE] * self.quantised))
        return x

    def activate(self, x, code):
        options, scales = None, None
        if code == Op.LEAKY_RELU:
            options = schema.LeakyReluOptionsT(self.pick([0.01, 0.1, 0.3, -0.2]))
        elif code == Op.LOGISTIC:
            scales = self.fixed(1 / 256, -128)
        elif code == Op.TANH:
            scales = self.fixed(1 / 128, 0)
        elif code == Op.RELU6 and self.chance(0.5):
            scales = x.quantization
        return self.apply(code, [x], options=options, scales=scales)

    def swish(self, x):
        return self.pair(Op.MUL, x, self.activate(x, Op.LOGISTIC))

    def excite(self, x):
        batches, channels = x.shape[::3]
        gate = self.reduction(x, Op.MEAN, [1, 2], keep=self.chance(0.5))
        gate = self.dense(self.dense(gate, 4), channels, Activation.NONE)
        gate = self.activate(gate, Op.LOGISTIC)
        if len(gate.shape) == 2:
            gate = self.reshape(gate, (batches, 1, 1, channels))
        return self.pair(Op.MUL, x, gate)

    def binary(self, x):
        code = self.pick([Op.ADD, Op.ADD, Op.SUB, Op.MUL, Op.MUL, Op.MINIMUM, Op.MAXIMUM, Op.PRELU])
        thin = tuple(size if self.chance(0.5) else 1 for size in x.shape)
        form = self.pick(["constant", "constant", "earlier", "reduced", "input"])
        if form == "constant" or (code == Op.PRELU and self.chance(0.8)):
            shape = self.pick([(), (1,), x.shape[-1:], (1, 1, x.shape[-1]), thin, thin[1:]])
            return self.pair(code, x, self.operand(code, x, shape))
        if form == "input":
            return self.pair(code, x, self.entrance(self.pick([thin, x.shape, x.shape[-1:]])))
        if form == "reduced" and (axes := [i for i in (1, 2, 3) if thin[i] < x.shape[i]]):
            return self.pair(code, x, self.reduction(x, Op.MEAN, axes, keep=True))
        earlier = [t for t in self.values if t.shape == x.shape and t.type == x.type and t is not x]
        return self.pair(code, x, self.pick(earlier) if earlier else self.swish(x))

    def operand(self, code, x, shape):
        """A constant that changes `x` without drowning it."""
        real = self.real(x)
        if code in (Op.MINIMUM, Op.MAXIMUM):
            share = self.rng.uniform(0.6, 0.95, shape)
            values = np.quantile(real, np.ravel(share if code == Op.MINIMUM else 1 - share))
            return self.constant(values.reshape(shape), x.quantization)
        spread = real.std() if code in (Op.ADD, Op.SUB) else 1
        return self.constant(
            self.rng.choice([-1, 1, 1]) * self.rng.uniform(0.3, 1.3, shape) * spread,
            type=TensorType.INT8 if code == Op.PRELU and self.quantised else None,
        )

    def pair(self, code, x, y):
        if code in (Op.MINIMUM, Op.MAXIMUM):
            x, y = (x, y) if y.is_constant else self.alike(x, y)
            return self.copy(
                code, self.pick([[x, y], [y, x]]), np.broadcast_shapes(x.shape, y.shape)
            )
        if code == Op.PRELU:
            if self.type == TensorType.INT16 and y.type != TensorType.INT8:
                return self.pair(Op.MUL, x, y)
            return self.apply(code, [x, y])
        options = {Op.ADD: schema.AddOptionsT, Op.SUB: schema.SubOptionsT}.get(
            code, schema.MulOptionsT
        )(self.pick([Activation.NONE] * 5 + [Activation.RELU, Activation.RELU6]))
        shape = np.broadcast_shapes(x.shape, y.shape)
        return self.apply(code, self.pick([[x, y], [y, x]]), shape, options)

    def softmax(self, x):
        if x.shape[-1] == 1:
            return x
        options = schema.SoftmaxOptionsT(self.pick([1.0, 1.0, 0.5]))
        return self.apply(Op.SOFTMAX, [x], options=options, scales=self.fixed(1 / 256, -128))

    # Reductions

    def pool(self, x):
        size = self.pick([(2, 2), (2, 2), (3, 3), (2, 1), (1, 3), (3, 2), x.shape[1:3]])
        stride = self.pick([size, size, (1, 1), (2, 2)])
        if x.shape[1] > 15 and size == x.shape[1:3]:
            size = stride = 2, 2
        same = self.chance(0.4) or size[0] > x.shape[1] or size[1] > x.shape[2]
        axes = zip(x.shape[1:3], size, stride, strict=True)
        shape = x.shape[0], *(layers.window(*axis, 1, same)[0] for axis in axes), x.shape[3]
        activation = self.pick([Activation.NONE] * 6 + [Activation.RELU, Activation.RELU6])
        padding = Padding.SAME if same else Padding.VALID
        options = schema.Pool2DOptionsT(padding, *stride[::-1], *size[::-1], activation)
        return self.copy(self.pick([Op.MAX_POOL_2D, Op.AVERAGE_POOL_2D]), [x], shape, options)

    def reduce(self, x):
        axes = self.pick([[1, 2], [1], [2], [2], [-2], [3], [2, 1]])
        y = self.reduction(x, self.code(Op.MEAN, Op.SUM, Op.REDUCE_MAX), axes, self.chance(0.6))
        return self.image(y)

    def reduction(self, x, code, axes, keep):
        shape = np.zeros(x.shape, bool).any(tuple(axes), keepdims=keep).shape
        same = code == Op.REDUCE_MAX or (code == Op.MEAN and self.chance(0.3))
        inputs, options = [x, numbers(axes)], schema.ReducerOptionsT(keep)
        return self.apply(code, inputs, shape, options, x.quantization if same else None)

    # Copies

    def reshape(self, x, shape):
        return self.copy(Op.RESHAPE, [x, numbers(shape)], shape)

    def image(self, x):
        """`x` with four dimensions."""
        if len(x.shape) == 4:
            return x
        return self.reshape(x, (x.shape[0], *x.shape[1:-1], *[1] * (4 - len(x.shape)), x.shape[-1]))

    def transpose(self, x, order):
        return self.copy(Op.TRANSPOSE, [x, numbers(order)], [x.shape[axis] for axis in order])

    def pad(self, x, pads=None):
        if pads is None:
            pads = self.rng.integers(0, 3, (4, 2)) * [[0], [1], [1], [self.chance(0.4)]]
        return self.copy(Op.PAD, [x, numbers(pads)], x.shape + np.sum(pads, axis=1))

    def concatenate(self, parts, axis):
        parts = self.alike(*parts)
        shape = np.concatenate([np.zeros(part.shape, bool) for part in parts], axis).shape
        return self.copy(Op.CONCATENATION, parts, shape, schema.ConcatenationOptionsT(axis))

    def join(self, x):
        axis = self.pick([3, 3, 3, -1, 1, 2, 0])
        others = [
            self.beside(x, self.width())
            if axis % 4 == 3
            else self.pick([self.beside, self.unary])(x)
            for _ in range(self.pick([1, 1, 2]))
        ]
        return self.concatenate(self.pick([[x, *others], [*others, x]]), axis)

    def cut(self, x):
        """At least half of each axis, or every other element of that."""
        starts = [self.rng.integers(size // 4 + 1) for size in x.shape]
        ends = [size - self.rng.integers(size // 4 + 1) for size in x.shape]
        if self.chance(0.4):
            sizes = np.subtract(ends, starts)
            given = np.where((np.equal(ends, x.shape)) & self.chance(0.5), -1, sizes)
            return self.copy(Op.SLICE, [x, numbers(starts), numbers(given)], sizes)
        steps = [self.pick([1, 1, 1, 2, 2, -1]) for _ in x.shape]
        cuts = [
            slice(None, None, -1) if step < 0 else slice(start or None, end, step)
            for start, end, step in zip(starts, ends, steps, strict=True)
        ]
        return self.strided(x, cuts)

    def strided(self, x, cuts):
        starts, ends = ([getattr(cut, side) for cut in cuts] for side in ("start", "stop"))
        masks = (sum(1 << i for i, at in enumerate(side) if at is None) for side in (starts, ends))
        vectors = [at or 0 for at in starts], [at or 0 for at in ends], [c.step or 1 for c in cuts]
        shape = np.zeros(x.shape, bool)[tuple(cuts)].shape
        options = schema.StridedSliceOptionsT(*masks)
        return self.copy(Op.STRIDED_SLICE, [x, *map(numbers, vectors)], shape, options)

    def split(self, x):
        """Two parts, of which one is changed before they meet again."""
        axis = self.pick([3, 3, 1, 2])
        size = x.shape[axis]
        if size < 2:
            return self.join(x)
        even = size % 2 == 0 and self.chance(0.7)
        first = size // 2 if even else self.rng.integers(1, size)
        shapes = [(*x.shape[:axis], n, *x.shape[axis + 1 :]) for n in (first, size - first)]
        if even:
            code, inputs, options = Op.SPLIT, [numbers(axis), x], schema.SplitOptionsT(2)
        else:
            code, options = Op.SPLIT_V, schema.SplitVOptionsT(2)
            inputs = [x, numbers([first, size - first]), numbers(axis)]
        left, right = self.emit(code, inputs, [self.like(x, shape) for shape in shapes], options)
        left = self.unary(left)
        if even and self.chance(0.5):
            return self.pair(Op.MUL, right, left)
        return self.concatenate([right, left], axis)

    def shuffle(self, x):
        """A channel shuffle, a pixel shuffle as PyTorch exports it, or a swap of axes."""
        batches, height, width, channels = x.shape
        if channels % 4 == 0 and self.chance(0.4):
            x = self.transpose(x, (0, 3, 1, 2))
            x = self.reshape(x, (batches, channels // 4, 2 * height, 2 * width))
            return self.transpose(self.unary(x) if self.chance(0.3) else x, (0, 2, 3, 1))
        if channels % 2 == 0 and self.chance(0.6):
            halves = self.reshape(x, (batches, height, width, 2, channels // 2))
            return self.reshape(self.transpose(halves, (0, 1, 2, 4, 3)), x.shape)
        return self.transpose(x, (0, *1 + self.rng.permutation(3)))

    def channels_first(self, x):
        """A stretch between two transposes, as converters from PyTorch leave them."""
        y = self.transpose(x, (0, 3, 1, 2))
        for _ in range(self.rng.integers(4)):
            if self.chance(0.2) and y.shape == (x.shape[0], x.shape[3], *x.shape[1:3]):
                y = self.pair(Op.ADD, y, self.transpose(self.beside(x), (0, 3, 1, 2)))
            else:
                y = self.pick(
                    [self.unary, self.binary, self.cut, self.pad, self.split, self.reduce]
                )(y)
        return self.transpose(y, (0, 2, 3, 1))

    def resize(self, x, code=Op.RESIZE_NEAREST_NEIGHBOR):
        size = [max(1, int(length * self.pick([2, 2, 2, 1, 1.5, 0.6]))) for length in x.shape[1:3]]
        corners, centres = self.pick([(False, False), (False, True), (True, False)])
        nearest = code == Op.RESIZE_NEAREST_NEIGHBOR
        kind = schema.ResizeNearestNeighborOptionsT if nearest else schema.ResizeBilinearOptionsT
        options = kind(alignCorners=corners, halfPixelCenters=centres)
        return self.copy(code, [x, numbers(size)], (x.shape[0], *size, x.shape[3]), options)

    def stream(self, x):
        """A window over the latest rows, which a variable keeps from one inference to the next."""
        rows = self.pick([1, 2, 4, 7])
        handle, state = self.variable(x, (x.shape[0], rows, *x.shape[2:]))
        window = self.concatenate([state, x], 1)
        latest = self.strided(window, [slice(None), slice(-rows, None), slice(None), slice(None)])
        self.assign(handle, latest)
        layer = self.pick([self.conv, self.depthwise])
        return layer(window, kernel=(rows + 1, 1), stride=(1, 1), same=False)

    def foreign(self, x):
        """An operator that stays builtin."""
        code = self.code(Op.RESIZE_BILINEAR, Op.L2_NORMALIZATION, Op.SQUARED_DIFFERENCE, Op.NEG)
        if code == Op.RESIZE_BILINEAR:
            return self.resize(x, code)
        if code == Op.L2_NORMALIZATION and x.shape[3] > 1:
            scales = self.fixed(1 / 128, 0)
            return self.apply(code, [x], options=schema.L2NormOptionsT(), scales=scales)
        if code == Op.SQUARED_DIFFERENCE and self.quantised:
            return self.apply(code, [x, self.operand(Op.ADD, x, x.shape[-1:])])
        if not self.quantised:
            return self.apply(Op.NEG, [x])
        real = self.apply(Op.NEG, [self.apply(Op.DEQUANTIZE, [x], type=TensorType.FLOAT32)])
        return self.apply(Op.QUANTIZE, [real], type=self.type)

    def code(self, *codes):
        """One of the operators that TFLM has for the graph's type."""
        lacking = _ONLY_INT8_AND_FLOAT if self.type == TensorType.INT16 else ()
        return self.pick([code for code in codes if code not in lacking])


def numbers(values):
    return Tensor.constant(np.asarray(values, np.int32))
