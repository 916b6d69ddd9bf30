"""Seeded operators of every family, over types, scales, zero points, shapes and options."""

import math
from contextlib import suppress
from functools import partial

import numpy as np
from seeded_layers import random_input

from tflm_sparse import ops
from tflm_sparse.model import Model, Op, Operator, Scales, Subgraph, Tensor, TensorType, schema
from tflm_sparse.ops.layers import window
from tflm_sparse.ops.record import Compute, Declined

INT8, UINT8, INT16, INT32, FLOAT32 = (
    getattr(TensorType, name) for name in ("INT8", "UINT8", "INT16", "INT32", "FLOAT32")
)
ALL = (INT8, INT16, FLOAT32)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def tensor(rng, shape, kind, span=6.0):
    """A tensor whose values cover about `span`. Some scales are powers of two, which make ties."""
    result = Tensor(tuple(map(int, shape)), kind)
    if kind in (INT8, UINT8, INT16):
        scale = span * 2 ** rng.uniform(-1.5, 1.5) / 256**result.dtype.itemsize
        scale = 2.0 ** round(math.log2(scale)) if rng.random() < 0.2 else scale
        zero_point = pick(rng, -128, 0, 127, *rng.integers(-128, 128, 4)) + 128 * (kind == UINT8)
        result.quantization = Scales.of(scale, 0 if kind == INT16 else zero_point)
    return result


def like(source, shape):
    return Tensor(tuple(map(int, shape)), source.type, source.quantization)


def integers(values):
    return Tensor.constant(np.array(values, np.int32))


def values_for(source, rng):
    values = random_input(source, rng)
    return values * np.float32(8) if source.type == FLOAT32 else np.asarray(values)


def frozen(source, rng):
    source.data = values_for(source, rng).tobytes()
    return source


def some_shape(rng, rank=None):
    sizes = [pick(rng, 1, 2, 3, 5, 6) for _ in range((rank or rng.integers(1, 5)) - 1)]
    return (*sizes, pick(rng, 1, 2, 3, 4, 7, 8, 16, 21, 36, 70))


def curve(code, rng, kind):
    every = {INT8: (256,), INT16: (1 << 12,)}.get(kind, (200,))
    source = tensor(rng, every if rng.random() < 0.7 else some_shape(rng), kind, pick(rng, 2, 16))
    output = tensor(rng, source.shape, kind)
    if code in (Op.LOGISTIC, Op.TANH) and kind != FLOAT32:
        usual = (1 / 128, 0) if code == Op.TANH else (1 / 256, -128)
        output.quantization = Scales.of(*usual) if kind == INT8 else Scales.of(2**-15)
    if code == Op.RSQRT and kind == INT8:
        source.quantization = Scales.of(source.affine[0], -128)
    leaks = code == Op.LEAKY_RELU
    options = schema.LeakyReluOptionsT(pick(rng, 0.125, -0.5, 0.0, 1.75)) if leaks else None
    return Operator(code, [source], [output], options)


def cast(code, output_kind, rng, kind):
    source = tensor(rng, pick(rng, (256,), some_shape(rng)), kind)
    return Operator(code, [source], [tensor(rng, source.shape, output_kind)])


def pair(code, rng, kind):
    shape = some_shape(rng)
    thinned = [tuple(size if rng.random() < 0.5 else 1 for size in shape) for _ in range(2)]
    shapes = [pick(rng, shape, shape, thinned[0]), pick(rng, shape, thinned[1], shape[-1:], (1,))]
    if code != Op.PRELU and rng.random() < 0.3:
        shapes.reverse()
    a = tensor(rng, shapes[0], kind)
    b = tensor(rng, shapes[1], INT8 if (code, kind) == (Op.PRELU, INT16) else kind)
    if rng.random() < 0.3:
        frozen(b, rng)
    span = 30 if code in (Op.MUL, Op.SQUARED_DIFFERENCE) else pick(rng, 8, 8, 8, 1)
    span = 0.1 if code == Op.MUL and rng.random() < 0.2 else span
    output = tensor(rng, np.broadcast_shapes(*shapes), kind, span)
    options = {Op.ADD: "Add", Op.SUB: "Sub", Op.MUL: "Mul", Op.DIV: "Div"}.get(code)
    options = options and getattr(schema, f"{options}OptionsT")(pick(rng, 0, 0, 1, 2, 3))
    return Operator(code, [a, b], [output], options)


