"""Fits the prices of our layers' kernels, in tflm_sparse/targets/costs/layers/prices/.

    python benchmarks/fit_packed.py [PART ...] [--target CORE ...] [--write]

A part's seeded calls run under QEMU. Each named count of its work gets the price, not negative,
with the least squared relative error. The error is reported on a fifth of the calls, held out.
The part `code` links many builds instead, and fits the flash of each piece of them.
"""

import argparse
import json
from collections import Counter
from itertools import combinations

import numpy as np
from baselines import CORES
from fitting import FOLDS, errors, fit_prices
from scipy.optimize import nnls
from seeded_calls import PARTS, sample

from tflm_sparse.ops.layers import Precision
from tflm_sparse.run import emulator
from tflm_sparse.targets.cores import TARGETS
from tflm_sparse.targets.costs.layers import code, parts
from tflm_sparse.targets.loops.table import table

DRAWS = 5000
SAMPLES_A_NAME = 30
LEAST_SAMPLES = 300


def chosen_samples(part, target):
    """The first draws, and the later ones that have a kind of work that is still rare."""
    rng, seen, chosen, idle = np.random.default_rng(0), Counter(), [], 0
    for _ in range(DRAWS):
        drawn = sample(rng, part, target)
        taker, counts = drawn.work() if drawn else (None, {})
        names = [name for name, count in counts.items() if count] if taker == part else []
        idle += 1
        if names and (len(chosen) < LEAST_SAMPLES or min(seen[n] for n in names) < SAMPLES_A_NAME):
            seen.update(names)
            chosen.append((drawn, counts))
            idle = 0
        if idle > DRAWS / 15:
            break
    return chosen


def fit(measured):
    names = sorted({name for counts, _ in measured for name, count in counts.items() if count})
    return fit_prices(names, measured)


def fit_cycles(part, target):
    """The part's prices, or nothing if the core never runs it."""
    chosen = chosen_samples(part, target)
    if not chosen:
        return {}
    features = frozenset().union(*(drawn.features() for drawn, _ in chosen))
    runs = emulator.run_layers(target, [drawn.case() for drawn, _ in chosen], features=features)
    measured = [(c, drawn.own_cycles(run)) for (drawn, c), run in zip(chosen, runs, strict=True)]
    prices = fit([each for i, each in enumerate(measured) if i % FOLDS])
    pairs = [
        (sum(prices.get(name, 0) * count for name, count in counts.items()), cost)
        for counts, cost in measured[::FOLDS]
    ]
    median, ninetieth, _ = errors(pairs)
    print(f"{part} {target.name}: {len(pairs)} held out, median {median:.1%}, 90th {ninetieth:.1%}")
    return {part: fit(measured)}


def builds(target):
    """Sets of switches that tell each piece of code from the others."""
    found = [{"INT8", "DENSE", switch} for switch in code.SHARED_SWITCHES if switch != "RELIST"]
    found += [{"INT8", "CSR8", "RELIST", "CSC"}]
    found += [{"INT8", "DEPTHWISE", "DEPTHWISE_SPARSE", "BITMAP"}, {"CSR8", *Precision.__members__}]
    for switch in ("WINDOWS", "GENERAL_ROWS", "SIGNED_PANELS"):
        found += [
            {"INT8", "DENSE", "TILES", switch, more} for more in ("CSR4_TILE", "DENSE_PANELS")
        ]
    depthwise = {row.switch for row in table(target.isa).depthwise}
    others = *combinations(sorted(depthwise), 2), ("DEPTHWISE_STRIDE_1", "DEPTHWISE_IMAGE")
    found += [{"INT8", "TAPS", "TILES", "DEPTHWISE", *pair} for pair in others]
    for precision in Precision:
        rows = [row for row, _ in code.tuned_rows(target.isa) if row.precision is precision]
        switches = sorted({row.switch for row in rows})
        base = {precision.name, "CSR8"}
        found += [base, base | {"TILES"}, base | {"TILES", "DEPTHWISE"}]
        for end in ("_TILE", "_PIXEL"):
            group = {switch for switch in switches if switch.endswith(end)}
            found += [base | {"TILES", *some} for some in (group, *({name} for name in group))]
            found.append(base | {"TILES", "NARROW_RANGE", f"CSR4{end}", f"DENSE{end}"})
            found += [base | {"TILES", "NARROW_RANGE", s + end} for s in ("NIBBLE_CSR4", "NM")]
        others = (name for name in switches if not name.endswith(("_TILE", "_PIXEL")))
        found += [base | {"TILES", "DEPTHWISE", name} for name in others]
        if precision is not Precision.INT8:
            dense = [{"DENSE"}, {"DENSE", "TILES"}, {"DENSE", "TAPS", "TILES", "DEPTHWISE"}]
            found += [{precision.name, *sparse, *each} for each in dense for sparse in ([], base)]
    return found


def fit_code(target):
    """The bytes of each piece without the checks, and what the checks add to it."""
    chosen = builds(target)
    pieces = [code.pieces(features, target.isa) for features in chosen]
    names = sorted(set().union(*pieces))
    has = np.array([[name in each for name in names] for each in pieces], float)
    bare, checked = np.array([emulator.kernel_sizes(target, features) for features in chosen]).T
    prices = {}
    for part, sizes in ("code", bare), ("checks", checked - bare):
        solution = nnls(has, sizes.astype(float))[0].round()
        worst = abs(has @ solution - sizes).max()
        print(f"{part} {target.name}: {len(chosen)} builds, the worst off by {worst:.0f} bytes")
        prices[part] = dict(zip(names, map(int, solution), strict=True))
    return prices


def main():
    everything = [*PARTS, "code"]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="|".join(everything))
    parser.add_argument("--target", action="append", choices=CORES)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(everything):
        parser.error(f"unknown part {unknown.pop()}")
    for target in (TARGETS[core] for core in arguments.target or CORES):
        for part in arguments.parts or everything:
            fitted = fit_code(target) if part == "code" else fit_cycles(part, target)
            for name, prices in fitted.items() if arguments.write else ():
                parts.price_file(name, target).write_text(json.dumps(prices, indent=1) + "\n")


if __name__ == "__main__":
    main()
