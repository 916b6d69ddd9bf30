"""What `diagnose` says of TFLM's kernels, held to the wheel."""

import numpy as np
import pytest

from tflm_sparse.compiler import diagnose
from tflm_sparse.model import (
    Model,
    Op,
    Operator,
    Scales,
    Subgraph,
    Tensor,
    TensorType,
    schema,
    support,
)
from tflm_sparse.model.tflite import names
from tflm_sparse.run import host

IMAGE = 1, 2, 2, 4
TYPES = [
    getattr(TensorType, name)
    for name in ["FLOAT32", "INT8", "UINT8", "INT16", "INT32", "INT64", "BOOL"]
]
COMPARISONS = support.codes("EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL")
X = None
RECIPES = {
    # The inputs, of which X is an image and the others are int32; the output's shape; the options.
    **dict.fromkeys(support.ELEMENTWISE, ([X], IMAGE, None)),
    **dict.fromkeys(support.BROADCASTING & set(support.TYPES) | {Op.ADD_N}, ([X, X], IMAGE, None)),
    **dict.fromkeys(support.POOLS, ([X], IMAGE, schema.Pool2DOptionsT(0, 1, 1, 1, 1))),
    **dict.fromkeys(support.REDUCTIONS, ([X, [3]], (1, 2, 2), schema.ReducerOptionsT())),
    **dict.fromkeys((Op.ARG_MAX, Op.ARG_MIN), ([X, [3]], (1, 2, 2), None)),
    **dict.fromkeys((Op.PAD, Op.PADV2, Op.MIRROR_PAD), ([X, [[0, 0]] * 4], IMAGE, None)),
    Op.BATCH_MATMUL: ([X, X], (1, 2, 2, 2), schema.BatchMatMulOptionsT(adjY=True)),
    Op.BATCH_TO_SPACE_ND: ([X, [1, 1], [[0, 0]] * 2], IMAGE, None),
    Op.CONCATENATION: ([X, X], (2, 2, 2, 4), schema.ConcatenationOptionsT()),
    Op.CUMSUM: ([X, [0]], IMAGE, schema.CumsumOptionsT()),
    Op.DEPTH_TO_SPACE: ([X], (1, 4, 4, 1), schema.DepthToSpaceOptionsT(2)),
    Op.EMBEDDING_LOOKUP: ([[0], X], IMAGE, None),
    Op.EXPAND_DIMS: ([X, [0]], (1, *IMAGE), None),
    Op.GATHER: ([X, [0]], IMAGE, schema.GatherOptionsT()),
    Op.GATHER_ND: ([X, [[0]]], IMAGE, None),
    Op.LEAKY_RELU: ([X], IMAGE, schema.LeakyReluOptionsT(0.1)),
    Op.PACK: ([X, X], (2, *IMAGE), schema.PackOptionsT(2)),
    Op.RESIZE_BILINEAR: ([X, [2, 2]], IMAGE, None),
    Op.RESIZE_NEAREST_NEIGHBOR: ([X, [2, 2]], IMAGE, None),
    Op.SLICE: ([X, [0] * 4, IMAGE], IMAGE, None),
    Op.SOFTMAX: ([X], IMAGE, schema.SoftmaxOptionsT(1.0)),
    Op.SPACE_TO_BATCH_ND: ([X, [1, 1], [[0, 0]] * 2], IMAGE, None),
    Op.SPACE_TO_DEPTH: ([X], (1, 1, 1, 16), schema.SpaceToDepthOptionsT(2)),
    Op.SPLIT: ([[0], X], IMAGE, schema.SplitOptionsT(1)),
    Op.SPLIT_V: ([X, [1], [0]], IMAGE, schema.SplitVOptionsT(1)),
    Op.STRIDED_SLICE: ([X, [0] * 4, IMAGE, [1] * 4], IMAGE, schema.StridedSliceOptionsT()),
    Op.TRANSPOSE: ([X, [0, 2, 1, 3]], IMAGE, None),
    Op.UNPACK: ([X], IMAGE[1:], schema.UnpackOptionsT(1)),
}


def one_operator(code, kind):
    arguments, shape, options = RECIPES[code]
    steps = {TensorType.INT8: 2**-4, TensorType.UINT8: 2**-4, TensorType.INT16: 2**-12}
    scales = Scales.of(steps.get(kind, 1)) if kind in steps or code == Op.QUANTIZE else None
    inputs = [
        Tensor(IMAGE, kind, scales) if values is X else Tensor.constant(np.int32(values))
        for values in arguments
    ]
    if code == Op.PRELU and kind == TensorType.INT16:
        inputs[1].type = TensorType.INT8
    demanded = {
        **dict.fromkeys((Op.LOGISTIC, Op.SOFTMAX), Scales.of(1 / 256, -128)),
        Op.LOG_SOFTMAX: Scales.of(1 / 16, 127),
    }
    if code in (*demanded, Op.TANH):
        scales = Scales.of(2**-15) if kind == TensorType.INT16 else demanded.get(code, scales)
    result = {
        **dict.fromkeys(COMPARISONS, TensorType.BOOL),
        **dict.fromkeys((Op.ARG_MAX, Op.ARG_MIN), TensorType.INT32),
        **dict.fromkeys((Op.CAST, Op.DEQUANTIZE), TensorType.FLOAT32),
        Op.QUANTIZE: TensorType.INT8,
    }
    output = Tensor(shape, result.get(code, kind), scales)
    sources = [tensor for tensor in inputs if not tensor.is_constant]
    return Model([Subgraph(sources, [output], [Operator(code, inputs, [output], options)])])


def runs(model):
    try:
        host.run(model, [[np.ones(tensor.shape, tensor.dtype) for tensor in model.inputs]])
    except host.RunFailed:
        return False
    return True


@pytest.mark.parametrize("code", sorted(RECIPES), ids=names(Op).get)
def test_a_type_is_an_obstacle_exactly_where_tflm_has_no_kernel_for_it(code):
    models = {names(TensorType)[kind]: one_operator(code, kind) for kind in TYPES}
    allowed = {name for name, model in models.items() if not diagnose.obstacles(model)}
    assert allowed == {name for name, model in models.items() if runs(model)}


def test_every_operator_with_types_has_a_recipe():
    assert set(support.TYPES) == set(RECIPES)