def pool(code, rng, kind):
    image = pick(rng, 1, 2, 5, 8), pick(rng, 1, 4, 7, 9)
    source, same = tensor(rng, (pick(rng, 1, 1, 2), *image, *some_shape(rng, 1)), kind), False
    kernel, stride = pick(rng, image, (2, 2), (2, 2), *rng.integers(1, 5, (2, 2)).tolist()), (2, 2)
    if kernel != image:
        stride = pick(rng, kernel, rng.integers(1, 4, 2).tolist())
        same = rng.random() < 0.5 or kernel[0] > image[0] or kernel[1] > image[1]
    sizes = [window(*axis, 1, same)[0] for axis in zip(image, kernel, stride, strict=True)]
    activation = pick(rng, 0, 0, 1, 3)
    options = schema.Pool2DOptionsT(int(not same), *stride[::-1], *kernel[::-1], activation)
    output = like(source, (source.shape[0], *sizes, source.shape[3]))
    return Operator(code, [source], [output], options)


def global_pool(rng, kind):
    """An average pool whose sums are too long for a multiplication to stand for their division."""
    image = (54 if kind == INT8 else 14) + rng.integers(4, size=2)
    source = tensor(rng, (pick(rng, 1, 1, 2), *image, pick(rng, 1, 3, 4, 9, 16)), kind)
    options = schema.Pool2DOptionsT(1, 1, 1, *image[::-1].tolist())
    return copy_of(
        Op.AVERAGE_POOL_2D, source, (source.shape[0], 1, 1, source.shape[3]), options=options
    )


def reduction(code, rng, kind):
    source, keeps = tensor(rng, some_shape(rng), kind), bool(rng.integers(2))
    rank = len(source.shape)
    axes = rng.permutation(rank)[: rng.integers(1, rank + 1)] - pick(rng, 0, rank)
    shape = np.empty(source.shape, bool).any(tuple(axes), keepdims=keeps).shape
    spans = {Op.MEAN: 3, Op.SUM: 60}
    output = tensor(rng, shape, kind, spans[code]) if code in spans else like(source, shape)
    return Operator(code, [source, integers(axes)], [output], schema.ReducerOptionsT(keeps))


def ranking(code, rng, kind):
    source = tensor(rng, some_shape(rng), kind)
    axis = rng.integers(len(source.shape))
    output = Tensor(source.shape[:axis] + source.shape[axis + 1 :], INT32)
    options = (schema.ArgMaxOptionsT if code == Op.ARG_MAX else schema.ArgMinOptionsT)(INT32)
    return Operator(code, [source, integers(axis)], [output], options)


def softmax(rng, kind):
    source = tensor(rng, some_shape(rng), kind, pick(rng, 1, 8, 30, 100))
    scales = {INT8: Scales.of(1 / 256, -128), INT16: Scales.of(2**-15)}.get(kind)
    options = schema.SoftmaxOptionsT(pick(rng, 1.0, 1.0, 0.375))
    return Operator(Op.SOFTMAX, [source], [Tensor(source.shape, kind, scales)], options)


def copy_of(code, source, shape, *parameters, options=None):
    return Operator(code, [source, *map(integers, parameters)], [like(source, shape)], options)


def reshape(rng, kind):
    source = tensor(rng, (1, *some_shape(rng, 3)), kind)
    squeeze = schema.SqueezeOptionsT([0])
    return pick(
        rng,
        copy_of(Op.RESHAPE, source, (source.size,), [-1]),
        copy_of(Op.SQUEEZE, source, source.shape[1:], options=squeeze),
        copy_of(Op.EXPAND_DIMS, source, (1, *source.shape), [0]),
    )


def transpose(rng, kind):
    source = tensor(rng, some_shape(rng, rng.integers(2, 6)), kind)
    order = rng.permutation(len(source.shape))
    return copy_of(Op.TRANSPOSE, source, np.take(source.shape, order), order)


def reverse(rng, kind):
    source = tensor(rng, some_shape(rng), kind)
    return copy_of(Op.REVERSE_V2, source, source.shape, [rng.integers(len(source.shape))])


def broadcast(rng, kind):
    shape = some_shape(rng)
    source = tensor(rng, [pick(rng, size, 1) for size in shape], kind)
    return copy_of(Op.BROADCAST_TO, source, shape, shape)


def plain_slice(rng, kind):
    source = tensor(rng, some_shape(rng), kind)
    starts = [pick(rng, 0, rng.integers(size)) for size in source.shape]
    left = np.subtract(source.shape, starts)
    sizes = np.array([pick(rng, -1, rng.integers(size) + 1) for size in left])
    return copy_of(Op.SLICE, source, np.where(sizes < 0, left, sizes), starts, sizes)


