"""Fits the prices of the operators' records, in tflm_sparse/targets/costs/operators/.

    python benchmarks/fit_ops.py [--target CORE ...] [--code] [--write]

Seeded operators are lowered, and bands of their records run under QEMU. Each named count of their
work gets the price, not negative, with the least squared relative error. The error is reported on a
fifth of the calls, held out. --code links many builds instead, and fits the flash of each switch.
"""

import argparse
import json
from collections import defaultdict

import numpy as np
from baselines import CORES
from fitting import FOLDS, errors, fit_prices
from operator_cases import seeded_steps

from tflm_sparse.run.emulator.records import record_sizes, run_trials
from tflm_sparse.run.trials import Trial
from tflm_sparse.targets.cores import TARGETS
from tflm_sparse.targets.costs.prices import total
from tflm_sparse.targets.costs.records import price_file

DRAWS = 150
CALLS_A_NAME = 30


def chosen_trials():
    """One band of each seeded record that has a kind of work that is still rare."""
    rng, seen, trials = np.random.default_rng(0), defaultdict(int), []
    for record, inputs in seeded_steps(DRAWS):
        rows = record.shape.rows
        count = min(rows, 400) if rng.random() < 0.7 else int(rng.integers(min(rows, 400))) + 1
        names = [name for name, amount in record.work(count).items() if amount]
        if min(seen[name] for name in names) < CALLS_A_NAME:
            for name in names:
                seen[name] += 1
            trials.append(Trial(record, inputs, [(int(rng.integers(rows - count + 1)), count)]))
    return trials


def fit(samples):
    names = sorted({name for counts, _ in samples for name, count in counts.items() if count})
    return fit_prices(names, samples)


def fit_cycles(target, trials):
    samples = [
        (trial.record.work(trial.calls[0].rows), run.calls[0].cycles)
        for trial, run in zip(trials, run_trials(target, trials), strict=True)
    ]
    prices = defaultdict(float, fit([sample for i, sample in enumerate(samples) if i % FOLDS]))
    pairs = [(total(counts, prices), cost) for counts, cost in samples[::FOLDS]]
    median, ninetieth, _ = errors(pairs)
    print(f"{target.name}: {len(pairs)} held out, median {median:.1%}, 90th {ninetieth:.1%}")
    return {"cycles": fit(samples)}


def fit_code(target, trials):
    """Fits the flash of each record's switches, linked alone and with others of their kind."""
    kinds = defaultdict(dict)
    for trial in trials:
        kinds[trial.record.NAME].setdefault(trial.record.variant, set()).add(trial.record.features)
    builds = set()
    for variants in kinds.values():
        least = [
            min(sets, key=lambda each: (len(each), sorted(each))) for sets in variants.values()
        ]
        builds |= {*least, *next(iter(variants.values())), frozenset().union(*least)}
        builds |= {a | b for a, b in zip(least[::2], least[1::2], strict=False)}
    builds = sorted(builds, key=sorted)
    sizes = [record_sizes(target, features) for features in builds]
    counts = [dict.fromkeys(features, 1) for features in builds]
    code = fit([(each, bare) for each, (bare, _) in zip(counts, sizes, strict=True)])
    checks = fit([(each, full - bare) for each, (bare, full) in zip(counts, sizes, strict=True)])
    pairs = [
        (total(each, code) + total(each, checks), full)
        for each, (_, full) in zip(counts, sizes, strict=True)
    ]
    median, ninetieth, _ = errors(pairs)
    print(f"{target.name}: {len(pairs)} builds, median {median:.1%}, 90th {ninetieth:.1%}")
    return {
        section: {name: round(size) for name, size in prices.items()}
        for section, prices in (("code", code), ("checks", checks))
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--target", action="append", choices=CORES)
    parser.add_argument("--code", action="store_true")
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    trials = chosen_trials()
    for target in (TARGETS[core] for core in arguments.target or CORES):
        fitted = (fit_code if arguments.code else fit_cycles)(target, trials)
        if arguments.write:
            path = price_file(target)
            table = json.loads(path.read_bytes()) if path.exists() else {}
            path.write_text(json.dumps(table | fitted, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
