"""`bench` without a TFLM to link; test_firmware.py covers the link."""

import json

import numpy as np
import pytest
from builders import Net, small_cnn
from firmware_cases import pack_all

import tflm_sparse
from tflm_sparse.base.errors import CheckFailed, SparseError
from tflm_sparse.cli import main
from tflm_sparse.firmware import emulate
from tflm_sparse.model import Op, write
from tflm_sparse.ops.layers import Precision
from tflm_sparse.run.host.programs import run_program
from tflm_sparse.targets.cores import TARGETS

MODEL = write(pack_all(small_cnn(), scratch_bytes=2048))


def test_the_total_keeps_what_ran_apart_from_what_is_estimated(tmp_path, capsys):
    (tmp_path / "m.tflite").write_bytes(MODEL)
    assert main(["bench", str(tmp_path / "m.tflite"), "--json", "--clock", "80MHz"]) == 0
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    assert [layer["op_index"] for layer in result["layers"]] == [0, 1, 2, 5]
    assert [layer["op_index"] for layer in result["estimated"]] == [3, 4, 6]
    assert all(0 < layer["instructions"] < layer["cycles"] for layer in result["layers"])
    operators = sum(op["cycles"] for op in result["layers"] + result["estimated"])
    assert result["cycles"] == operators + result["dispatch_cycles"] > operators
    assert result["inference"]["seconds"] == pytest.approx(result["cycles"] / 80e6)
    assert result["activations"].startswith("the model's own")
    assert "modelled cycles" in printed.err
    assert max(map(len, printed.err.splitlines())) <= 100


def test_the_recorded_target_is_the_default():
    model = pack_all(Net((1, 32)).dense(8).model(), TARGETS["cortex-m3"])
    result = tflm_sparse.bench(write(model))
    assert (result.target.name, result.unit) == ("cortex-m3", "instructions")


def test_wait_states_slow_both_sides():
    none, cached, uncached = (
        tflm_sparse.bench(MODEL, wait_states=waits, flash_cache=size)
        for waits, size in ((0, None), (5, None), (5, "0"))
    )
    assert none.cycles < cached.cycles < uncached.cycles
    assert none.dense_cycles < cached.dense_cycles < uncached.dense_cycles
    assert (none.flash, cached.flash.cache_bytes) == (None, 1024)


def test_flash_time_counts_re_reads():
    def inference(pixels):
        model = pack_all(Net((1, pixels, 8, 64)).conv(32).model(), scratch_bytes=1024)
        options = {"clock": "400 MHz", "flash_bandwidth": "40MB/s", "pj_per_cycle": 0}
        return tflm_sparse.bench(write(model), pj_per_flash_byte=1000, **options).inference

    once, four_times = inference(1), inference(4)
    assert 3.5 < four_times.flash_bytes_read / once.flash_bytes_read <= 4.1
    assert once.seconds == pytest.approx(once.compute_seconds + once.flash_bytes_read / 40e6)
    assert once.joules == pytest.approx(once.flash_bytes_read * 1e-9)


def test_a_dense_model_is_estimated_without_an_emulator(monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = tflm_sparse.bench(write(small_cnn()))
    assert (result.layers, len(result.estimated)) == ((), 7)
    assert result.cycles == result.dense_cycles > 0


def test_layers_are_run_beside_a_foreign_operator():
    model = pack_all(Net((1, 32), Precision.FLOAT32).op(Op.CUSTOM).dense(8).model())
    model.operators[0].custom_code = "Mine"
    result = tflm_sparse.bench(write(model))
    assert [layer.op_index for layer in result.layers] == [1]
    assert result.activations.startswith("noise")


def test_a_sample_is_what_is_timed(tmp_path):
    model = pack_all(Net((1, 64)).dense(32).model(), format="csc", scratch_bytes=128)
    zero_point = model.inputs[0].quantization.zero_point[0]
    np.save(tmp_path / "x.npy", np.full((2, 64), zero_point, np.int8))
    quiet, noisy = (tflm_sparse.bench(write(model), data=x) for x in (tmp_path / "x.npy", None))
    assert quiet.cycles < noisy.cycles


def test_an_output_that_differs_from_the_hosts_names_the_layer(monkeypatch):
    def wrong(*case):
        return {tensor: values ^ 1 for tensor, values in run_program(*case).items()}

    monkeypatch.setattr(emulate, "run_program", wrong)
    with pytest.raises(CheckFailed, match=r"Op 0 on cortex-m4: .* differ"):
        tflm_sparse.bench(MODEL)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "generic"}, "--target"),
        ({"clock": "400"}, "400MHz"),
        ({"clock": "fast"}, "400MHz"),
        ({"flash_bandwidth": "40MB/s"}, "needs --clock"),
        ({"clock": "1GHz", "flash_bandwidth": "320Mb/s"}, "in bytes"),
        ({"clock": "1GHz", "pj_per_cycle": float("nan")}, "picojoules"),
        ({"flash_cache": "1KiB"}, "needs --wait-states"),
        ({"wait_states": -1}, "from 0 to"),
        ({"wait_states": 5, "flash_cache": "1kB"}, "like 1KiB"),
        ({"wait_states": 5, "target": "cortex-m3"}, "counts instructions"),
        ({"wait_states": 5, "clock": "1GHz", "flash_bandwidth": "40MB/s"}, "Drop one"),
        ({"include": ["."]}, "need --tflm"),
        ({"tflm": ["missing.a"]}, "not a file"),
        ({"tflm": [__file__], "include": ["."]}, "No --include folder"),
    ],
)
def test_bad_options_name_their_remedy(options, message):
    with pytest.raises(SparseError, match=message):
        tflm_sparse.bench(write(small_cnn()), **options)
