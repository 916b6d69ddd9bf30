"""Seeded one-operator models of every builtin operator, for the fit of stock TFLM's prices.

Each recipe makes its operator in the type that it is asked for. TFLM refuses the types that it
lacks, so no list of them is kept here.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from fitting import choose
from seeded_layers import random_input, random_layer

from tflm_sparse.model import (
    Model,
    Op,
    Operator,
    Padding,
    Scales,
    Subgraph,
    Tensor,
    TensorType,
    schema,
    support,
)
from tflm_sparse.model.tflite import DTYPES
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Kind, Precision

INT8, INT16, INT32, FLOAT32, BOOL = (
    getattr(TensorType, name) for name in ("INT8", "INT16", "INT32", "FLOAT32", "BOOL")
)
TYPES = INT8, INT16, FLOAT32, INT32, BOOL, TensorType.UINT8, TensorType.UINT32, TensorType.INT64
MOST_ELEMENTS = 900
RECIPES = []
"""Pairs of an operator's code or custom name, and a function from a Maker to its model."""


def recipe(codes):
    """Lists a function as the recipe of these codes, or of the builtins that a string names."""

    def add(function):
        found = support.codes(codes) if isinstance(codes, str) else codes
        RECIPES.extend((code, function) for code in sorted(found))
        return function

    return add


class Maker:
    """Makes the tensors of one operator, and remembers the values of its inputs."""

    def __init__(self, rng, code, type):
        self.rng, self.code, self.type = rng, code, type
        self.pick = partial(choose, rng)
        self.values = {}

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def shape(self, *ranks):
        while True:
            sides = [self.between(1, 10) for _ in range(self.pick(*ranks or (2, 3, 4, 4)) - 2)]
            shape = self.pick(1, 1, 1, 2), *sides, self.pick(1, 4, 8, 16) * self.between(1, 6)
            if 1 < math.prod(shape) <= MOST_ELEMENTS:
                return shape

    def tensor(self, shape, type=None):
        type = self.type if type is None else type
        scale, offset = self.rng.uniform(4, 16) / 256, self.between(-30, 30)
        scales = {INT8: (scale, offset), INT16: (scale / 256, 0), TensorType.UINT8: (scale, 128)}
        return Tensor(tuple(shape), type, Scales.of(*scales[type]) if type in scales else None)

    def input(self, shape, type=None, positive=False):
        tensor = self.tensor(shape, type)
        if tensor.type == BOOL:
            values = self.rng.integers(0, 2, shape)
        elif tensor.quantization:
            values = random_input(tensor, self.rng)
            values = np.maximum(values, self.rng.integers(31, 127, shape)) if positive else values
        else:
            low = 1 if positive or tensor.dtype.kind == "u" else -100
            values = self.rng.uniform(low, 100, shape) / (25 if tensor.type == FLOAT32 else 1)
        self.values[tensor] = np.asarray(values).astype(tensor.dtype)
        return tensor

    def constant(self, shape, type=None, scale=None):
        """Returns random weights, which are symmetric if a scale is given."""
        tensor = self.input(shape, type)
        tensor.data = self.values.pop(tensor).tobytes()
        if scale and tensor.type != FLOAT32:
            tensor.quantization = Scales.of(scale)
        return tensor

    def like(self, tensor, shape=None):
        """Returns an output with the type and scale of `tensor`."""
        return Tensor(
            tuple(tensor.shape if shape is None else shape), tensor.type, tensor.quantization
        )

    def model(self, inputs, outputs, options=None, **fields):
        """Returns the model of the one operator, and its inputs' bytes."""
        custom = isinstance(self.code, str)
        code, name = (Op.CUSTOM, self.code) if custom else (self.code, None)
        return self.graph([Operator(code, inputs, outputs, options, name, **fields)])

    def graph(self, operators, *subgraphs):
        main = Subgraph(list(self.values), operators[-1].outputs, operators)
        data = b"".join(values.tobytes() for values in self.values.values())
        return Model([main, *subgraphs]), data


def ints(*values):
    return Tensor.constant(np.int32(values))


def scalar(value):
    return Tensor.constant(np.array(value, np.int32))


