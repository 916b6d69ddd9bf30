"""Measures tflm_sparse/targets/costs/runner.json: what the program runner adds to its steps.

    python benchmarks/fit_runner.py [--target CORE ...] [--write]

Seeded chains of layers run under QEMU, whole and in bands. The cycles outside the layers' own
functions are fitted to the numbers of calls. Code sizes are linked.
"""

import argparse
import re
import tempfile
from collections import Counter
from itertools import groupby
from pathlib import Path

import numpy as np
from baselines import CORES
from fitting import errors, fit_prices, store
from seeded_layers import random_layer

import tflm_sparse
from tflm_sparse.base.sources import CUSTOM_OPS, KERNELS
from tflm_sparse.compiler import load
from tflm_sparse.model import Model, Subgraph, read, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Kind
from tflm_sparse.packed.calls import calls
from tflm_sparse.run.emulator import toolchain
from tflm_sparse.run.emulator.programs import Case, run_programs
from tflm_sparse.targets.cores import TARGETS
from tflm_sparse.targets.costs.runner import PRICES

NAMES = "whole", "band", "turn"
RUNNER = re.compile(r"tfs_program_run|tfs_next|tfs_begin|tfs_\w*describe|band|locate")


def chain(seed):
    """Pointwise, depthwise and pointwise layers that are wider inside than at their ends."""
    rng = np.random.default_rng(seed)
    size, inner = (
        (int(rng.integers(12, 30)), 8 * int(rng.integers(1, 3))),
        8 * int(rng.integers(2, 7)),
    )
    shapes = [
        {"kind": Kind.CONV_2D, "channels": 4, "rows": inner},
        {"kind": Kind.DEPTHWISE_CONV_2D, "channels": inner, "kernel": 3},
        {"kind": Kind.CONV_2D, "channels": inner, "rows": 4},
    ]
    found = [random_layer(rng, size=size, **shape) for shape in shapes]
    tensors = [layers.activations(found[0])[0], *(layers.activations(layer)[1] for layer in found)]
    operators = [
        layers.to_operator(*each) for each in zip(found, tensors, tensors[1:], strict=False)
    ]
    return write(Model([Subgraph(tensors[:1], tensors[-1:], operators)]))


def work(opened):
    made = list(calls(opened.program, [record.shape for record in opened.records]))
    bands = sum(call.is_band for call in made)
    turns = len(list(groupby(call.step for call in made if call.is_band)))
    return {"whole": len(made) - bands, "band": bands, "turn": turns}


def sample(opened, run):
    """A run's counts and the runner's cycles, which include opening a layer to describe it."""
    counts, profile = work(opened), sum((Counter(step.profile) for step in run.steps), Counter())
    opening = profile["tfs_layer_open"] * counts["turn"] / sum(counts.values())
    return counts, opening + sum(n for name, n in profile.items() if RUNNER.fullmatch(name))


def fit_cycles(target):
    goals = [{"max_arena": "1MB"}, {"optimize": "ram"}, {}]
    models = [tflm_sparse.convert(chain(n), target=target.name, **goals[n % 3]) for n in range(18)]
    cases = [Case(each, {}, True) for m in models for each in load.packed_operators(read(m.data))]
    samples = list(map(sample, (case.opened for case in cases), run_programs(target, cases)))
    prices = fit_prices(NAMES, samples)
    pairs = [
        (sum(prices[name] * n for name, n in counts.items()), cost) for counts, cost in samples
    ]
    print(target.name, prices, "median, 90th, worst error:", errors(pairs).round(2))
    return prices


def linked(target, switches, checks):
    """The flash of the runner by itself, with its calls of the records left unresolved."""
    flags = ["-DTFS_ONLY_LISTED", *(f"-DTFS_WITH_{name}=1" for name in switches)]
    sources = [*(KERNELS / "program").glob("*.c"), CUSTOM_OPS / "operator" / "tfs_operator.c"]
    objects = [toolchain.compile_source(target, source, flags) for source in sources]
    roots = ["-etfs_invoke", "-utfs_prepare"] if checks else ["-etfs_program_run"]
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "runner.elf")
        toolchain.link(target, objects, out, *roots, "-Wl,--unresolved-symbols=ignore-all")
        return toolchain.flash_bytes(out)


def measure_code(target):
    prices, usual = {}, ["LAYER", "TABLE", "PAIR", "REDUCE", "SOFTMAX"]
    for name, needs in {
        "PROGRAMS": None,
        "BANDS": [],
        "ROLLS": ["BANDS"],
        "LONE_LAYERS": [],
    }.items():
        before = [*usual, "PROGRAMS", *(needs or [])]
        run, both = (
            linked(target, {*before, name}, checks)
            - (needs is not None and linked(target, before, checks))
            for checks in (False, True)
        )
        prices |= {name: run, f"{name} checks": both - run}
    print(target.name, prices)
    return prices


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--target", action="append", choices=CORES)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    for core in arguments.target or CORES:
        for section, measure in ("cycles", fit_cycles), ("code", measure_code):
            prices = measure(TARGETS[core])
            if arguments.write:
                store(PRICES, section, core, prices)


if __name__ == "__main__":
    main()
