"""Four bits, and pruning to limits on flash, cycles and arena."""

import json

import numpy as np
import pytest
from builders import Net, random_layer, run_stock
from pruning_cases import RELU, blindly, mlp, residual_cnn, save_samples, trusting

import tflm_sparse
from tflm_sparse import SparseError
from tflm_sparse.cli import main
from tflm_sparse.model import read, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Precision
from tflm_sparse.pruning import real, route
from tflm_sparse.run import samples
from tflm_sparse.targets.cores import DEFAULT_TARGET
from tflm_sparse.workflows.prune_costs import Costs

pytestmark = pytest.mark.usefixtures("brief_fits")


@pytest.fixture
def given(tmp_path):
    """Returns a function that prunes a model on samples of its own, and may lose any accuracy."""

    def run(model, **options):
        data = save_samples(tmp_path / "data.npz", model)
        return trusting(write(model), calibration=data, eval=data, max_drop=1000, **options)

    return run


def used(result, **options):
    converted = tflm_sparse.convert(result.data, **options)
    assert converted.parity.mismatch is None
    return tflm_sparse.check(converted.data).models[0]


def least_arena(model):
    """The tests' images have one line, so that no fused plan can stand in for pruning."""
    return Costs(DEFAULT_TARGET, "balanced", max_arena=1).of_model(model)["arena"]


def slow_start():
    """The first layers take most of the time and the arena, and the last has most weights."""
    net = Net((1, 16, 16, 4)).conv(32, kernel=3, **RELU).conv(32, kernel=3, stride=2, **RELU)
    return net.pool(4).flatten().dense(512, **RELU).dense(8, zeros=0.0).model()


@pytest.mark.parametrize("sparsity", [0, 0.5])
@pytest.mark.parametrize("per_channel", [True, False])
@pytest.mark.parametrize("precision", [Precision.INT8, Precision.INT16X8])
def test_four_bits_are_fitted_better_than_rounded(tmp_path, precision, per_channel, sparsity):
    model = mlp(precision, per_channel=per_channel)
    data, test = (save_samples(tmp_path / f"{seed}.npz", model, seed=seed) for seed in (0, 1))
    rounded, fitted = (
        trusting(write(model), bits=4, sparsity=sparsity, eval=test, calibration=it)
        for it in (None, data)
    )
    share = 0.85 if precision is Precision.INT8 else 0.6  # Int8 activations add noise to both.
    assert fitted.evaluation.output_error < share * rounded.evaluation.output_error
    for result in rounded, fitted:
        peaks = [abs(site.layer.weights).max() for site in layers.find(read(result.data))]
        assert peaks[:2] == [7, 7] and result.zeros >= sparsity and result.bits == 4


def test_a_four_bit_model_runs_on_stock_tflm(given, tmp_path):
    result = given(model := residual_cnn(), bits=4, sparsity=0.3)
    assert [layer.bits for layer in result.layers] == [8, 4, 8, 8, 4, 4, 8]
    x = samples.load(tmp_path / "data.npz", model)[0]
    was, now = (real.values(run_stock(m, x)[0], model.outputs[0]) for m in (model, result.data))
    assert now == pytest.approx(was, abs=0.03)


def test_a_sensitive_layer_keeps_eight_bits(given):
    def quiet(layer):
        layer.quantization.weight_scales[:] *= 0.01

    net = Net((1, 64))
    loud = net.dense(32, **RELU).tip
    net.tip = net.input
    model = net.dense(1024, **RELU).dense(32, edit=quiet, **RELU).add(loud).model()
    assert [layer.bits for layer in given(model, bits=4, sparsity=0).layers] == [8, 4, 4]


def test_four_bits_stay_and_a_pin_of_0_keeps_eight(given):
    once = blindly(write(mlp()), bits=4, sparsity=0, layer_sparsity={0: 0})
    assert [it.bits for it in given(read(once.data), sparsity=0.6).layers][:2] == [8, 4]


def test_a_layer_whose_multiplier_would_grow_too_large_keeps_eight_bits(given):
    def loud(layer):
        q = layer.quantization
        q.weight_scales[0] = 250 * q.output_scale / q.input_scale

    result = given(Net((1, 64)).dense(64, edit=loud, **RELU).dense(64, **RELU).model(), bits=4)
    q = layers.find(read(result.data))[0].layer.quantization
    assert [layer.bits for layer in result.layers] == [8, 4]
    assert q.weight_scales.max() * q.input_scale / q.output_scale < 251


def test_four_bits_need_integers():
    with pytest.raises(SparseError, match="needs int8 weights"):
        blindly(write(mlp(Precision.FLOAT32)), bits=4)


