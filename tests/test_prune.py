"""`prune`, from files to files."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from builders import Net, random_input, run_stock
from pruning_cases import RELU, blindly, mlp, residual_cnn, save_samples, trusting

import tflm_sparse
from tflm_sparse import SparseError, prune
from tflm_sparse.cli import main
from tflm_sparse.model import Op, read, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Precision
from tflm_sparse.pruning import real
from tflm_sparse.run import samples

pytestmark = pytest.mark.usefixtures("brief_fits")


@pytest.fixture
def dense(tmp_path):
    (path := tmp_path / "mlp.tflite").write_bytes(write(mlp()))
    return path


@pytest.fixture
def data(tmp_path):
    return save_samples(tmp_path / "data.npz", mlp())


def weights_of(data):
    return [site.layer.weights for site in layers.find(read(data))]


@pytest.mark.parametrize("precision", Precision)
def test_the_fit_beats_magnitude_and_runs_on_stock_tflm(tmp_path, precision):
    model = residual_cnn(precision)
    fit_on, test = (save_samples(tmp_path / f"{s}.npz", model, seed=s) for s in (0, 1))
    plain = trusting(write(model), sparsity=0.7, eval=test)
    fitted = trusting(write(model), sparsity=0.7, eval=test, calibration=fit_on)
    assert 0.7 <= plain.zeros < 0.71 and 0.7 <= fitted.zeros < 0.71
    assert fitted.evaluation.output_error < 0.5 * plain.evaluation.output_error
    assert fitted.held_out.samples == 20

    x = samples.load(test, model)[0]
    was, now = (real.values(run_stock(m, x)[0], model.outputs[0]) for m in (model, fitted.data))
    assert now == pytest.approx(was, abs=0.06)


def test_layers_without_bias_or_per_channel_scales_are_refitted(data):
    model = mlp(per_channel=False, bias=False)
    for operator in model.operators:
        del operator.inputs[2]
    plain, fitted = (trusting(write(model), eval=data, calibration=c) for c in (None, data))
    assert fitted.evaluation.output_error < 0.5 * plain.evaluation.output_error
    assert all(op.inputs[1].quantization.scale.size == 1 for op in read(fitted.data).operators)


def test_the_fit_passes_an_operator_that_it_has_no_gradient_for(data):
    net = Net((1, 64), Precision.FLOAT32).dense(128, **RELU).op(Op.SIN).dense(16, zeros=0.0)
    plain, fitted = (prune(write(net.model()), eval=data, calibration=c) for c in (None, data))
    assert fitted.evaluation.output_error < 0.5 * plain.evaluation.output_error


def test_sensitivity_sends_the_zeros_to_the_branch_that_does_not_matter(tmp_path):
    def quiet(layer):
        layer.weights[:] *= 0.01

    net = Net((1, 64), Precision.FLOAT32)
    loud = net.dense(64, **RELU).tip
    net.tip = net.input
    model = net.dense(64, edit=quiet, **RELU).add(loud).dense(2, zeros=0.0).model()
    data = save_samples(tmp_path / "data.npz", model)
    first, second, _ = prune(write(model), calibration=data).layers
    assert second.zeros > 0.8 > 0.2 > first.zeros


def test_magnitude_ranks_real_values_and_leaves_the_rest_alone():
    def one_loud_row(layer):
        layer.weights[0], layer.quantization.weight_scales[0] = 1, 1

    model = write(Net((1, 32)).dense(16, zeros=0.0, edit=one_loud_row).model())
    [before], [after] = weights_of(model), weights_of(blindly(model, sparsity=0.75).data)
    assert after[0].all() and (after == 0).mean() == 0.75
    assert np.array_equal(after[after != 0], before[after != 0])


@pytest.mark.parametrize("calibrated", [False, True])
@pytest.mark.parametrize(
    ("pattern", "formats"),
    [
        ("unstructured", ("csr", "bitmap")),
        ("2:4", "nm"),
        ("1x4", "block"),
        ("4x4", "block"),
        ("1x16", "block"),
    ],
)
def test_each_pattern_converts_to_its_format(dense, data, pattern, formats, calibrated):
    dense.write_bytes(write(Net((1, 64)).dense(512, zeros=0.0, per_channel=False).model()))
    sparsity = None if pattern == "2:4" else 0.75
    result = prune(
        dense,
        sparsity=sparsity,
        pattern=pattern,
        spread="uniform",
        calibration=data if calibrated else None,
        magnitude=not calibrated,
    )
    converted = tflm_sparse.convert(result.output, optimize="size")
    assert converted.layers[0].format.startswith(formats)
    assert converted.parity.mismatch is None


def test_pruned_channels_leave_the_converted_model(dense, data):
    result = prune(dense, pattern="channel", calibration=data)
    assert result.layers[-1].spared == "its channels are the outputs"
    converted = tflm_sparse.convert(result.output)
    assert converted.layers[1].shape[0] == round(128 * (1 - result.layers[1].zeros)) < 128


def test_fragile_layers_are_spared_and_named():
    model = residual_cnn()
    result = blindly(write(model), sparsity=0.6, spread="uniform")
    assert {layer.op_index: layer.spared for layer in result.layers if layer.spared} == {
        2: "depthwise",
        9: "small last layer",
    }
    assert np.ptp([layer.zeros for layer in result.layers if not layer.spared]) < 0.01
    assert np.array_equal(weights_of(result.data)[-1], weights_of(write(model))[-1])


def test_shared_weights_are_spared():
    net = Net((1, 64), Precision.FLOAT32).dense(64, **RELU).dense(64, **RELU).dense(256, **RELU)
    net.operators[1].inputs[1] = net.operators[0].inputs[1]
    assert [it.spared for it in blindly(write(net.model())).layers] == [
        "shares its weights"
    ] * 2 + [""]


def test_pinned_layers_keep_their_share(dense):
    alone = blindly(dense, layer_sparsity={1: 0.25})
    assert [layer.zeros for layer in alone.layers] == [0, 0.25, 0]
    rest = blindly(dense, sparsity=0.6, layer_sparsity={0: 0})
    assert (rest.layers[0].zeros, rest.layers[0].spared) == (0, "as asked")
    assert rest.zeros == pytest.approx(0.6, abs=1e-3)


def test_zeros_never_come_back(dense, data):
    once = blindly(dense, sparsity=0.6)
    assert prune(once.data, sparsity=0.5, calibration=data).data == once.data
    twice = prune(once.data, sparsity=0.8, calibration=data)
    for before, after in zip(weights_of(once.data), weights_of(twice.data), strict=True):
        assert not after[before == 0].any()


def test_the_seed_decides_the_result(dense, data):
    first, again, other = (prune(dense, calibration=data, seed=seed).data for seed in (1, 1, 2))
    assert first == again != other


def test_memory_does_not_grow_with_the_samples(dense, tmp_path):
    def peak(count):
        np.save(
            path := tmp_path / f"{count}.npy",
            random_input(replace(mlp().inputs[0], shape=(count, 64))),
        )
        tracemalloc.start()
        prune(dense, calibration=path, spread="uniform")
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(20_000) < peak(2_000) + 500_000


@pytest.mark.parametrize("calibrated", [False, True])
def test_max_flash_prunes_just_enough(dense, data, calibrated):
    options = {
        "calibration": data if calibrated else None,
        "magnitude": not calibrated,
        "optimize": "size",
    }
    result = prune(dense, max_flash="20kB", **options)
    converted = tflm_sparse.convert(result.output, optimize="size")
    assert tflm_sparse.check(converted.output, max_flash="20kB").passed
    assert 19_500 < result.flash == converted.flash.converted + converted.flash.kernel_code


def test_max_drop_prunes_as_far_as_it_may(dense, data):
    dense.write_bytes(write(Net((1, 64)).dense(16, zeros=0.0).model()))
    result = prune(dense, max_drop=10, eval=data)
    assert result.passed and result.zeros > 0.02 and result.evaluation.drop <= 10
    assert not prune(dense, max_drop=10, eval=data, sparsity=result.zeros + 0.01).passed


def test_max_drop_with_nothing_to_prune_says_so(dense, data):
    dense.write_bytes(write(Net((1, 64), Precision.FLOAT32).dense(8, zeros=0.0).model()))
    samples = data.with_name("real.npy")
    np.save(samples, np.random.default_rng(0).normal(size=(10, 64)).astype("f4"))
    result = prune(dense, pattern="channel", max_drop=1, eval=samples)
    assert result.passed and result.zeros == 0 and "Nothing was pruned" in result.warnings[0]


def test_labels_may_be_numbers_or_one_hot(dense, data, tmp_path):
    inputs = samples.load(data, mlp())
    y = np.array([run_stock(dense.read_bytes(), inputs[i])[0].argmax() for i in range(50)])
    y[:10] = (y[:10] + 1) % 8
    for labels in y, np.eye(8)[y]:
        path = save_samples(tmp_path / "labelled.npz", mlp(), 50, y=labels)
        accuracy = trusting(dense, sparsity=0, eval=path).evaluation
        assert (accuracy.agreement, accuracy.drop) == (100, 0)
        assert accuracy.dense == pytest.approx(80, abs=4)
    with pytest.raises(SparseError, match="class numbers from 0 to 7"):
        prune(dense, eval=save_samples(tmp_path / "labelled.npz", mlp(), 50, y=y + 8))


def test_a_missed_goal_exits_1_with_the_closest_figures(dense, capsys):
    assert main(["prune", str(dense), "--max-flash", "1kB", "--magnitude", "--json"]) == 1
    out, err = capsys.readouterr()
    result = json.loads(out)
    assert result["zeros"] > 0.95 and f"{result['flash']:,} B" in err
    assert not dense.with_suffix(".pruned.tflite").exists()


def test_the_command_says_whether_accuracy_was_measured(dense, data, capsys):
    assert main(["prune", str(dense), "--magnitude"]) == 0
    assert "Accuracy was not measured" in capsys.readouterr().out
    assert main(["prune", str(dense), "--calibration", str(data), "--layer", "2=0"]) == 0
    out, err = capsys.readouterr()
    assert "20 held-out calibration samples" in out and "not measured" not in out
    assert "Refitting layers" in err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sparsity": 70}, "For 70%, give 0.7"),
        ({"sparsity": float("nan")}, "out of range"),
        ({"sparsity": 0.7, "pattern": "2:4"}, "reaches a sparsity of 0.5"),
        ({"layer_sparsity": {7: 0.5}}, "Op 7 is not"),
        ({"spread": "even"}, "unknown spread"),
        ({"bits": 3}, "Give 4 or 8"),
        ({"calibration": "x.npy"}, "fits nothing"),
        ({"max_cycles": "1M", "target": "generic"}, "Nothing is known of the speed"),
        ({"seed": -1}, "--seed"),
        ({"distill": True}, "--calibration"),
        ({"max_drop": 1}, "--eval"),
        ({"max_flash": "lots"}, "not a size"),
    ],
)
def test_bad_requests_are_refused(dense, options, message):
    with pytest.raises(SparseError, match=message):
        blindly(dense, **options)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((20, 63)), "has shape"),
        (np.full((20, 64), 255.0), "Preprocess"),
        (np.full((20, 64), "a"), "as numbers"),
        (np.zeros((3, 64), np.int8), "holds 3 samples"),
    ],
)
def test_bad_samples_are_refused(dense, tmp_path, x, message):
    np.save(path := tmp_path / "x.npy", x)
    with pytest.raises(SparseError, match=message):
        prune(dense, calibration=path)


def test_a_flattened_image_is_refitted_without_its_covariance(tmp_path):
    net = Net((1, 40, 40, 2), Precision.FLOAT32).conv(12, **RELU)
    model = write(net.flatten().dense(8, zeros=0.0).model())
    data, test = (save_samples(tmp_path / f"{s}.npz", net.model(), 60, s) for s in (0, 1))
    tracemalloc.start()
    plain, fitted = (prune(model, sparsity=0.8, eval=test, calibration=it) for it in (None, data))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fitted.evaluation.output_error < 0.5 * plain.evaluation.output_error
    assert peak < 100e6  # The covariance of 19,200 inputs would take 3 GB.


def test_a_layer_too_wide_to_refit_is_refused(tmp_path):
    model = Net((1, 2)).dense(16_385, zeros=0.0).model()
    with pytest.raises(SparseError, match="Op 0 has over 16,384"):
        trusting(write(model), calibration=save_samples(tmp_path / "x.npz", model, 10))


def test_resnet8_keeps_its_accuracy(shared):
    model, data = shared / "models/third_party/mlperf_resnet8_int8.tflite", shared / "data"
    samples = {"calibration": data / "cifar10_calib.npz", "eval": data / "cifar10_test.npz"}
    accuracy = prune(model.read_bytes(), sparsity=0.7, **samples).evaluation
    assert accuracy.dense > 87 and accuracy.drop < 7
