"""Whole random graphs through `convert`. GRAPHS=2000 makes the long run."""

import os

import numpy as np
import pytest
from builders import assert_same_outputs, run_steps
from graphs import random_graph, random_steps

import tflm_sparse
from tflm_sparse.model import read, write
from tflm_sparse.run import host

SEEDS = range(int(os.environ.get("GRAPHS", 30)))
TARGETS = "cortex-m4", "cortex-m55", "cortex-m0plus", "generic"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("goal", ["balanced", "ram"])
def test_a_converted_graph_equals_stock_tflm_on_unseen_inputs(seed, goal):
    data = write(random_graph(seed))
    options = {"target": TARGETS[seed % 4], "optimize": goal}
    result = tflm_sparse.convert(data, format="csr" if seed % 7 == 0 else "auto", **options)
    assert result.parity.inputs and "left out" not in " ".join(result.warnings)
    steps = random_steps(read(data), seed)
    assert_same_outputs(run_steps(data, steps), host.run(result.data, steps))


@pytest.mark.parametrize("seed", SEEDS[::5])
def test_the_other_goals_verify_and_densify(seed):
    data = write(random_graph(seed + 1))
    result = tflm_sparse.convert(data, optimize="size" if seed % 2 else "speed")
    assert "left out" not in " ".join(result.warnings)
    steps, dense = random_steps(read(data), seed), tflm_sparse.densify(result.data).data
    assert_same_outputs(run_steps(data, steps), run_steps(dense, steps))


def test_a_seed_always_gives_the_same_graph():
    assert write(random_graph(3)) == write(random_graph(3)) != write(random_graph(4))


def test_most_outputs_follow_the_inputs():
    varying = []
    for seed in range(40):
        model = random_graph(seed)
        first = np.stack([outputs[0] for outputs in run_steps(model, random_steps(model, seed))])
        varying.append((first != first[0]).any(axis=0).mean())
    assert np.quantile(varying, 0.1) > 0.3 and np.median(varying) > 0.9
