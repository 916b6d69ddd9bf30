"""The proof that a shrunk model equals the dense one: what it accepts, and what it catches."""

import cProfile
import pstats
from dataclasses import replace
from itertools import chain

import numpy as np
import pytest
from builders import Net, run_steps
from graphs import random_graph, random_steps
from rewrites import assert_within_bounds, exactly_shrunk

import tflm_sparse
from tflm_sparse.compiler import load, passes
from tflm_sparse.compiler.passes import dead_channels, ranges
from tflm_sparse.model import Op, Scales, Tensor, read, write
from tflm_sparse.ops import layers
from tflm_sparse.run import host


@pytest.mark.parametrize("seed", range(100, 140))
def test_random_graphs_shrink_exactly_and_stay_within_their_bounds(seed):
    model = load.open_model(write(random_graph(seed)))
    assert not passes.Proof(model).difference(load.densified(exactly_shrunk(model)))
    assert_within_bounds(model)


def damage(model, rng):
    """Changes one constant, zero point, order of inputs or activation a little."""
    operator = rng.choice([op for op in model.subgraphs[0].operators if op.outputs and op.inputs])
    constants = [t for t in operator.inputs if t and t.data and (t.quantization or not t.type)]
    output, way = operator.outputs[0], rng.integers(4)
    if way == 0 and len({(t.shape, t.type) for t in operator.tensors[: len(operator.inputs)]}) == 1:
        operator.inputs.reverse()
    elif (
        way == 1
        and hasattr(operator.options, "fusedActivationFunction")
        and operator.code != Op.CONCATENATION
    ):
        operator.options.fusedActivationFunction ^= 1
    elif constants:
        tensor = rng.choice(constants)
        values = tensor.array.copy()
        values.flat[rng.integers(values.size)] *= -1
        tensor.data = values.tobytes()
    elif output.quantization and operator.code in (Op.ADD, Op.MUL, Op.RELU, Op.QUANTIZE):
        output.quantization = Scales.of(output.affine[0], output.affine[1] // 2)


def test_whatever_changes_an_output_fails_the_proof():
    caught = 0
    for seed in range(30):
        data, rng = write(random_graph(seed)), np.random.default_rng(seed)
        dense = load.open_model(data)
        proof, steps = passes.Proof(dense), random_steps(dense, seed, 3)
        shrunk, expected = passes.shrink(dense).model, run_steps(data, steps)
        for _ in range(4):
            damage(damaged := shrunk.copy(), rng)
            try:
                found = host.run(damaged, steps)
            except host.RunFailed:
                continue
            pairs = zip(chain(*expected), chain(*found), strict=True)
            if not all(np.array_equal(a, b) for a, b in pairs):
                assert proof.difference(damaged)
                caught += 1
    assert caught > 30


def rarely_alive():
    """A channel that leaves its floor only when all 64 inputs are near their ends."""

    def sink(layer):
        reach = layers.arithmetic.accumulator_bounds(layer)[1][0] - layer.bias[0]
        layer.bias[0] = -0.95 * reach

    net = Net((1, 64)).dense(8, zeros=0, edit=sink, activation=1)
    return net.reshape(1, 8).dense(4, zeros=0).model()


def test_a_wrong_removal_that_no_input_would_show_is_dropped(monkeypatch):
    def careless(*arguments):
        found = ranges.channel_ranges(*arguments)
        for values in found.values():
            values[:, 0] = 0
        return found

    monkeypatch.setattr(dead_channels, "channel_ranges", careless)
    result = tflm_sparse.convert(write(rarely_alive()), format="csr")
    assert result.layers[0].shape == (8, 64) and result.parity.inputs
    assert result.warnings == (
        "Removing dead channels could not be proved exact at op 2, and was left out.",
    )
    assert Op.RESHAPE not in {operator.code for operator in read(result.data).operators}


def without(model, channel):
    """The two layers without one channel between them, which is taken to be zero."""
    first, second = (site.layer for site in layers.find(model))
    kept = np.arange(first.rows) != channel
    scales = replace(first.quantization, weight_scales=first.quantization.weight_scales[kept])
    edited = model.copy()
    edited.subgraphs[0].operators = start, end = edited.operators[0], edited.operators[-1]
    end.inputs[0], start.outputs[0].shape = start.outputs[0], (1, first.rows - 1)
    layers.store(
        replace(first, weights=first.weights[kept], bias=first.bias[kept], quantization=scales),
        start,
    )
    layers.store(replace(second, weights=second.weights[:, kept]), end)
    return write(edited)


def test_verify_judges_any_choice_of_channels_by_itself():
    def silence(layer):
        layer.weights[:3], layer.bias[:3] = 0, 0

    model = Net((1, 64)).dense(8, zeros=0, edit=silence).dense(4, zeros=0).model()
    assert tflm_sparse.verify(write(model), without(model, 1)).passed
    model = rarely_alive()
    assert tflm_sparse.verify(write(model), without(model, 0)).parity.mismatch.op_index == 2


@pytest.mark.parametrize("seed", [1, 2, 5, 6])
def test_a_machine_without_the_wheel_writes_the_same_bytes(seed, monkeypatch):
    data = write(random_graph(seed))
    with_wheel = tflm_sparse.convert(data, format="csr").data
    monkeypatch.setattr(host, "available", lambda: False)
    assert tflm_sparse.convert(data, format="csr").data == with_wheel


def test_the_work_of_shrinking_is_linear_in_the_operators():
    def calls(blocks):
        net = Net((1, 2, 3, 4)).conv(4, zeros=0)
        for _ in range(blocks):
            skip = net.tip
            net.conv(6, edit=lambda layer: layer.weights[:2].fill(0), zeros=0).conv(4, zeros=0)
            for order in ((0, 3, 1, 2), (0, 2, 3, 1)):
                shape = [net.tip.shape[axis] for axis in order]
                net.op(Op.TRANSPOSE, Tensor.constant(np.int32(order)), shape=shape).op(Op.RELU)
            net.add(skip)
        model, profile = net.conv(4, zeros=0).model(), cProfile.Profile()
        assert profile.runcall(lambda: passes.shrink(load.densified(model))).dead_channel_bytes
        return pstats.Stats(profile).total_calls

    assert calls(40) < 4.2 * calls(10)