def with_length(shape, axis, length):
    return (*shape[:axis], length, *shape[axis + 1 :])


FIXED_SCALES = {
    Op.LOGISTIC: (1 / 256, -128),
    Op.SOFTMAX: (1 / 256, -128),
    Op.TANH: (1 / 128, 0),
    Op.L2_NORMALIZATION: (1 / 128, 0),
    Op.LOG_SOFTMAX: (16 / 256, 127),
}
OPTIONS = {
    Op.SOFTMAX: schema.SoftmaxOptionsT(1.0),
    Op.LEAKY_RELU: schema.LeakyReluOptionsT(0.1),
    Op.L2_NORMALIZATION: schema.L2NormOptionsT(),
    Op.ADD: schema.AddOptionsT(),
    Op.SUB: schema.SubOptionsT(),
    Op.MUL: schema.MulOptionsT(),
    Op.DIV: schema.DivOptionsT(),
}
CONVERSIONS = support.codes("CAST DEQUANTIZE QUANTIZE")
COMPARISONS = support.codes("EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL")


@recipe(support.ELEMENTWISE - CONVERSIONS)
def unary(m):
    source = m.input(m.shape(), positive=m.code in (Op.LOG, Op.SQRT, Op.RSQRT))
    output = m.tensor(source.shape)
    if m.code in FIXED_SCALES and m.type in (INT8, INT16):
        output.quantization = Scales.of(*(FIXED_SCALES[m.code] if m.type == INT8 else [2**-15]))
    return m.model([source], [output], OPTIONS.get(m.code))


@recipe("SOFTMAX")
def widening_softmax(m):
    source = m.input(m.shape(), INT8)
    output = Tensor(source.shape, INT16, Scales.of(2**-16, -32768))
    return m.model([source], [output], OPTIONS[m.code])


def conversion(m, to):
    source = m.input(m.shape())
    output = m.tensor(source.shape, to)
    if m.code != Op.CAST:
        for tensor in (source, output):
            if tensor.type == INT32:
                tensor.quantization = Scales.of(0.001)
    return m.model([source], [output])


def binary(m, broadcast):
    shape = m.shape()
    outer = (shape[0], *[1] * (len(shape) - 2), shape[-1])
    other = m.pick(shape[-1:], outer, (1,), (*shape[:-1], 1)) if broadcast else shape
    divides = m.code in (Op.DIV, Op.FLOOR_DIV, Op.FLOOR_MOD)
    inputs = [m.input(shape), m.input(other, positive=divides)]
    output = m.tensor(shape, BOOL if m.code in COMPARISONS else None)
    if m.code in (Op.MAXIMUM, Op.MINIMUM):
        inputs[1].quantization = output.quantization = inputs[0].quantization
    elif output.quantization:  # wide enough that few results saturate
        output.quantization = replace(output.quantization, scale=output.quantization.scale * 4)
    return m.model(inputs, [output], OPTIONS.get(m.code))


for _to in TYPES:
    recipe(CONVERSIONS)(partial(conversion, to=_to))
for _broadcast in (False, True):
    recipe(support.BROADCASTING)(partial(binary, broadcast=_broadcast))


@recipe(support.POOLS)
def pool(m):
    source = m.input(m.shape(4))
    batches, *image, channels = source.shape
    window = [min(side, m.pick(2, 2, 3, side)) for side in image]
    stride, same = m.pick(1, 2, 2, 3), m.pick(False, False, True)
    sides = [layers.window(*axis, stride, 1, same)[0] for axis in zip(image, window, strict=True)]
    padding = Padding.SAME if same else Padding.VALID
    options = schema.Pool2DOptionsT(padding, stride, stride, window[1], window[0])
    return m.model([source], [m.like(source, (batches, *sides, channels))], options)


@recipe(support.REDUCTIONS)
def reduction(m):
    source, keep = m.input(m.shape()), m.pick(False, True)
    rank = len(source.shape)
    axes = m.pick((1,), (rank - 1,), (1, 2) if rank > 2 else (0, 1))
    kept = [1 if axis in axes else side for axis, side in enumerate(source.shape)]
    shape = [side for axis, side in enumerate(kept) if keep or axis not in axes]
    output = m.tensor(shape) if m.code in (Op.MEAN, Op.SUM) else m.like(source, shape)
    return m.model([source, ints(*axes)], [output], schema.ReducerOptionsT(keep))


