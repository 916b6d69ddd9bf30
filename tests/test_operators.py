"""What the compiler asks of the operator families, and their hardest inputs."""

import ctypes

import numpy as np
import pytest
from builders import random_layer, run_stock
from operator_cases import (
    CASES,
    FLOAT32,
    INT8,
    INT16,
    UINT8,
    alone,
    cases,
    copy_of,
    like,
    pick,
    tensor,
    values_for,
)
from record_checks import assert_equals_tflm

from tflm_sparse import ops
from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import Model, Op, Operator, Scales, Subgraph, Tensor, read, schema, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.record import Compute, Declined, Join, View
from tflm_sparse.run.emulator.records import run_trials
from tflm_sparse.run.host.library import library
from tflm_sparse.run.trials import Trial
from tflm_sparse.targets.cores import TARGETS

EVERY = np.arange(-128, 128).astype(np.int8)
TUNED_CORES = "cortex-m4", "cortex-m55"


def quantised(scale, zero_point, shape=(256,), kind=INT8):
    return Tensor(shape, kind, Scales.of(scale, zero_point))


def assert_cores_agree(trials):
    for core in TUNED_CORES:
        runs = run_trials(TARGETS[core], [trial for trial, _ in trials])
        assert [run.output for run in runs] == [expected for _, expected in trials]


def test_pairs_equal_tflm_on_every_pair_of_inputs(rng):
    inputs, trials = [EVERY.repeat(256), np.tile(EVERY, 256)], []
    for name in ("ADD", "SUB", "MUL", "PRELU", "SQUARED_DIFFERENCE", "MAXIMUM", "MINIMUM"):
        for operator, _ in cases(f"{name}-int8", 20 if len(name) == 3 else 3, seed=1):
            operator.inputs = [like(each, (65536,)) for each in operator.inputs]
            operator.outputs[0].shape = (65536,)
            assert_equals_tflm(operator, inputs, rng, trials)
    assert_cores_agree(list({trial.record.variant: (trial, out) for trial, out in trials}.values()))


def test_most_sums_get_the_cheap_formula(rng):
    variants = []
    for _ in range(40):
        a, b = (quantised(rng.uniform(0.02, 0.1), rng.integers(-128, 128)) for _ in range(2))
        output = quantised(rng.uniform(0.07, 0.15), rng.integers(-128, 128))
        variants.append(ops.lower(Operator(Op.ADD, [a, b], [output]))[0].record.variant)
    assert variants.count("LINEAR_INT8") >= 38


@pytest.mark.parametrize("kind", [INT8, INT16])
def test_quantize_rounds_as_tflm_around_every_half(kind, rng):
    trials = []
    for scale in (1.0, 2.0**-7, 1 / 255, 3.0, 2e-18, 1e18, *np.exp(rng.uniform(-12, 4, 8))):
        reach = 260 if kind == INT8 else 33000
        halves = np.r_[-5:5, rng.integers(-reach, reach, 300)] + 0.5
        bits = np.float32(halves * np.float32(scale)).view(np.int32)[:, None] + np.int32(
            range(-3, 4)
        )
        ends = np.float32([0, -0.0, 1e-42, -1e-30, 1e9 * scale, -1e9 * scale])
        values = np.append(bits.view(np.float32), ends)
        output = quantised(scale, rng.integers(-128, 128) * (kind == INT8), values.shape, kind)
        operator = Operator(Op.QUANTIZE, [Tensor(values.shape, FLOAT32)], [output])
        assert_equals_tflm(operator, [values], rng, trials)
    assert_cores_agree(trials)


def test_quantize_saturates_what_overflows_in_tflm():
    operator = Operator(Op.QUANTIZE, [Tensor((4,), FLOAT32)], [quantised(0.1, 5, (4,))])
    trial = Trial(
        ops.lower(operator)[0].record, [np.float32([np.inf, -np.inf, 1e30, -1e30]).tobytes()]
    )
    assert trial.on_host() == np.int8([127, -128, 127, -128]).tobytes()
    assert_cores_agree([(trial, trial.on_host())])


