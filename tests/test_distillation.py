"""Distillation, which needs the `tensorflow` extra."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from builders import Net, random_input
from pruning_cases import RELU, STEPS, mlp, real_layers, residual_cnn, sandwich, save_samples

from tflm_sparse import SparseError, prune
from tflm_sparse.model import Op, Tensor, read, schema, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Precision
from tflm_sparse.pruning import calibration, real
from tflm_sparse.pruning.probe import Probe

needs_tensorflow = pytest.mark.skipif(
    not find_spec("tensorflow") and not os.environ.get("CI"), reason="no tensorflow extra"
)
OTHERS = {
    "softmax": lambda net: net.op(Op.SOFTMAX, options=schema.SoftmaxOptionsT(2.0)),
    "prelu": lambda net: net.op(Op.PRELU, Tensor.constant(np.float32([[[0.1, 0.2, 0.3, 0.4]]]))),
    "elu": lambda net: net.op(Op.ELU),
}
MODELS = {name: sandwich(step) for name, step in (STEPS | OTHERS).items()}


@needs_tensorflow
@pytest.mark.parametrize(
    ("model", "tolerance"),
    [*((model, 1e-4) for model in MODELS.values()), (residual_cnn(), 0.15)],
    ids=[*MODELS, "int8"],
)
def test_the_rebuilt_graph_computes_what_litert_does(model, tolerance):
    from tflm_sparse.pruning.network import Network

    network = Network(model)
    [logits], stored = network.logits, [random_input(model.inputs[0], seed) for seed in range(2)]
    expected = real.values(np.array([Probe(model, [logits])(x)[logits] for x in stored]), logits)
    found = network([real.values(np.array(stored), model.inputs[0])], real_layers(network))[logits]
    assert np.array(found) == pytest.approx(expected, abs=tolerance)


@needs_tensorflow
def test_distilling_improves_the_fit_and_holds_its_zeros(tmp_path, monkeypatch):
    monkeypatch.setattr(calibration, "_MOST_VIEWS", 100)
    model = mlp()
    data, test = (save_samples(tmp_path / f"{seed}.npz", model, seed=seed) for seed in (0, 1))
    options = {"pattern": "1x4", "sparsity": 0.9, "spread": "uniform", "calibration": data}
    fitted, tuned = (
        prune(write(model), distill=it, steps=500, eval=test, **options) for it in (False, True)
    )
    assert tuned.method == "distilled"
    assert tuned.evaluation.output_error < 0.9 * fitted.evaluation.output_error
    for before, after in zip(*(layers.find(read(r.data)) for r in (fitted, tuned)), strict=True):
        assert not after.layer.weights[before.layer.weights == 0].any()


@needs_tensorflow
def test_a_distillation_that_diverges_is_discarded(tmp_path, monkeypatch):
    monkeypatch.setattr("tflm_sparse.pruning.distillation._LEARNING_RATE", 10.0)
    model = Net((1, 16)).dense(16, **RELU).dense(4, zeros=0.0).model()
    data = save_samples(tmp_path / "data.npz", model)
    result = prune(write(model), calibration=data, distill=True, steps=5)
    assert result.data == prune(write(model), calibration=data).data
    assert "discarded" in result.warnings[0]


@needs_tensorflow
def test_an_operator_that_cannot_be_rebuilt_is_named(tmp_path):
    model = Net((1, 64), Precision.FLOAT32).dense(64, **RELU).op(Op.FLOOR).dense(8).model()
    with pytest.raises(SparseError, match=r"cannot rebuild FLOOR \(op 1\)"):
        prune(write(model), calibration=save_samples(tmp_path / "x.npz", model), distill=True)


def test_without_tensorflow_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "keras", None)
    model = residual_cnn()
    with pytest.raises(SparseError, match=r"\.\[tensorflow\]"):
        prune(write(model), calibration=save_samples(tmp_path / "x.npz", model), distill=True)


@needs_tensorflow
def test_the_command_distils_four_bits_without_noise(tmp_path):
    (path := tmp_path / "m.tflite").write_bytes(write(model := mlp()))
    data = save_samples(tmp_path / "data.npz", model)
    options = ["--calibration", data, "--sparsity=0.8", "--bits=4", "--distill", "--steps=300"]
    command = [sys.executable, "-m", "tflm_sparse", "prune", path, *options]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(re.fullmatch(r"[A-Za-z ]+\.\.\.", line) for line in done.stderr.splitlines())
    assert "four bits, refitted and distilled" in done.stdout
    first = layers.find(read(path.with_suffix(".pruned.tflite")))[0].layer
    assert abs(first.weights).max() == 7