def strided_slice(rng, kind):
    source, options = tensor(rng, some_shape(rng), kind), schema.StridedSliceOptionsT()
    shape, axes = [], []
    for axis, size in enumerate(source.shape):
        step, (low, high) = pick(rng, 1, 1, 2, 3, -1, -2), sorted(rng.integers(size, size=2))
        start, end = (low, high + 1) if step > 0 else (high, low - 1 - size)
        begins, stops, shrinks = rng.random(3) < (0.4, 0.4, 0.15 * (step == 1))
        options.beginMask |= int(begins) << axis
        options.endMask |= int(stops) << axis
        options.shrinkAxisMask |= int(shrinks) << axis
        kept = range(size)[None if begins else start : None if stops else end : step]
        shape += [] if shrinks else [len(kept)]
        axes.append((start - pick(rng, 0, size), end, step))
    return copy_of(Op.STRIDED_SLICE, source, shape, *zip(*axes, strict=True), options=options)


def pieces(rng, kind, equal):
    """A tensor, an axis, and the tensors that it divides into along it."""
    shape, count = some_shape(rng), rng.integers(1, 8)
    axis = int(rng.integers(len(shape)))
    sizes = [shape[axis]] * count if equal else rng.integers(1, 10, count).tolist()
    whole = tensor(rng, (*shape[:axis], sum(sizes), *shape[axis + 1 :]), kind)
    parts = [like(whole, (*shape[:axis], size, *shape[axis + 1 :])) for size in sizes]
    return whole, axis - pick(rng, 0, len(shape)), parts


def split(rng, kind):
    equal = rng.random() < 0.5
    whole, axis, parts = pieces(rng, kind, equal)
    if equal:
        return Operator(Op.SPLIT, [integers(axis), whole], parts, schema.SplitOptionsT(len(parts)))
    inputs = [whole, integers([part.shape[axis] for part in parts]), integers(axis)]
    return Operator(Op.SPLIT_V, inputs, parts, schema.SplitVOptionsT(len(parts)))


def concatenation(rng, kind):
    whole, axis, parts = pieces(rng, kind, False)
    return Operator(Op.CONCATENATION, parts, [whole], schema.ConcatenationOptionsT(axis))


def stack(code, rng, kind):
    shape, count = some_shape(rng, rng.integers(1, 4)), int(rng.integers(1, 7))
    axis = int(rng.integers(len(shape) + 1))
    whole = tensor(rng, (*shape[:axis], count, *shape[axis:]), kind)
    parts = [like(whole, shape) for _ in range(count)]
    if code == Op.PACK:
        return Operator(code, parts, [whole], schema.PackOptionsT(count, axis))
    return Operator(code, [whole], parts, schema.UnpackOptionsT(count, axis))


def blocks(code, rng, kind):
    block, (batches, height, width, channels) = pick(rng, 2, 3), some_shape(rng, 4)
    fine = batches, height * block, width * block, channels
    deep = batches, height, width, channels * block**2
    if code == Op.SPACE_TO_DEPTH:
        options = schema.SpaceToDepthOptionsT(block)
        return copy_of(code, tensor(rng, fine, kind), deep, options=options)
    return copy_of(code, tensor(rng, deep, kind), fine, options=schema.DepthToSpaceOptionsT(block))


def pad(rng, kind):
    source = tensor(rng, some_shape(rng), kind)
    sizes = rng.integers(0, 3, (len(source.shape), 2)) * (rng.random((len(source.shape), 1)) < 0.6)
    operator = copy_of(Op.PAD, source, source.shape + sizes.sum(axis=1), sizes)
    if rng.random() < 0.3:
        operator.code = Op.PADV2
        operator.inputs.append(frozen(like(source, (1,)), rng))
    return operator


def mirror_pad(rng, kind):
    source, mode = tensor(rng, some_shape(rng), kind), int(rng.integers(2))
    sizes = np.array([rng.integers(0, min(size + mode, 3), 2) for size in source.shape])
    options = schema.MirrorPadOptionsT(mode)
    return copy_of(Op.MIRROR_PAD, source, source.shape + sizes.sum(axis=1), sizes, options=options)


def resize(rng, kind):
    source = tensor(rng, (pick(rng, 1, 1, 2), *some_shape(rng, 3)), kind)
    whole = np.multiply(source.shape[1:3], rng.integers(1, 4, 2))
    sizes = pick(rng, whole, whole, rng.integers(1, 12, 2))
    options = schema.ResizeNearestNeighborOptionsT(*pick(rng, (0, 0), (1, 0), (0, 1)))
    shape = source.shape[0], *sizes, source.shape[3]
    return copy_of(Op.RESIZE_NEAREST_NEIGHBOR, source, shape, sizes, options=options)


