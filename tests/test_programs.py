"""Consecutive operators become one program, which every command sees through."""

import numpy as np
import pytest
from builders import Net, assert_same_outputs, run_steps, small_cnn
from graphs import random_graph, random_steps
from program_cases import bulging, converted, padded_swish, programs

import tflm_sparse
from tflm_sparse import SparseError
from tflm_sparse.compiler import load, passes
from tflm_sparse.compiler.footprint import footprint
from tflm_sparse.model import Op, Scales, Tensor, read, write
from tflm_sparse.packed.program import MAX_TENSORS, Command, Program, Verb, read_program


def names(model):
    return [operator.name for operator in model.operators]


def test_a_whole_model_is_one_operator_and_reads_back_as_it_was():
    model = small_cnn()
    result = converted(model)
    assert names(read(result.data)) == ["TFLM_SPARSE"]
    dense = tflm_sparse.densify(result.data).data
    assert names(read(dense)) == names(model)
    assert all(tensor.arena_offset is None for tensor in read(dense).tensors)
    steps = random_steps(model, 2)
    assert_same_outputs(run_steps(model, steps), run_steps(dense, steps))


def test_a_pad_a_table_and_a_reshape_take_no_step_of_their_own():
    result = converted(padded_swish())
    (program,) = programs(result.data)
    assert [step.table is not None for step in program.program.steps] == [True, False]
    rows = tflm_sparse.bench(result.data).layers
    assert [(row.op_index, row.op, row.cycles > 0) for row in rows] == [
        (0, "PAD", False),
        (1, "CONV_2D", True),
        (2, "LOGISTIC", False),
        (3, "MUL", False),
        (4, "RESHAPE", False),
        (5, "FULLY_CONNECTED", True),
    ]


def test_a_clamp_becomes_the_limits_of_the_layer_before_it():
    net = Net((1, 8, 8, 16)).conv(32)
    limit = Tensor.constant(np.int8([20]), net.tip.quantization)
    (program,) = programs(converted(net.op(Op.MINIMUM, limit).model()).data)
    (step,), (record,) = program.program.steps, program.records
    assert step.table is None and record.header.limits[1] == 20


def test_an_operator_that_we_lack_ends_a_program_and_keeps_its_number():
    net = Net((1, 8, 8, 16)).conv(32).conv(32)
    net.op(Op.L2_NORMALIZATION, quantization=Scales.of(1 / 128, 0))
    result = converted(net.conv(32).conv(16).model())
    assert names(read(result.data)) == ["TFLM_SPARSE", "L2_NORMALIZATION", "TFLM_SPARSE"]
    assert [(op.op_index, op.reason) for op in result.builtin] == [
        (2, "no kernel for this operator")
    ]
    operators = tflm_sparse.check(result.data).models[0].footprint.operators
    assert [(op.op_index, op.is_ours) for op in operators] == [(n, n != 2) for n in range(5)]


def test_more_tensors_than_a_program_can_address_make_two():
    net, taps = Net((1, 4, 4, 16)), []
    for _ in range(MAX_TENSORS + 3):
        taps.append(net.conv(16).tip)
    assert len(programs(converted(net.conv(16).model(*taps)).data)) == 2


def streaming_model():
    return next(
        m
        for m in map(random_graph, range(200))
        if "READ_VARIABLE" in names(m)
        if len(programs(tflm_sparse.convert(write(m), verify=False).data)) == 1
    )


def test_state_lasts_from_one_inference_to_the_next_until_a_reset():
    model = streaming_model()
    result, steps = converted(model), random_steps(model, 3, 4)
    assert "READ_VARIABLE" not in names(read(result.data))
    expected, interpreter = run_steps(model, steps), tflm_sparse.interpreter(result.data)
    for _ in range(2):
        found = []
        for inputs in steps:
            for index, values in enumerate(inputs):
                interpreter.set_input(values, index)
            interpreter.invoke()
            found.append([interpreter.get_output(n).copy() for n in range(len(model.outputs))])
        assert_same_outputs(expected, found)
        interpreter.reset()
    assert_same_outputs(expected, run_steps(tflm_sparse.densify(result.data).data, steps))


def test_the_baseline_stays_the_original_file():
    def kill(layer):
        layer.weights[..., 8:] = 0

    model = Net((1, 12, 12, 16)).conv(64, zeros=0).conv(16, zeros=0, edit=kill).model()
    original = tflm_sparse.bench(write(model)).dense_cycles
    result = converted(model)
    assert result.flash.dead_channels
    again = tflm_sparse.convert(result.data)
    assert result.speed.dense == again.speed.dense == original
    assert tflm_sparse.bench(again.data).dense_cycles == original
    assert again.image.dense.model == len(write(model))


def test_converting_twice_changes_nothing():
    once = converted(bulging()).data
    assert [each.blob for each in programs(tflm_sparse.convert(once).data)] == [
        each.blob for each in programs(once)
    ]


@pytest.mark.parametrize("seed", range(20))
def test_commands_survive_being_abridged(seed):
    rng = np.random.default_rng(seed)
    commands = []
    for _ in range(6):
        block = [
            Command(Verb.BAND, *rng.integers(1, 3, 2).tolist()) for _ in range(rng.integers(1, 6))
        ]
        commands += block * rng.choice([1, 2, 50, 5000])
    data = Program(3, 0, False, [], commands, b"", b"").to_bytes()
    assert read_program(data).commands == commands and len(data) < 400


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_program_is_refused_or_read_and_never_a_traceback(seed):
    data = converted(bulging() if seed else padded_swish(), optimize="ram").data
    (program,), rng, refused = programs(data), np.random.default_rng(seed), 0
    start, outline = data.index(program.blob), len(program.program.outline)
    places = [*range(20 + 48 * len(program.records) + 80), *range(-outline, 0)]
    for _ in range(150):
        damaged = bytearray(data)
        damaged[start + rng.choice(places) % len(program.blob)] = rng.integers(256)
        try:
            load.features(model := read(bytes(damaged)))
            load.densified(model)
            footprint(model, len(data), load.target_for(None))
        except SparseError:
            refused += 1
    assert 20 < refused < 150


def test_a_densified_streaming_model_verifies_against_its_original(tmp_path):
    model = streaming_model()
    for operator in model.operators:
        if operator.code == Op.VAR_HANDLE:
            operator.options.sharedName += b" of my own"
    tflm_sparse.densify(converted(model).data, tmp_path / "back.tflite")
    assert tflm_sparse.verify(write(model), tmp_path / "back.tflite").passed


def test_a_file_with_nothing_to_strip_may_grow_if_the_firmware_shrinks_and_is_much_faster():
    net = Net((1, 256))
    for _ in range(3):
        net.dense(256, zeros=0, per_channel=False)
        net.op(Op.LOGISTIC, quantization=Scales.of(1 / 256, -128))
    model = net.model()
    passes.tidy(model, keep_names=False)
    fast, small = (
        tflm_sparse.convert(write(model), optimize=goal) for goal in ("balanced", "size")
    )
    assert small.flash.converted <= small.flash.dense < fast.flash.converted
    assert fast.image.converted.total < fast.image.dense.total
    assert fast.speed.converted < 0.8 * fast.speed.dense
