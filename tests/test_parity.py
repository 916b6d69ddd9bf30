"""`verify`: what it accepts, what it catches, and what it says."""

from dataclasses import replace

import numpy as np
import pytest
from builders import Net, random_input, random_layer, small_cnn

import tflm_sparse
from tflm_sparse import CheckFailed, SparseError, packed
from tflm_sparse.compiler import load
from tflm_sparse.model import Op, Tensor, read, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Kind, Precision, arithmetic, reference
from tflm_sparse.run import host
from tflm_sparse.run.parity import inputs, outputs


@pytest.fixture(scope="module")
def dense():
    return write(small_cnn())


@pytest.fixture(scope="module")
def sparse(dense):
    return tflm_sparse.convert(dense, format="csr", verify=False).data


def record_of(data, op_index):
    """The record of one operator, and the layer in it."""
    (program,) = load.packed_operators(read(data))
    step = [role.operator.index for role in program.outline.roles].index(op_index)
    return program.records[step], program.outline.layers[step]


def repacked(data, op_index, edit):
    """The converted model with `edit` applied to one packed layer, which keeps its size."""
    record, layer = record_of(data, op_index)
    layer = replace(layer, weights=layer.weights.copy(), bias=layer.bias.copy())
    blob = packed.pack(edit(layer) or layer, record.header.encoding, record.header.target)
    assert len(blob) == len(record.blob)
    return data.replace(record.blob, blob)


def with_other_limits(data, op_index):
    """The model with a record that does not compute the layer that it reads back as."""
    record, _ = record_of(data, op_index)
    low, high = record.header.limits
    wrong = record.with_header(replace(record.header, limits=(low, type(high)(min(high, 2)))))
    return data.replace(record.blob, wrong.blob)


def nudge_weight(layer):
    layer.weights.flat[np.flatnonzero(layer.weights)[7]] ^= 1


def nudge_bias(layer):
    layer.bias[3] += 1


def nudge_scales(layer):
    scales = layer.quantization.weight_scales * np.float32(1.00001)
    return replace(layer, quantization=replace(layer.quantization, weight_scales=scales))


def test_a_converted_model_passes(dense, sparse):
    result = tflm_sparse.verify(dense, sparse)
    assert result.passed and result.parity.checker.startswith("TFLM")
    assert (result.parity.layers, result.parity.inputs, result.parity.float_error) == (4, 16, 0)


@pytest.mark.parametrize(
    ("op_index", "edit", "cause"),
    [
        (2, nudge_weight, "1 of its weights differ"),
        (5, nudge_weight, "1 of its weights differ"),
        (0, nudge_bias, "bias differs, first at row 3"),
        (1, nudge_scales, "scales differ"),
    ],
)
def test_the_smallest_corruption_is_named(dense, sparse, op_index, edit, cause):
    result = tflm_sparse.verify(dense, repacked(sparse, op_index, edit))
    assert not result.passed and result.parity.mismatch.op_index == op_index
    assert cause in result.parity.mismatch.cause


def test_a_flipped_byte_of_packed_weights_is_named(dense, sparse):
    blob = record_of(sparse, 2)[0].blob
    for offset in (0, 2, 8, 48, len(blob) // 4, len(blob) // 2, len(blob) * 3 // 4):
        damaged = bytearray(sparse)
        damaged[sparse.index(blob) + offset] ^= 0x11
        assert tflm_sparse.verify(dense, bytes(damaged)).parity.mismatch.op_index == 2


def test_running_the_layer_catches_what_a_faulty_kernel_would_do(dense, sparse):
    mismatch = tflm_sparse.verify(dense, with_other_limits(sparse, 2)).parity.mismatch
    assert mismatch.op_index == 2 and "output values differ" in mismatch.cause


def test_the_whole_model_catches_what_no_layer_shows(dense, sparse):
    (opened,) = load.packed_operators(read(sparse))
    *steps, last = opened.program.steps
    moved = last.inputs[0]._replace(offset=last.inputs[0].offset ^ 4)
    blob = replace(opened.program, steps=[*steps, replace(last, inputs=(moved,))]).to_bytes()
    mismatch = tflm_sparse.verify(dense, sparse.replace(opened.blob, blob)).parity.mismatch
    assert str(mismatch).startswith("the whole model")


def test_another_model_fails_and_the_order_does_not_matter(dense, sparse):
    assert not tflm_sparse.verify(write(Net((1, 8)).dense(4).model()), sparse).passed
    assert tflm_sparse.verify(write(small_cnn(seed=1)), sparse).parity.mismatch.op_index == 0
    assert tflm_sparse.verify(sparse, dense) == tflm_sparse.verify(dense, sparse)


def test_samples_are_run_too(dense, sparse, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).uniform(-1, 1, (40, 8, 8, 8)))
    assert tflm_sparse.verify(dense, sparse, tmp_path / "x.npy").parity.inputs == 16 + 40


