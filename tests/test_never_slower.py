"""The default conversion's promise of speed, against cycles that were run and not estimated."""

import os
from functools import partial

import numpy as np
import pytest
from builders import Net
from fitting import choose
from program_cases import programs

import tflm_sparse
from tflm_sparse.compiler.program.pricing import Priced
from tflm_sparse.model import Activation, read, write
from tflm_sparse.run.emulator.programs import Case, run_programs
from tflm_sparse.run.parity.inputs import for_tensors
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import TARGETS

CORES = ["cortex-m4", "cortex-m55"]
SEEDS = {*range(int(os.environ.get("AWKWARD_LAYERS", 30))), 57, 79, 94, 164}
"""Set that higher for a long run. The last four tempt the scheduler with bands of one window."""


def widen(rng, layer):
    """Gives some rows, or all, a bias or a scale that the quickest loops cannot take."""
    rows = rng.random(layer.rows) < choose(rng, 0.1, 1)
    scales = layer.quantization.weight_scales
    if choose(rng, 0, 0, 1):
        scales[rows[: len(scales)]] *= 2.0 ** choose(rng, 8, 10)
    else:
        layer.bias[rows] += choose(rng, 1, -1) << 25
        scales[rows[: len(scales)]] *= 2.0**-12


def awkward(seed):
    """A model of one layer, with few or odd channels, any window, and perhaps wide rows."""
    rng = np.random.default_rng(seed)
    pick = partial(choose, rng)
    sides = 3, 4, 7, 12, 21
    image = pick((pick(*sides), pick(*sides)), (pick(*sides), pick(*sides)), (1, 90), (49, 1))
    kernel = np.minimum(pick(1, 2, 3, 3, 3, 5, 7, (1, 9), (10, 4), image), image).tolist()
    window = {"kernel": kernel, "stride": pick(1, 1, 2, 3), "same_padding": pick(True, False)}
    if kernel == [3, 3] and window["same_padding"] and window["stride"] == 1:
        window["dilation"] = pick(1, 2)
    options = {
        "activation": pick(Activation.NONE, Activation.RELU, Activation.RELU6),
        "edit": pick(None, None, partial(widen, rng)),
    }
    channels, rows = pick(1, 2, 3, 5, 8, 17, 32, 67), pick(1, 2, 3, 7, 16, 33)
    zeros, kind = pick(0, 0, 0.3, 0.6, 0.9), pick("depthwise", "depthwise", "conv", "conv", "dense")
    if kind == "dense":
        net = Net((pick(1, 1, 2, 5), channels * pick(1, 9, 30)), seed=rng)
        return net.dense(rows * pick(1, 4), zeros=zeros, per_channel=False, **options).model()
    net = Net((1, *image, channels), seed=rng)
    if kind == "conv":
        return net.conv(rows, zeros=zeros, **window, **options).model()
    return net.depthwise(multiplier=pick(1, 1, 1, 2, 3), **window, **options).model()


def as_exported(model):
    """A long name pays for a program's tables, as in real files, so size keeps no layer builtin."""
    model.operators[0].inputs[1].name = "weights" * 200
    return write(model)


def speed_ups(files, core):
    """By name, for each file that becomes one program: the stock price over the cycles run."""
    target, cases = TARGETS[core], {}
    for name, file in files.items():
        for each in programs(tflm_sparse.convert(file, target=core, verify=False).data):
            inputs = [tensor for tensor in each.operator.inputs if tensor.data is None]
            values = dict(zip(inputs, for_tensors(inputs, 1)[0], strict=True))
            cases[name] = Case(each, values, is_timed=True)
    switches = {"PROGRAMS"}.union(*(Priced(c.opened, target).features() for c in cases.values()))
    runs = run_programs(target, [*cases.values()], switches)
    return {
        name: costs.total_builtin_cycles(read(files[name]).operators, target)
        / (sum(step.cycles for step in run.steps) + costs.dispatch_cycles(target))
        for name, run in zip(cases, runs, strict=True)
    }


@pytest.mark.parametrize("core", CORES)
def test_awkward_layers_run_no_slower_than_stock(core):
    """A layer may stay builtin."""
    found = speed_ups({seed: as_exported(awkward(seed)) for seed in SEEDS}, core)
    assert {seed: gain for seed, gain in found.items() if gain < 1} == {}
    assert len(found) > 0.4 * len(SEEDS)


@pytest.mark.parametrize("core", CORES)
def test_a_wide_depthwise_layer_and_a_tile_with_no_room_run_no_slower_than_stock(core, shared):
    names = "depthwise_large_bias", "conv3x3_60"
    files = {name: (shared / f"models/reports/{name}.tflite").read_bytes() for name in names}
    found = speed_ups(files, core)
    assert all(found[name] > 1 for name in names), found
