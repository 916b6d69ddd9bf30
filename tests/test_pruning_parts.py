"""The pieces of pruning, each against an independent computation."""

from dataclasses import replace

import numpy as np
import pytest
from builders import Net, random_input, random_layer
from pruning_cases import STEPS, sandwich, save_samples

from tflm_sparse.base.errors import SparseError
from tflm_sparse.ops import layers
from tflm_sparse.pruning import patterns, real
from tflm_sparse.pruning.gradients import Backward
from tflm_sparse.pruning.moments import Moments, Observations
from tflm_sparse.pruning.probe import Probe
from tflm_sparse.pruning.recipe import Cut
from tflm_sparse.pruning.solver import Problem
from tflm_sparse.pruning.spectrum import spectrum
from tflm_sparse.pruning.views import Views
from tflm_sparse.run import samples


@pytest.mark.parametrize("name", ["unstructured", "1x4", "4x4", "1x16", "5x1", "channel"])
@pytest.mark.parametrize("sparsity", [0, 0.3, 0.75])
def test_blocks_go_whole_and_weakest_first(rng, name, sparsity):
    pattern, scores = patterns.parse(name), rng.random((18, 35))
    kept = pattern.keep(scores, sparsity)
    height, width = pattern.rows, pattern.columns or 35
    blocks = [
        np.s_[y : y + height, x : x + width]
        for y in range(0, 18, height)
        for x in range(0, 35, width)
    ]
    assert all(kept[block].all() or not kept[block].any() for block in blocks)
    assert 0 <= (~kept).sum() - sparsity * kept.size + 1e-6 < height * width
    gone = [scores[block].mean() for block in blocks if not kept[block].any()]
    assert max(gone, default=0) <= min(scores[b].mean() for b in blocks if kept[b].all())


def test_n_of_m_keeps_the_best_of_each_run_and_of_a_ragged_end():
    scores, pattern = np.array([[1.0, 4, 2, 3, 0, 9, 8]]), patterns.parse("2:4")
    assert pattern.keep(scores, 0.5).tolist() == [[0, 1, 0, 1, 0, 1, 1]]
    assert pattern.capacity(scores.shape) == pytest.approx(3 / 7)


@pytest.mark.parametrize("name", ["", "4:2", "2:2", "0x4", "4x", "rows"])
def test_unknown_patterns_are_refused(name):
    with pytest.raises(SparseError, match="unknown pattern"):
        patterns.parse(name)


@pytest.mark.parametrize("name", STEPS)
def test_gradients_match_finite_differences_in_litert(name):
    model = sandwich(STEPS[name])
    first, output = layers.find(model)[0], model.outputs[0]
    x = random_input(model.inputs[0], seed=1)
    backward = Backward(model, np.random.default_rng(0))
    gradients = dict(backward(Probe(model, backward.tensors)(x)))
    mix = gradients[model.operators[-1]]

    def mixed_logits(change):
        layer = replace(first.layer, bias=np.float32(first.layer.bias + change))
        changed = real.with_layers(model, {first.operator: layer})
        return (Probe(changed, [output])(x)[output] * mix).sum()

    expected = [(mixed_logits(step) - mixed_logits(-step)) / 4e-4 for step in np.eye(4) * 2e-4]
    assert gradients[first.operator].sum((0, 1, 2)) == pytest.approx(expected, rel=0.02, abs=0.005)


def test_moments_stay_accurate_far_from_zero(rng):
    both, moments = np.float32(rng.normal(1000, 1, (5000, 1, 5))), Moments()
    for batch in np.split(both, 10):
        moments.add(batch[..., :3], batch[..., 3:])
    mean, covariance = moments.result()
    assert mean == pytest.approx(both.mean(0, np.float64), abs=1e-4)
    assert covariance[0] == pytest.approx(np.cov(both[:, 0].T, bias=True)[:, :3], abs=1e-4)


@pytest.mark.parametrize("rank", [1024, 16])
def test_kept_observations_give_what_their_moments_do(rng, monkeypatch, rank):
    monkeypatch.setattr("tflm_sparse.pruning.spectrum._MOST_RANK", rank)
    layer = random_layer(precision=layers.Precision.FLOAT32, channels=96, rows=4, zeros=0)
    x = np.float32(rng.normal(size=(40, 1, 8)) @ rng.normal(size=(8, 96)) + rng.random((40, 1, 96)))
    y, records = np.float32(x @ (2 * layer.weights.T) + 3), (Moments(), Observations())
    for record in records:
        record.add(x, y)
    full, thin = (spectrum(layer, record, 400) for record in records)
    for read in (lambda it: it.best), (lambda it: it.times(full.best)), (lambda it: it.folded(12)):
        assert np.linalg.norm(read(thin) - read(full)) < 0.1 * np.linalg.norm(read(full))


def test_the_solver_moves_weight_onto_a_twin_input(rng):
    layer = random_layer(precision=layers.Precision.FLOAT32, channels=16, zeros=0)
    x, moments = np.float32(rng.normal(1, 1, (4000, 8)).repeat(2, axis=1)), Moments()
    moments.add(x[:, None])
    fitted = Problem(layer, moments, np.eye(16)[None], 4000).solve(patterns.parse("1:2"), Cut(0.5))
    assert fitted.zeros == 0.5
    assert x @ fitted.weights.T + fitted.bias == pytest.approx(
        x @ layer.weights.T + layer.bias, abs=0.03
    )


@pytest.mark.parametrize("per_channel", [True, False])
def test_requantising_keeps_real_values_and_a_huge_bias(per_channel):
    layer = random_layer(per_channel=per_channel)
    weights, bias = 3 * real.weights(layer), real.bias(layer)
    weights[0], weights[1], bias[1] = 0, 1e-12, 5
    new = real.requantized(layer, weights, bias)
    assert new.quantization.weight_scales.size == layer.quantization.weight_scales.size
    assert real.weights(new) == pytest.approx(weights, abs=float(abs(weights).max()) / 250)
    assert real.bias(new) == pytest.approx(bias, abs=1e-3)
    assert abs(new.bias).max() < 2**30


@pytest.mark.parametrize("shape", [(1, 16, 24, 3), (1, 16, 16, 1)])
@pytest.mark.parametrize("precision", [layers.Precision.INT8, layers.Precision.FLOAT32])
def test_views_of_few_pictures_are_distinct_and_fit_the_input(tmp_path, shape, precision):
    model = Net(shape, precision).conv(4).model()
    given = samples.load(save_samples(tmp_path / "x.npz", model, 4), model)
    views, tensor = Views(given, np.arange(3), 0), model.inputs[0]
    pictures = [views[number][0] for number in views.first(40)]
    assert all(it.shape == shape and it.dtype == tensor.dtype for it in pictures)
    assert len({it.tobytes() for it in pictures}) > 35 and (views[39][0] == pictures[39]).all()
    pictures[39].fill(0)
    assert (views[39][0] == Views(given, np.arange(3), 0)[39][0]).all()