@recipe("MEAN")
def mean_of_image(m):
    source = m.input(m.shape(4))
    output = m.tensor((source.shape[0], 1, 1, source.shape[3]))
    return m.model([source, ints(1, 2)], [output], schema.ReducerOptionsT(True))


@recipe("ARG_MAX ARG_MIN")
def argument(m):
    source = m.input(m.shape())
    options = schema.ArgMaxOptionsT(INT32) if m.code == Op.ARG_MAX else schema.ArgMinOptionsT(INT32)
    output = m.tensor(source.shape[:-1], INT32)
    return m.model([source, ints(len(source.shape) - 1)], [output], options)


@recipe("CUMSUM")
def cumulative_sum(m):
    source = m.input(m.shape())
    axis = scalar(m.between(1, len(source.shape) - 1))
    return m.model([source, axis], [m.tensor(source.shape)], schema.CumsumOptionsT())


@recipe("ADD_N")
def sum_of_many(m):
    first = m.input(m.shape())
    others = [m.input(first.shape) for _ in range(m.between(1, 4))]
    for other in others:
        other.quantization = first.quantization
    return m.model([first, *others], [m.tensor(first.shape)])


@recipe("SELECT_V2")
def selection(m):
    shape = m.shape()
    inputs = [m.input(shape, BOOL), m.input(shape), m.input(shape)]
    return m.model(inputs, [m.like(inputs[1])])


@recipe("RESHAPE SQUEEZE EXPAND_DIMS")
def reshape(m):
    source = m.input((1, *m.shape(2, 3)))
    if m.code == Op.SQUEEZE:
        return m.model([source], [m.like(source, source.shape[1:])], schema.SqueezeOptionsT([0]))
    shape = (1, *source.shape)
    return m.model(
        [source, ints(*shape) if m.code == Op.RESHAPE else ints(0)], [m.like(source, shape)]
    )


@recipe("SHAPE")
def shape_of(m):
    source = m.input(m.shape())
    return m.model([source], [m.tensor([len(source.shape)], INT32)], schema.ShapeOptionsT(INT32))


@recipe("CONCATENATION PACK SPLIT SPLIT_V UNPACK")
def join_or_split(m):
    stacks, count = m.code in (Op.PACK, Op.UNPACK), m.between(2, 4)
    shape = m.shape(2, 3) if stacks else m.shape()
    axis = m.pick(1, len(shape) - 1)
    whole = with_length(shape, axis, count * shape[axis])
    whole = (*shape[:axis], count, *shape[axis:]) if stacks else whole
    if m.code in (Op.CONCATENATION, Op.PACK):
        parts = [m.input(shape) for _ in range(count)]
        for part in parts:
            part.quantization = parts[0].quantization
        options = schema.PackOptionsT(count, axis) if stacks else schema.ConcatenationOptionsT(axis)
        return m.model(parts, [m.like(parts[0], whole)], options)
    source = m.input(whole)
    inputs, options = {
        Op.UNPACK: ([source], schema.UnpackOptionsT(count, axis)),
        Op.SPLIT: ([scalar(axis), source], schema.SplitOptionsT(count)),
        Op.SPLIT_V: (
            [source, ints(*[shape[axis]] * count), scalar(axis)],
            schema.SplitVOptionsT(count),
        ),
    }[m.code]
    return m.model(inputs, [m.like(source, shape) for _ in range(count)], options)


@recipe("SLICE STRIDED_SLICE DYNAMIC_UPDATE_SLICE")
def part_of(m):
    source = m.input(m.shape())
    begin = [m.pick(0, m.between(0, side - 1)) for side in source.shape]
    size = [side - first for side, first in zip(source.shape, begin, strict=True)]
    if m.code == Op.DYNAMIC_UPDATE_SLICE:
        update = m.input(size)
        update.quantization = source.quantization
        return m.model([source, update, ints(*begin)], [m.like(source)])
    if m.code == Op.SLICE:
        return m.model([source, ints(*begin), ints(*size)], [m.like(source, size)])
    bounds = ints(*begin), ints(*source.shape), ints(*[1] * len(size))
    return m.model([source, *bounds], [m.like(source, size)], schema.StridedSliceOptionsT())