@pytest.mark.parametrize("kind", [INT8, INT16])
@pytest.mark.parametrize("value", ["min", "max"])
def test_long_sums_of_extreme_values_are_exact(kind, value, rng):
    source, trials = quantised(0.1, 0, (1, 33, 35, 20), kind), []
    values = np.full(source.shape, getattr(np.iinfo(source.dtype), value), source.dtype)
    values[:, ::3, ::5] //= 2
    for kernel in ((33, 35), (16, 16), (17, 16)):
        options = schema.Pool2DOptionsT(1, *kernel[::-1], *kernel[::-1])
        output = like(source, (1, 33 // kernel[0], 35 // kernel[1], 20))
        operator = Operator(Op.AVERAGE_POOL_2D, [source], [output], options)
        assert_equals_tflm(operator, [values], rng, trials)
    assert_cores_agree(trials)


def test_float_exponentials_hold_over_their_whole_range(rng):
    values = np.float32([*np.linspace(-110, 88.7, 2000), *np.geomspace(1e-9, 2, 200), 200, -np.inf])
    for code in (Op.EXP, Op.LOGISTIC, Op.TANH):
        operator = Operator(code, *([Tensor(values.shape, FLOAT32)] for _ in range(2)))
        found = Trial(ops.lower(operator)[0].record, [values.tobytes()]).on_host()
        (expected,) = run_stock(*alone(operator, [values]))
        rtol = 2e-4 if code == Op.LOGISTIC else 3e-6  # TFLM's own drops the 1 + below -9
        np.testing.assert_allclose(np.frombuffer(found, np.float32), expected, rtol, 1e-37)


def table_equals_tflm(operators, source):
    result = operators[-1].outputs[0]
    table = ops.tables.merged(operators, source, result)
    every = np.arange(256).astype(source.dtype)
    (expected,) = run_stock(Model([Subgraph([source], [result], operators)]), [every])
    in_place = every.copy()
    library().tfs_table_apply(table.to_bytes(), ctypes.c_void_p(in_place.ctypes.data), 256)
    return table.values.tobytes() == in_place.tobytes() == expected.tobytes()


def test_a_group_of_operators_becomes_one_table():
    x, gate, swish = quantised(0.07, 9), quantised(1 / 256, -128), quantised(0.04, -110)
    group = [Operator(Op.LOGISTIC, [x], [gate]), Operator(Op.MUL, [x, gate], [swish])]
    group[1].options = schema.MulOptionsT()
    group.append(Operator(Op.QUANTIZE, [swish], [quantised(0.05, 3, kind=UINT8)]))
    assert all(map(ops.tables.is_elementwise, group))
    assert table_equals_tflm(group, x)
    assert ops.tables.merged(group[1:], x, group[2].outputs[0]) is None


def test_a_table_passes_through_float_unless_the_c_library_matters():
    def group(input_scale, output_scale):
        x, real, raised = (
            quantised(input_scale, 0),
            Tensor((256,), FLOAT32),
            Tensor((256,), FLOAT32),
        )
        steps = (Op.DEQUANTIZE, x, real), (Op.EXP, real, raised)
        operators = [Operator(code, [a], [b]) for code, a, b in steps]
        return [*operators, Operator(Op.QUANTIZE, [raised], [quantised(output_scale, -128)])], x

    assert table_equals_tflm(*group(0.02, 0.051))
    operators, x = group(0.02, np.exp(np.float32(0.02)) / 20.5)
    assert ops.tables.merged(operators, x, operators[-1].outputs[0]) is None


def test_a_table_says_when_it_only_clamps():
    x = quantised(0.1, -20)
    relu6 = ops.tables.unary(Operator(Op.RELU6, [x], [like(x, x.shape)]))
    assert (relu6.clamp, relu6.is_identity, len(relu6.to_bytes())) == ((-20, 40), False, 16)
    (step,) = ops.lower(Operator(Op.QUANTIZE, [x], [like(x, x.shape)]))
    assert isinstance(step, View)


def test_what_is_contiguous_does_not_run(rng):
    x = tensor(rng, (1, 5, 1, 8), INT16)
    (step,) = ops.lower(copy_of(Op.SLICE, x, (1, 2, 1, 8), [0, 3, 0, 0], [1, 2, 1, 8]))
    assert (type(step), step.offset) == (View, 48)
    (step,) = ops.lower(copy_of(Op.TRANSPOSE, x, (1, 1, 5, 8), [0, 2, 1, 3]))
    assert isinstance(step, View)
    options = schema.ConcatenationOptionsT(1)
    (step,) = ops.lower(Operator(Op.CONCATENATION, [x, x], [like(x, (1, 10, 1, 8))], options))
    assert isinstance(step, Join)


def test_rows_are_the_finest_that_an_operator_has(rng):
    def shape(operator):
        (step,) = ops.lower(operator)
        assert isinstance(step, Compute)
        return step.record.shape

    x, options = tensor(rng, (1, 6, 4, 8), INT8), schema.ResizeNearestNeighborOptionsT()
    padded = shape(copy_of(Op.PAD, x, (1, 9, 6, 8), [[0, 0], [2, 1], [1, 1], [0, 0]]))
    assert (padded.rows, padded.inputs[0].span(2, 1)) == (9, (0, 32))
    resized = shape(copy_of(Op.RESIZE_NEAREST_NEIGHBOR, x, (1, 12, 8, 8), [12, 8], options=options))
    assert (resized.rows, resized.inputs[0].span(3, 1)) == (12, (32, 64))
    mean = shape(copy_of(Op.MEAN, x, (1, 8), [1, 2]))
    assert (mean.rows, mean.carried_bytes) == (24, 32)
    assert shape(Operator(Op.MUL, [x, like(x, (8,))], [like(x, x.shape)])).rows == 24
    line, window = like(x, (1, 1, 10, 8)), schema.Pool2DOptionsT(1, 2, 1, 2, 1)
    assert shape(copy_of(Op.MAX_POOL_2D, line, (1, 1, 5, 8), options=window)).rows == 5


def test_only_a_frame_of_real_zeros_is_spatial_padding():
    x = quantised(0.1, -3, (1, 4, 4, 2))
    frame = copy_of(Op.PAD, x, (1, 5, 9, 2), [[0, 0], [0, 1], [2, 3], [0, 0]])
    assert ops.copies.spatial_padding(frame) == ((0, 1), (2, 3))
    frame.code = Op.PADV2
    frame.inputs.append(Tensor.constant(np.int8([0]), x.quantization))
    assert ops.copies.spatial_padding(frame) is None
    deeper = copy_of(Op.PAD, x, (1, 4, 4, 3), [[0, 0], [0, 0], [0, 0], [0, 1]])
    assert ops.copies.spatial_padding(deeper) is None


def test_a_move_may_overlap_either_way(rng):
    trials = []
    for _ in range(150):
        size, shift = int(rng.integers(1, 90)), pick(rng, 4, -4, 16, *rng.integers(-20, 20, 5))
        data = rng.bytes(size + 40)
        trial = Trial(ops.copies.contiguous(len(data)), [data], offset=pick(rng, 0, 0, 1))
        (call,) = trial.calls
        source = call.inputs[0] + 20
        trial.calls = [
            call._replace(inputs=(source, 0, 0, 0), output=source + int(shift), rows=size)
        ]
        trials.append((trial, data[20 : 20 + size] + bytes(40)))
        assert trial.on_host() == trials[-1][1]
    assert_cores_agree(trials)


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith("int8")])
def test_stored_options_rebuild_the_operator(name):
    for operator, inputs in cases(name, 4):
        expected = ops.reference(operator, inputs)
        operator.options = ops.options_from(operator.code, ops.options_of(operator))
        if expected is not None and not name.startswith("CAST"):
            np.testing.assert_equal(run_stock(*alone(operator, inputs)), expected)