def gather(rng, kind):
    source = tensor(rng, some_shape(rng), kind)
    axis = int(rng.integers(len(source.shape)))
    places = rng.integers(source.shape[axis], size=pick(rng, (), (1,), (5,), (2, 3)))
    shape = *source.shape[:axis], *np.shape(places), *source.shape[axis + 1 :]
    return copy_of(Op.GATHER, source, shape, places, options=schema.GatherOptionsT(axis))


def _named(maker, names, *kinds):
    return {name: (partial(maker, getattr(Op, name)), kinds) for name in names.split()}


_MAKERS = {
    **_named(curve, "RELU RELU6 LEAKY_RELU ABS LOGISTIC TANH", *ALL),
    **_named(curve, "HARD_SWISH ELU RSQRT", INT8, FLOAT32),
    **_named(curve, "NEG SQUARE SQRT FLOOR CEIL ROUND EXP LOG SIN COS", FLOAT32),
    "QUANTIZE_int8": (partial(cast, Op.QUANTIZE, INT8), (*ALL, UINT8)),
    "QUANTIZE_uint8": (partial(cast, Op.QUANTIZE, UINT8), (INT8,)),
    "QUANTIZE_int16": (partial(cast, Op.QUANTIZE, INT16), ALL),
    "DEQUANTIZE": (partial(cast, Op.DEQUANTIZE, FLOAT32), (INT8, UINT8, INT16)),
    "CAST_int32": (partial(cast, Op.CAST, INT32), ALL),
    "CAST_float32": (partial(cast, Op.CAST, FLOAT32), (INT8, INT32)),
    **_named(pair, "ADD SUB MUL MAXIMUM MINIMUM SQUARED_DIFFERENCE PRELU", *ALL),
    **_named(pair, "DIV", FLOAT32),
    **_named(pool, "AVERAGE_POOL_2D MAX_POOL_2D", *ALL),
    "global_pool": (global_pool, (INT8, INT16)),
    **_named(reduction, "MEAN SUM", *ALL),
    **_named(reduction, "REDUCE_MAX REDUCE_MIN", INT8, FLOAT32),
    **_named(ranking, "ARG_MAX ARG_MIN", INT8, FLOAT32),
    **_named(stack, "PACK UNPACK", *ALL),
    **_named(blocks, "SPACE_TO_DEPTH DEPTH_TO_SPACE", INT8, FLOAT32),
    **{
        f.__name__: (f, ALL) for f in (softmax, reshape, transpose, reverse, broadcast, plain_slice)
    },
    **{f.__name__: (f, ALL) for f in (strided_slice, split, concatenation, pad, resize)},
    **{f.__name__: (f, (INT8, FLOAT32)) for f in (mirror_pad, gather)},
}
CASES = {
    f"{name}-{Tensor((), kind).type_name}": partial(maker, kind=kind)
    for name, (maker, kinds) in _MAKERS.items()
    for kind in kinds
}


def cases(name, count, seed=0):
    """Operators of one kind, each with an array for every input."""
    rng = np.random.default_rng([seed, *name.encode()])
    for _ in range(count):
        operator = CASES[name](rng)
        inputs = [t.array if t.is_constant else values_for(t, rng) for t in operator.inputs]
        if operator.inputs[0].shape == (256,) and inputs[0].itemsize == 1:
            inputs[0] = np.arange(256).astype(inputs[0].dtype)
        yield operator, inputs


def seeded_steps(count, seed=0):
    """Records of every variant, each with the bytes of its inputs."""
    rng = np.random.default_rng(seed)
    for size in rng.integers(1, 400, count).tolist():
        yield ops.copies.contiguous(size), [rng.bytes(size)]
    for name in CASES:
        for operator, _ in cases(name, count, seed):
            with suppress(Declined):
                for step in ops.lower(operator):
                    if isinstance(step, Compute):
                        inputs = [t.data or values_for(t, rng).tobytes() for t in step.inputs]
                        yield step.record, inputs


def alone(operator, inputs):
    """The operator as a model, and that model's inputs."""
    fed = {t: values for t, values in zip(operator.inputs, inputs, strict=True) if not t.data}
    return Model([Subgraph(list(fed), operator.outputs, [operator])]), list(fed.values())