def test_layers_pair_up_after_dead_channels_have_gone():
    def kill(layer):
        layer.weights[:8] = 0

    dense = write(Net((1, 64)).dense(32, edit=kill).dense(32).dense(8).softmax().model())
    sparse = tflm_sparse.convert(dense, format="csr", verify=False).data
    assert load.open_model(sparse).operators[0].outputs[0].shape[-1] <= 24
    result = tflm_sparse.verify(dense, sparse)
    assert result.passed and result.parity.spans and result.parity.layers == 3
    assert tflm_sparse.verify(tflm_sparse.densify(sparse).data, dense).passed
    assert (
        tflm_sparse.verify(dense, repacked(sparse, 1, nudge_weight)).parity.mismatch.op_index == 1
    )


def test_a_foreign_operator_leaves_the_layers_checkable():
    model = Net((1, 128)).dense(64).op(Op.CUSTOM, Tensor.constant(np.int8([1]))).model()
    model.operators[-1].custom_code = "MINE"
    result = tflm_sparse.convert(write(model), format="csr")
    assert (result.parity.layers, result.parity.inputs) == (1, 0) and result.parity.not_run
    assert any("custom operator MINE" in note for note in result.warnings)

    changed = read(result.data)
    changed.operators[-1].inputs[1].data = b"\2"
    assert tflm_sparse.verify(write(model), write(changed)).parity.mismatch.op_index == 1
    with pytest.raises(SparseError, match="could be run"):
        tflm_sparse.verify(write(model), write(model))


@pytest.mark.parametrize("precision", Precision)
def test_without_the_wheel_the_kernels_meet_the_reference(precision, monkeypatch):
    monkeypatch.setattr(host, "available", lambda: False)
    dense = write(small_cnn(precision=precision))
    result = tflm_sparse.convert(dense, format="bitmap")
    assert "NumPy reference" in result.parity.checker and not result.arena.measured
    assert result.parity.layers == 4
    assert bool(result.parity.inputs) == (precision is not Precision.FLOAT32)

    assert (
        tflm_sparse.verify(dense, with_other_limits(result.data, 0)).parity.mismatch.op_index == 0
    )


def test_gentle_inputs_do_not_saturate_a_layer_with_a_high_gain():
    layer = random_layer(0, rows=64, channels=256, bias=False)
    scales = replace(layer.quantization, output_scale=layer.quantization.output_scale / 32)
    layer = replace(layer, quantization=scales)

    def saturated(values):
        return np.isin(reference.run(layer, values), (-128, 127)).mean()

    assert saturated(inputs.for_layer(layer)[0]) < 0.1 < 0.7 < saturated(random_input(layer))


def test_extreme_inputs_reach_the_widest_accumulator():
    layer = random_layer(0, Kind.FULLY_CONNECTED)
    centred = np.vstack(inputs.for_layer(layer)).astype(int) - layer.quantization.input_zero_point
    sums = centred @ layer.weights.T + layer.bias
    low, high = arithmetic.accumulator_bounds(layer)
    row = np.argmax(high - low)
    assert (sums[:, row].min(), sums[:, row].max()) == (low[row], high[row])


def test_a_model_with_state_gets_many_steps():
    model = layers.one_op_model(random_layer(0, rows=256, channels=256, batches=512))
    assert len(inputs.for_model(model)) == 2
    model.outputs[0].is_variable = True
    assert len(inputs.for_model(model)) == 16


def test_floats_have_a_tolerance_and_integers_none():
    def error(expected, found, dtype=np.float32):
        return outputs.largest_error([[np.array(expected, dtype)]], [[np.array(found, dtype)]])

    assert error([np.nan, np.inf, 8], [np.nan, np.inf, 8]) == 0
    assert error([8, 0], [8, 7e-4]) == pytest.approx(7e-4 / 8)
    for case in [([8, 0], [8, 9e-4]), ([8, 0], [8, np.nan]), ([30000], [30001], np.int16)]:
        with pytest.raises(CheckFailed):
            error(*case)