@pytest.mark.parametrize("kind", layers.Kind)
def test_stored_options_rebuild_a_layer(kind):
    shape = {"kernel": 2, "stride": (1, 2), "dilation": (2, 1), "multiplier": 2, "activation": 3}
    layer = random_layer(0, kind, layers.Precision.INT16X8, same_padding=False, **shape)
    model = layers.one_op_model(layer)
    before, (operator,) = write(model), model.operators
    operator.options = ops.options_from(operator.code, tuple(map(float, ops.options_of(operator))))
    assert write(model) == before


def test_an_operator_that_stays_builtin_says_why():
    x = quantised(0.1, 0, kind=UINT8)
    with pytest.raises(Declined, match="uint8 input"):
        ops.lower(Operator(Op.ADD, [x, like(x, x.shape)], [like(x, x.shape)]))
    with pytest.raises(Declined, match="computed at run time"):
        ops.lower(Operator(Op.TRANSPOSE, [x, Tensor((1,), INT16)], [like(x, x.shape)]))


@pytest.mark.parametrize("data", [b"", b"\x63\0\0\0", b"\1\0\7\0\1\0\0\0", b"\4\0\0\0" + bytes(40)])
def test_a_damaged_record_is_a_clear_error(data):
    with pytest.raises(SparseError, match="damaged"):
        ops.parse(data)


def test_every_operator_of_the_field_models_is_lowered_and_equals_tflm(shared, rng):
    stateful = {Op.CALL_ONCE, Op.VAR_HANDLE, Op.READ_VARIABLE, Op.ASSIGN_VARIABLE, Op.SHAPE}
    for path in sorted(shared.glob("models/field/*.tflite")):
        for operator in read(path).operators:
            if operator.code not in stateful and operator.code not in layers.KINDS:
                made = {t: t.array if t.data else values_for(t, rng) for t in operator.inputs}
                if operator.code == Op.RESHAPE:  # TFLM does not read the shape
                    operator.inputs[1:] = []
                assert_equals_tflm(operator, [made[t] for t in operator.inputs], rng)