@recipe("PAD PADV2 MIRROR_PAD")
def pad(m):
    source = m.input(m.shape(3, 4, 4))
    widths = [0, *(m.between(0, min(2, side - 1)) for side in source.shape[1:-1]), 0]
    inputs = [source, ints(*((width, width) for width in widths))]
    if m.code == Op.PADV2:
        inputs.append(replace(m.constant((1,)), quantization=source.quantization))
    shape = [side + 2 * width for side, width in zip(source.shape, widths, strict=True)]
    options = schema.MirrorPadOptionsT() if m.code == Op.MIRROR_PAD else None
    return m.model(inputs, [m.like(source, shape)], options)


@recipe("TRANSPOSE")
def transpose(m):
    source = m.input(m.shape())
    order = [0, *m.rng.permutation(range(1, len(source.shape)))] if source.shape[2:] else [1, 0]
    return m.model([source, ints(*order)], [m.like(source, [source.shape[a] for a in order])])


@recipe("REVERSE_V2")
def reverse(m):
    source = m.input(m.shape())
    return m.model([source, ints(m.between(1, len(source.shape) - 1))], [m.like(source)])


@recipe("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR")
def resize(m):
    source = m.input(m.shape(4))
    size = [side * m.pick(1, 2, 2) for side in source.shape[1:3]]
    bilinear = m.code == Op.RESIZE_BILINEAR
    options = schema.ResizeBilinearOptionsT if bilinear else schema.ResizeNearestNeighborOptionsT
    output = m.like(source, (source.shape[0], *size, source.shape[3]))
    return m.model([source, ints(*size)], [output], options())


@recipe("SPACE_TO_DEPTH DEPTH_TO_SPACE SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND")
def blocks(m):
    batches, height, width, depth = 1, m.between(1, 5), m.between(1, 5), m.between(1, 16)
    space = batches, 2 * height, 2 * width, depth
    deep, batched = (batches, height, width, 4 * depth), (4 * batches, height, width, depth)
    before, after, options = {
        Op.SPACE_TO_DEPTH: (space, deep, schema.SpaceToDepthOptionsT(2)),
        Op.DEPTH_TO_SPACE: (deep, space, schema.DepthToSpaceOptionsT(2)),
        Op.SPACE_TO_BATCH_ND: (space, batched, None),
        Op.BATCH_TO_SPACE_ND: (batched, space, None),
    }[m.code]
    source = m.input(before)
    constants = [] if options else [ints(2, 2), ints((0, 0), (0, 0))]
    return m.model([source, *constants], [m.like(source, after)], options)


@recipe("GATHER GATHER_ND EMBEDDING_LOOKUP")
def gather(m):
    source = m.input((m.between(2, 20), m.between(1, 64)))
    chosen = m.rng.integers(0, source.shape[0], m.between(1, 30))
    output = m.like(source, (len(chosen), source.shape[1]))
    if m.code == Op.GATHER:
        return m.model([source, ints(*chosen)], [output], schema.GatherOptionsT())
    if m.code == Op.GATHER_ND:
        return m.model([source, ints(*chosen[:, None])], [output])
    return m.model([ints(*chosen), source], [output])


@recipe("EMBEDDING_LOOKUP")
def dequantizing_lookup(m):
    table, count = m.constant((8, m.between(1, 64)), INT8, scale=0.1), m.between(1, 30)
    output = m.tensor((count, table.shape[1]), FLOAT32)
    return m.model([ints(*m.rng.integers(0, 8, count)), table], [output])


@recipe("FILL BROADCAST_TO")
def repeat(m):
    shape = m.shape()
    source = m.input(() if m.code == Op.FILL else m.pick(shape[-1:], (*shape[:-1], 1)))
    inputs = [ints(*shape), source] if m.code == Op.FILL else [source, ints(*shape)]
    return m.model(inputs, [m.like(source, shape)])


