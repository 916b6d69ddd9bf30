"""What `convert`, `export` and `inspect` say of a model that they cannot serve whole."""

import numpy as np
import pytest
from builders import Net

import tflm_sparse
from tflm_sparse import SparseError
from tflm_sparse.cli import main
from tflm_sparse.model import Op, Scales, Tensor, schema, write
from tflm_sparse.ops.layers import Precision
from tflm_sparse.run import host


def int16_gather():
    net = Net((8, 64), Precision.INT16X8).dense(64)
    indices = Tensor.constant(np.int32([0, 2]))
    return write(net.op(Op.GATHER, indices, shape=(2, 64), options=schema.GatherOptionsT()).model())


def refused_by_both(model, message, folder):
    with pytest.raises(SparseError, match=message):
        tflm_sparse.convert(model, folder / "m.tflite", verify=False)
    with pytest.raises(SparseError, match=message):
        tflm_sparse.export(model, folder / "firmware")
    return not list(folder.iterdir())


@pytest.mark.parametrize("wheel", [True, False])
def test_a_type_without_a_kernel_is_refused_on_every_machine(wheel, tmp_path, monkeypatch):
    monkeypatch.setattr(host, "available", lambda: wheel)
    assert refused_by_both(int16_gather(), "GATHER kernel for int16.*float32 or int8", tmp_path)
    assert tflm_sparse.inspect(int16_gather()).flash is None


def test_what_only_tflm_itself_finds_is_refused_too(tmp_path):
    model = write(Net((1, 64)).dense(64).op(Op.LOGISTIC, quantization=Scales.of(0.1)).model())
    assert refused_by_both(model, "fails to load it.*LOGISTIC", tmp_path)
    assert "LOGISTIC" in str(tflm_sparse.inspect(model).hazards[0])


@pytest.mark.parametrize(("name", "registrable"), [("MINE", True), ("FlexErf", False)])
def test_only_an_operator_that_can_be_registered_is_let_through(name, registrable, tmp_path):
    model = Net((1, 64)).dense(64).op(Op.CUSTOM).model()
    model.operators[-1].custom_code = name
    if registrable:
        assert "Register" in tflm_sparse.convert(write(model)).warnings[0]
        assert tflm_sparse.export(write(model), tmp_path / "firmware").files
    else:
        assert refused_by_both(write(model), "SELECT_TF_OPS", tmp_path)


def test_a_per_channel_fc_is_packed_for_any_core_and_a_hazard_for_stock():
    model = write(Net((1, 128)).dense(64, zeros=0.8).dense(10, zeros=0).model())
    generic = tflm_sparse.convert(model, target="generic")
    assert "dense" not in {layer.format for layer in generic.layers} and not generic.warnings
    (warning,) = tflm_sparse.convert(model, runtime="stock").warnings
    assert "per-channel FULLY_CONNECTED" in warning and "ops 0, 1" in warning


@pytest.mark.parametrize("command", ["convert", "inspect"])
def test_weights_that_no_command_handles_are_named(command, tmp_path, capsys):
    weights = Tensor.constant(np.float32(np.arange(16 * 40).reshape(16, 40) % 4 == 0))
    net = Net((1, 8), Precision.FLOAT32).dense(16)
    net.op(Op.BATCH_MATMUL, weights, shape=(1, 40), options=schema.BatchMatMulOptionsT())
    (tmp_path / "m.tflite").write_bytes(write(net.model()))
    assert main([command, str(tmp_path / "m.tflite")]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "BATCH_MATMUL (op 1) are neither converted nor pruned: 2,560 B, 75% zeros" in text


def test_the_reported_models(shared):
    folder = shared / "models" / "reports"
    (lstm,) = tflm_sparse.convert(folder / "lstm_pruned.tflite", write=False).unhandled
    assert (lstm.operator, lstm.bytes) == ("UNIDIRECTIONAL_SEQUENCE_LSTM", 24_576)
    result = tflm_sparse.convert(folder / "per_channel_fc.tflite", target="generic", write=False)
    assert "dense" not in {layer.format for layer in result.layers}
