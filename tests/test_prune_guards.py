"""`prune` and `check` do not pass a ruined model."""

import json

import numpy as np
import pytest
from builders import Net
from pruning_cases import RELU, blindly, mlp, save_samples

import tflm_sparse
from tflm_sparse import SparseError, check, prune
from tflm_sparse.cli import main
from tflm_sparse.model import Model, Op, Subgraph, Tensor, TensorType, write
from tflm_sparse.ops.layers import Precision
from tflm_sparse.pruning import exercise, views
from tflm_sparse.pruning.probe import Probe
from tflm_sparse.pruning.progress import silently
from tflm_sparse.run import samples

pytestmark = pytest.mark.usefixtures("brief_fits")


def linear(weights, bias=0, shape=None):
    """A float layer with these weights."""
    weights = np.atleast_2d(weights)

    def edit(layer):
        layer.weights[:], layer.bias[:] = weights, bias

    return Net(shape or (1, weights.shape[1]), Precision.FLOAT32).dense(len(weights), edit=edit)


def classifier():
    def louder(layer):
        layer.quantization.weight_scales[:] *= 2

    net = Net((1, 64))
    for rows in 128, 128, 4:
        net.dense(rows, zeros=0.0, bias=False, edit=louder)
    return net.softmax().model()


def answers(model, path):
    probe = Probe(model, model.outputs)
    return np.array([probe(*x)[model.outputs[0]].argmax() for x in samples.load(path, model)])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Holds a classifier, with samples that it labels itself."""
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    model = classifier()
    (tmp_path / "dense.tflite").write_bytes(write(model))
    save_samples("test.npz", model, y=answers(model, save_samples("data.npz", model)))
    return tmp_path


def saved(x, **more):
    np.savez("s.npz", x=np.float32(x), **more)
    return "s.npz"


def gate(model, reference, x, **more):
    np.savez("s.npz", x=np.float32(x))
    with open("reference.tflite", "wb") as file:
        file.write(write(reference))
    result = check(write(model), reference="reference.tflite", eval="s.npz", **more)
    return result.models[0].accuracy


def test_without_samples_it_asks_for_them(folder, capsys):
    assert main(["prune", "dense.tflite"]) == 2
    assert "--calibration" in capsys.readouterr().err and not [*folder.glob("*.pruned.*")]


def test_what_the_text_warns_of_is_in_the_json(capsys):
    assert main(["prune", "dense.tflite", "--magnitude", "--json"]) == 0
    out, err = capsys.readouterr()
    [warning] = json.loads(out)["warnings"]
    assert "can ruin a model" in warning and warning in " ".join(err.split())


def test_weights_that_are_left_alone_are_named(capsys):
    net = Net((1, 64), Precision.FLOAT32).dense(16, **RELU)
    table = Tensor.constant(np.ones((16, 576), np.float32))
    model = net.op(Op.BATCH_MATMUL, table, shape=(1, 576)).model()
    result = blindly(write(model))
    assert [(it.operator, it.bytes) for it in result.unhandled] == [("BATCH_MATMUL", 36_864)]
    assert "36,864 B" in result.warnings[-2] and "hold 10% of the bytes" in result.warnings[-1]


@pytest.mark.parametrize("option", ["calibration", "eval"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: 0 * x, "all the same"),
        (lambda x: x[:1] + x / 30, "one class only"),
        (lambda x: x / 20, "of their recorded range"),
    ],
)
def test_samples_that_do_not_exercise_the_model_are_refused(option, change, message):
    path = saved(change(np.load("data.npz")["x"]))
    with pytest.raises(SparseError, match=message):
        prune("dense.tflite", **{option: path})


def test_trusted_samples_are_only_warned_of():
    path = saved(np.zeros((20, 64)))
    result = prune("dense.tflite", calibration=path, trust_samples=True)
    assert "do not exercise" in result.warnings[0]
    assert tflm_sparse.convert(result.data).parity.mismatch is None


@pytest.mark.parametrize(("scale", "message"), [(1 / 255, "hardly vary"), (255, "far more than")])
def test_a_float_model_notices_the_wrong_scaling(rng, scale, message):
    model = linear(rng.normal(size=(3, 8)), bias=[1, 1, -2]).softmax().model()
    x = rng.normal(size=(50, 8))
    assert prune(write(model), sparsity=0, eval=saved(x)).passed
    with pytest.raises(SparseError, match=message):
        prune(write(model), sparsity=0, eval=saved(x * scale))


def test_labels_near_chance_are_refused(rng):
    with np.load("test.npz") as test, pytest.raises(SparseError, match="near chance"):
        prune("dense.tflite", calibration=saved(test["x"], y=rng.permutation(test["y"])))


def test_low_agreement_fails_unless_it_is_allowed(folder, capsys):
    command = ["prune", "dense.tflite", "--sparsity", "0.97", "--eval", "data.npz"]
    assert main([*command, "--json"]) == 1
    assert "under 60%" in json.loads(capsys.readouterr().out)["missed"][0]
    assert not [*folder.glob("*.pruned.*")]
    assert main([*command, "--max-drop", "90"]) == 0


@pytest.mark.parametrize("outputs", [1, 3])
def test_max_drop_binds_on_a_regression(outputs):
    def offset(layer):
        layer.bias[:] = 20 * np.arange(1, outputs + 1)

    net = Net((1, 64), Precision.FLOAT32).dense(64, **RELU).dense(outputs, zeros=0.0, edit=offset)
    model, targets = write(net.model()), np.linspace(0, 1, 200 * outputs).reshape(200, -1)
    data = save_samples("s.npz", net.model(), y=targets)
    result = prune(model, max_drop=10, eval=data)
    assert result.evaluation.outputs[0].kind == "values"
    assert result.passed and 7 < result.evaluation.output_error <= 10
    assert not prune(model, max_drop=0, eval=data).passed


def test_the_error_of_each_quantity_is_over_its_own_spread(rng):
    x = rng.normal(size=(4000, 2))
    reference, model = (linear([[1000, 0], [0, gain]], [0, 50]).model() for gain in (1, 0.5))
    assert gate(model, reference, x).measured.drop == pytest.approx(50 / 2**0.5, rel=0.01)


def test_every_output_is_judged():
    net = Net((1, 64), Precision.FLOAT32)
    boxes = net.dense(64, **RELU).dense(4, zeros=0.0).tip
    net.tip = net.input
    model = net.dense(3, zeros=0.0).softmax().model(boxes)
    result = prune(write(model), layer_sparsity={0: 0.9}, eval="data.npz", max_drop=5)
    scores, places = result.evaluation.outputs
    assert (scores.drop, places.kind, result.passed) == (0, "values", False)
    assert result.evaluation.drop == places.error > 40


def test_logits_are_classes_without_a_softmax(rng):
    weights, x = rng.normal(size=(5, 32)), rng.normal(size=(100, 32))
    for rows, kind in (weights - weights.mean(axis=0), "classes"), (weights, "values"):
        model = linear(rows).model()
        assert gate(model, model, x).measured.outputs[0].kind == kind


def test_the_background_of_a_map_does_not_count_as_agreement(rng):
    x = rng.normal(size=(20, 100, 1))
    reference, blind = (
        linear([[0], [30]], [bias, 0], (1, 100, 1)).reshape(1, 100, 2).softmax().model()
        for bias in (60, 600)
    )
    assert gate(blind, reference, x, max_drop=5).measured.agreement == 0


def test_a_rare_class_that_is_lost_is_named_and_fails(rng):
    x = np.append(rng.normal(size=990), np.full(10, 8))[:, None]
    reference, deaf = (linear([[1]], bias).op(Op.LOGISTIC).model() for bias in (-6, -9))
    accuracy = gate(deaf, reference, x, max_drop=2)
    worst = accuracy.measured.worst_class
    assert (worst.number, worst.samples, worst.dense, worst.pruned) == (1, 10, 100, 0)
    assert accuracy.measured.drop == 1 and not accuracy.passed


@pytest.mark.parametrize("has_state", [False, True])
def test_the_held_out_samples_have_the_rare_class(rng, has_state):
    model = linear([[1]], -6).op(Op.LOGISTIC).model()
    x = np.append(np.full(4, 8), rng.normal(size=296))[:, None]
    found = exercise.examine(model, samples.load(saved(x), model), silently)
    model.subgraphs[0].spare_tensors += [Tensor((1,), TensorType.FLOAT32, is_variable=has_state)]
    for seed in range(8):
        learnt, held = views.split(found, seed)
        assert held.min() < 4 and sorted([*learnt.order, *held]) == [*range(300)]
        assert (np.diff(held) == 1).all() == has_state


def test_a_model_with_two_inputs_is_fitted_and_verified(rng):
    left, right = (Net((1, size), Precision.FLOAT32, size).dense(64, **RELU) for size in (16, 32))
    left.operators[:0] = right.operators
    left.add(right.tip).dense(8, zeros=0.0)
    model = write(Model([Subgraph([left.input, right.input], [left.tip], left.operators)]))
    causes = rng.normal(size=(200, 4))
    np.savez("s.npz", x0=causes @ rng.normal(size=(4, 16)), x1=causes @ rng.normal(size=(4, 32)))
    plain, fitted = (prune(model, eval="s.npz", calibration=it) for it in (None, "s.npz"))
    assert fitted.evaluation.output_error < 0.5 * plain.evaluation.output_error
    runs = (tflm_sparse.convert(fitted.data, data=it).parity.inputs for it in ("s.npz", None))
    assert next(runs) - next(runs) == 200


def test_check_holds_a_converted_model_to_its_reference(folder, capsys):
    pruned = prune("dense.tflite", sparsity=0.6, eval="test.npz")
    drop, converted = (
        pruned.evaluation.drop,
        tflm_sparse.convert(pruned.output, format="csr").output,
    )
    (folder / "tflm-sparse.toml").write_text(
        f'reference = "dense.tflite"\neval = "test.npz"\n'
        f'[[models]]\npath = "{converted.name}"\nmax-drop = {drop - 0.1}\n'
    )
    assert main(["check", "--markdown"]) == 1
    out = capsys.readouterr().out
    assert f"| points lost | {drop:.2f} |" in out and "**OVER**" in out and "loses most" in out
    assert main(["check", "--max-drop", str(drop), "--json"]) == 0
    accuracy = json.loads(capsys.readouterr().out)["models"][0]["accuracy"]
    assert accuracy["measured"]["worst_class"] == vars(pruned.evaluation.worst_class)


def test_check_fails_a_ruined_model_with_no_limit():
    ruined = blindly("dense.tflite", sparsity=0.97).output
    assert not check(ruined, reference="dense.tflite", eval="data.npz").passed


def test_an_accuracy_check_that_cannot_run_is_refused(folder):
    (folder / "other.tflite").write_bytes(write(mlp()))
    for options, message in [
        ({"max_drop": 1}, "both --reference and --eval"),
        ({"max_drop": -1}, "not a number of points"),
        ({"reference": "other.tflite", "eval": "data.npz"}, r"maps \(1, 64\) to \(1, 8\)"),
        ({"reference": "dense.tflite", "eval": saved(np.zeros((20, 64)))}, "do not exercise"),
    ]:
        with pytest.raises(SparseError, match=message):
            check("dense.tflite", **options)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("float", lambda x: x / 255),
        ("int8", lambda x: np.int8(np.rint((x - x.mean()) / x.std()).clip(0) - 128)),
    ],
)
def test_resnet8_refuses_pixels_that_are_scaled_wrongly(shared, name, change):
    model = (shared / f"models/third_party/mlperf_resnet8_{name}.tflite").read_bytes()
    x = np.load(shared / "data/cifar10_calib.npz")["x"][:100]
    assert prune(model, sparsity=0, eval=saved(x)).passed
    with pytest.raises(SparseError, match="hardly vary"):
        np.save("wrong.npy", change(x))
        prune(model, calibration="wrong.npy")