@recipe("BROADCAST_ARGS")
def broadcast_shapes(m):
    shape = np.array(m.shape(), DTYPES[m.type])
    inputs = [m.input(shape.shape), m.input(shape.shape)]
    m.values = dict.fromkeys(inputs, shape)
    return m.model(inputs, [m.like(inputs[0])])


@recipe("VAR_HANDLE")
def variable(m):
    """A model of VAR_HANDLE with ASSIGN_VARIABLE and READ_VARIABLE, which need its handle."""
    source, handle = m.input(m.shape()), Tensor((), TensorType.RESOURCE)
    return m.graph(
        [
            Operator(Op.VAR_HANDLE, [], [handle], schema.VarHandleOptionsT("", "state")),
            Operator(Op.ASSIGN_VARIABLE, [handle, source], []),
            Operator(Op.READ_VARIABLE, [handle], [m.like(source)]),
        ]
    )


@recipe("CALL_ONCE IF WHILE")
def control_flow(m):
    """A model that times only the call: its subgraphs are empty, and its condition is false."""

    def passing_on():
        tensor = Tensor((1,), BOOL)
        return Subgraph([tensor], [tensor], [])

    condition = m.input((1,), BOOL)
    m.values[condition][...] = False
    if m.code == Op.CALL_ONCE:
        call = Operator(m.code, [], [], schema.CallOnceOptionsT(1))
        negation = Operator(Op.LOGICAL_NOT, [condition], [m.like(condition)])
        return m.graph([call, negation], Subgraph([], [], []))
    branches = m.code == Op.IF
    options = schema.IfOptionsT(1, 2) if branches else schema.WhileOptionsT(1, 2)
    call = Operator(m.code, [condition] * (1 + branches), [m.like(condition)], options)
    return m.graph([call], passing_on(), passing_on())


def weights_and_bias(m, source, shape, rows):
    """Returns weights for `source`, and a bias of the type and scale that go with them."""
    weights = m.constant(shape, FLOAT32 if m.type == FLOAT32 else INT8, scale=0.002)
    type = {INT8: INT32, INT16: TensorType.INT64}.get(m.type, m.type)
    return weights, m.constant((rows,), type, scale=source.affine[0] * 0.002)


@recipe("BATCH_MATMUL")
def matrix_product(m):
    batches, rows, depth, columns = m.between(1, 2), *(m.between(1, top) for top in (12, 48, 24))
    transposed = m.pick(False, True)
    right = m.input((batches, columns, depth) if transposed else (batches, depth, columns))
    inputs = [m.input((batches, rows, depth)), right]
    options = schema.BatchMatMulOptionsT(False, transposed)
    return m.model(inputs, [m.tensor((batches, rows, columns))], options)


@recipe("TRANSPOSE_CONV")
def transposed_conv(m):
    side, kernel, stride = m.between(2, 5), m.pick(2, 3, 3, 4), m.pick(1, 2, 2)
    source, rows = m.input((1, side, side, m.pick(3, 4, 8, 16, 24, 32))), m.between(1, 12)
    weights, bias = weights_and_bias(m, source, (rows, kernel, kernel, source.shape[3]), rows)
    shape = 1, side * stride, side * stride, rows
    options = schema.TransposeConvOptionsT(Padding.SAME, stride, stride)
    return m.model([ints(*shape), weights, source, bias], [m.tensor(shape)], options)


@recipe("SVDF")
def svdf(m):
    rank, units, memory = m.pick(1, 2), m.between(2, 32), m.between(2, 16)
    source, filters = m.input((m.pick(1, 1, 2), m.between(4, 96))), rank * units
    wide = INT16 if m.type == INT8 else m.type
    features, bias = weights_and_bias(m, source, (filters, source.shape[1]), units)
    times = m.constant((filters, memory), wide, scale=0.002)
    state = replace(
        m.like(source, (source.shape[0], filters * memory)), type=wide, is_variable=True
    )
    if state.quantization:
        state.quantization = Scales.of(source.affine[0])
    output = m.tensor((source.shape[0], units))
    return m.model([source, features, times, bias, state], [output], schema.SVDFOptionsT(rank, 1))