@pytest.mark.parametrize(("nibble_bytes", "bits"), [(0.5, 4), (2, 8)])
def test_a_search_for_flash_takes_the_better_width(given, monkeypatch, nibble_bytes, bits):
    def of_layer(_, layer):
        size = nibble_bytes if real.bits(layer) == 4 else 1
        return {"flash": int(np.count_nonzero(layer.weights) * size), "arena": 0, "cycles": 0}

    def of_model(_, model):
        flash = sum(of_layer(_, site.layer)["flash"] for site in layers.find(model))
        return {"flash": flash, "arena": 0, "cycles": 0}

    monkeypatch.setattr(Costs, "of_layer", of_layer)
    monkeypatch.setattr(Costs, "of_model", of_model)
    model = mlp(Precision.INT16X8)
    assert given(model, max_flash=4000).bits == bits
    assert given(model, max_flash=4000, bits=8).bits == 8


def test_max_cycles_prunes_where_the_time_is(given):
    plain = given(model := slow_start(), sparsity=0.75)
    aimed = given(model, max_cycles=(limit := used(plain).cycles.used))
    assert aimed.passed and 0.95 * limit < aimed.cycles == used(aimed).cycles.used <= limit
    assert aimed.layers[2].zeros < plain.layers[2].zeros
    assert aimed.evaluation.output_error < plain.evaluation.output_error


def test_levels_that_pay_only_together_share_a_price():
    prices = route._hull(np.array([1.0, 2, 6, 16, 20]), np.array([0.0, -1, 3, 5, 5]))
    assert prices.tolist() == [2, 2, 2, 5, np.inf]


@pytest.mark.parametrize("pattern", ["unstructured", "2:4"])
def test_max_arena_removes_only_the_channels_at_the_peak(given, pattern):
    net = Net((1, 1, 256, 4)).conv(32, kernel=3, **RELU).conv(8, kernel=3, stride=4, **RELU)
    model = net.flatten().dense(32, **RELU).dense(8, zeros=0.0).model()
    limit = int(0.8 * least_arena(model))
    sparsity = None if pattern == "unstructured" else 0.45
    result = given(model, max_arena=limit, sparsity=sparsity, pattern=pattern)
    assert result.passed and 0.9 * limit < result.arena
    assert result.arena == used(result, max_arena=limit).arena.used
    assert result.arena <= limit
    first, _, *rest = result.layers
    assert first.shape[0] < 32 and all(layer.shape[0] == layer.shape_before[0] for layer in rest)
    assert result.zeros == pytest.approx(sparsity or 0, abs=0.06)


def test_the_channels_that_go_are_those_that_others_can_stand_in_for(given):
    def twins(layer):
        layer.weights[16:], layer.bias[16:] = layer.weights[:16], layer.bias[:16]

    errors = []
    for edit in twins, None:
        net = Net((1, 1, 256, 4), Precision.FLOAT32).conv(32, kernel=3, edit=edit, **RELU)
        model = net.conv(2, zeros=0.0).model()
        limit = int(0.7 * least_arena(model))
        result = given(model, max_arena=limit)
        assert result.passed and 16 <= result.layers[0].shape[0] < 24
        errors.append(result.evaluation.output_error)
    assert errors[0] < 0.7 * errors[1]


def test_max_arena_allows_for_the_scratch_that_zeros_bring(monkeypatch):
    def of_model(_, model):
        first, second, *_ = (site.layer for site in layers.find(model))
        return {"flash": 0, "arena": 100 * first.rows + 250 * (second.zeros > 0.3), "cycles": 0}

    monkeypatch.setattr(Costs, "of_model", of_model)
    result = blindly(write(slow_start()), max_arena=2800, sparsity=0.5, spread="uniform")
    assert result.passed and result.layers[0].shape[0] == 25


def test_an_arena_that_the_input_sets_is_out_of_reach():
    result = blindly(write(Net((1, 4096)).dense(8, **RELU).dense(4).model()), max_arena=2000)
    assert not result.passed and result.arena > 4096 and "B of arena" in result.missed[0]


def test_goals_combine_and_each_is_shown_beside_its_result(tmp_path, capsys):
    (path := tmp_path / "m.tflite").write_bytes(write(slow_start()))
    dense = used(blindly(path, sparsity=0))
    shares = {"flash": 0.7, "arena": 0.85, "cycles": 0.5}
    limits = {name: int(share * getattr(dense, name).used) for name, share in shares.items()}
    options = [f"--max-{name}={limit}" for name, limit in limits.items()]
    assert main(["prune", str(path), "--magnitude", "--bits", "8", "--json", *options]) == 0
    out, err = capsys.readouterr()
    assert {goal["name"]: goal["limit"] for goal in json.loads(out)["goals"]} == limits
    assert all(f"meets the goal of {limit:,}" in err for limit in limits.values())
    converted = tflm_sparse.convert(
        path.with_suffix(".pruned.tflite"), max_arena=limits["arena"]
    ).output
    assert main(["check", str(converted), *options]) == 0


def test_given_steps_make_four_bit_weights():
    layer = random_layer(zeros=0)
    steps = real.peaks(layer, weights := real.weights(layer)) / 10
    new = real.requantized(layer, weights, real.bias(layer), steps)
    assert (new.weights == np.rint(weights / steps[:, None]).clip(-7, 7)).all()