@recipe("UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(m):
    source, units = m.input((1, m.between(1, 3), m.between(4, 192))), m.between(4, 96)
    hidden, cell = (
        m.tensor((1, units)),
        m.tensor((1, units), m.type if m.type == FLOAT32 else INT16),
    )
    if cell.quantization:
        cell.quantization = Scales.of(2**-12)
    gates = [weights_and_bias(m, source, (units, source.shape[2]), units) for _ in range(4)]
    recurrent = [weights_and_bias(m, hidden, (units, units), units)[0] for _ in range(4)]
    inputs = [source, *(gate[0] for gate in gates), *recurrent, *[None] * 3]
    inputs += [*(gate[1] for gate in gates), None, None]
    inputs += [replace(hidden, is_variable=True), replace(cell, is_variable=True), *[None] * 4]
    between = [m.like(hidden, (0,)) for _ in range(5)]
    options = schema.UnidirectionalSequenceLSTMOptionsT(schema.ActivationFunctionType.TANH, 10.0)
    output = m.like(hidden, (*source.shape[:2], units))
    return m.model(inputs, [output], options, intermediates=between)


LAYER_SHAPES = (
    "vector",
    "pointwise",
    "conv",
    "row",
    "depthwise",
    "depthwise",
    "multiplied",
    "dilated",
)
MOST_MACS = {Precision.INT8: 400_000, Precision.INT16X8: 100_000, Precision.FLOAT32: 20_000}


def _layer_options(rng, shape_of):
    pick = partial(choose, rng)

    def width():
        return int(pick(1, 4, 8, 8, 16) * rng.integers(1, 13))

    size = int(rng.integers(2, 17)), int(rng.integers(2, 17))
    image = {"size": size, "stride": pick(1, 1, 2), "channels": width()}
    conv = {**image, "kind": Kind.CONV_2D, "rows": width()}
    window = {"kernel": pick(3, 3, 5, (3, 1), (2, 4))}
    window["same_padding"] = min(size) < 5 or pick(True, True, False)
    depthwise, groups = {**image, **window, "kind": Kind.DEPTHWISE_CONV_2D}, pick(1, 1, 1, 2)
    return {
        "vector": {
            "channels": width() * pick(1, 4),
            "rows": width(),
            "batches": pick(1, 1, 1, 3),
            "per_channel": pick(True, False),
        },
        "pointwise": conv,
        "conv": conv
        | window
        | {"channels": groups * pick(1, 3, width(), width()), "rows": groups * width()}
        | {"groups": groups, "dilation": pick(1, 1, 1, 1, 2) if window["same_padding"] else 1},
        "row": conv | {"size": (1, 4 * size[0]), "kernel": (1, pick(3, 5))},
        "depthwise": depthwise | {"channels": width() * pick(1, 2)},
        "multiplied": depthwise | {"channels": pick(1, 2, 3, 8), "multiplier": pick(2, 4, 8)},
        "dilated": depthwise | {"dilation": 2, "stride": 1, "same_padding": True},
    }[shape_of]


def layer(rng, shape_of, precision, weight_type=None):
    """Returns a Conv, depthwise or FullyConnected model, and its input's bytes."""
    while True:
        made = random_layer(rng, precision=precision, zeros=0, **_layer_options(rng, shape_of))
        if made.geometry.pixels * made.weights.size <= MOST_MACS[precision]:
            break
    model = layers.one_op_model(made)
    weights = model.operators[0].inputs[1]
    if weight_type is not None:
        weights.type = weight_type
        weights.data = rng.bytes(weights.nbytes)
    return model, random_input(model.inputs[0], rng).tobytes()


def layer_cases(rng):
    kinds = [
        (Precision.INT8, None, 40),
        (Precision.INT16X8, None, 24),
        (Precision.FLOAT32, None, 20),
    ]
    kinds += [(Precision.INT8, TensorType.INT4, 12), (Precision.INT16X8, INT16, 12)]
    return [
        layer(rng, shape_of, precision, weight_type)
        for precision, weight_type, count in kinds
        for shape_of in LAYER_SHAPES * count
    ]
