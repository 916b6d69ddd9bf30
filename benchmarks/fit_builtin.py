"""Fits the prices of stock TFLM on one core, in tflm_sparse/targets/costs/stock/.

    python benchmarks/fit_builtin.py --target CORE --tflm LIB -I DIR ... [--code] [--write]

Seeded operators of every kind and type run on your own prebuilt library, and no real model does.
Each count of costs/builtin_work.py gets the price, not negative, with the least squared relative
error. The error is reported on each fifth, held out. --code measures the flash of each kernel and
of the interpreter instead. check_estimates.py holds the result against real models.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import seeded_custom  # noqa: F401
import seeded_operators
import stock_runner
from fitting import FOLDS, errors, fit_prices
from seeded_operators import FLOAT32, INT8, INT16, RECIPES, TYPES, Maker

from tflm_sparse.firmware import folder, link
from tflm_sparse.model import Model, Op, Operator, Subgraph, Tensor, write
from tflm_sparse.model.tflite import names
from tflm_sparse.targets.costs.builtin import CACHE_SIZES, kernel_cycles, price_list
from tflm_sparse.targets.costs.builtin_work import work
from tflm_sparse.targets.flash import Flash

CASES, CASES_OF_RARE_TYPES = 20, 10
USUAL_WAIT_STATES = 5


class Sample(NamedTuple):
    counts: dict[str, int]
    cycles: int
    misses: list[int]
    """The cache misses at each of CACHE_SIZES, on a core with a cycle model."""


def cases(runner, only):
    """Returns seeded cases of each recipe, in each type that this TFLM runs it in."""

    def made(number, type, count):
        code, recipe = RECIPES[number]
        rng = np.random.default_rng([number, type])
        return [recipe(Maker(rng, code, type)) for _ in range(count)]

    named = [names(Op).get(code, code) for code, _ in RECIPES]
    numbers = [number for number, name in enumerate(named) if not only or name in only]
    wanted = [(number, type) for number in numbers for type in TYPES]
    trials = runner.spans([made(*each, 1)[0] for each in wanted])
    found = [] if only else seeded_operators.layer_cases(np.random.default_rng(0))
    for (number, type), spans in zip(wanted, trials, strict=True):
        if spans:
            found += made(
                number, type, CASES if type in (INT8, INT16, FLOAT32) else CASES_OF_RARE_TYPES
            )
    return found


def samples(runner, only):
    """Returns the samples of each kernel."""
    chosen, timed = cases(runner, only), []
    for case, spans in zip(chosen, runner.spans(chosen), strict=True):
        if spans:
            timed.append((case, [(runner.cost(span).cycles, []) for span in spans]))
    for size in CACHE_SIZES if runner.target.unit == "cycles" else ():
        runs = runner.spans([case for case, _ in timed], Flash(1, size))
        for (_, operators), spans in zip(timed, runs, strict=True):
            for (_, misses), span in zip(operators, spans, strict=True):
                misses.append(sum(code + constants for *_, code, constants in span.stalls))
    by_kernel = defaultdict(list)
    for (model, _), operators in timed:
        for operator, measured in zip(model.subgraphs[0].operators, operators, strict=True):
            kernel, counts = work(operator, runner.target)
            by_kernel[kernel].append(Sample(counts, *measured))
    return by_kernel


def fit(group):
    """Returns, for each loop of one kernel, its cost and its misses at each size of cache."""
    loops = sorted({loop for sample in group for loop in sample.counts})
    columns = [fit_prices(loops, [(sample.counts, sample.cycles) for sample in group])]
    cycles = np.array([sample.cycles for sample in group])
    for misses in np.array([sample.misses for sample in group]).T:
        # A miss matters as much as it adds to the whole.
        weights = misses / (misses + cycles / USUAL_WAIT_STATES)
        measured = [(sample.counts, count) for sample, count in zip(group, misses, strict=True)]
        columns.append(fit_prices(loops, measured, weights))
    rows = {loop: [float(f"{column[loop]:.4g}") for column in columns] for loop in loops}
    return {loop: row for loop, row in rows.items() if any(row)}


def held_out(group):
    """Yields each sample's estimate, from a fit on the other fifths, and its measured cost."""
    for fold in range(FOLDS if len(group) >= FOLDS else 0):
        loops = fit([s._replace(misses=[]) for i, s in enumerate(group) if i % FOLDS != fold])
        yield from ((kernel_cycles(s.counts, loops, None), s.cycles) for s in group[fold::FOLDS])


def fit_cycles(runner, only):
    by_kernel = samples(runner, only)
    pairs = {kernel: list(held_out(group)) for kernel, group in by_kernel.items()}
    for kernel, found in sorted(pairs.items()):
        if found and errors(found)[0] > 0.1:
            print(f"{kernel}: {len(found)} held out, median error {errors(found)[0]:.0%}")
    every = [pair for found in pairs.values() for pair in found]
    median, ninetieth, _ = errors(every)
    print(f"{len(pairs)} kernels, {len(every)} held out: median {median:.1%}, 90th {ninetieth:.1%}")
    return {kernel: fit(group) for kernel, group in by_kernel.items()}


def fit_code(runner, tflm):
    """Returns the flash of the kernels, and of the interpreter: the rest of an exported RESHAPE."""
    kernels, ends = runner.kernel_bytes(), [Tensor((1,), INT8), Tensor((1,), INT8)]
    model = Model([Subgraph(ends[:1], ends[1:], [Operator(Op.RESHAPE, ends[:1], ends[1:])])])
    files = folder.render({link.NAME: write(model)}, runner.target).files
    with link.linked(files, runner.target, tflm) as firmware:
        interpreter = firmware.image_bytes() - len(write(model))
    interpreter -= sum(size for users, size in kernels.items() if "RESHAPE" in users.split())
    print(f"interpreter {interpreter:,} B, all kernels {sum(kernels.values()):,} B")
    return {"interpreter": interpreter, "kernels": kernels}


def store(path, section, prices):
    """Writes one line for each kernel, which keeps the file short and its changes readable."""

    def text(value, depth):
        if not isinstance(value, dict) or not depth:
            return json.dumps(value, separators=(",", ":")).replace(".0,", ",").replace(".0]", "]")
        lines = (f"{json.dumps(key)}:{text(value[key], depth - 1)}" for key in sorted(value))
        return "{\n" + ",\n".join(lines) + "\n}"

    table = (json.loads(path.read_bytes()) if path.exists() else {}) | {section: prices}
    sections = (f'"{key}":{text(table[key], 2 if key == "code" else 1)}' for key in sorted(table))
    path.write_text("{" + ",\n".join(sections) + "}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    stock_runner.add_arguments(parser)
    parser.add_argument("--code", action="store_true")
    parser.add_argument("--only", action="append", metavar="OP", help="keep the others' prices")
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    target, tflm = stock_runner.chosen(arguments)
    if target.timing != target.name:
        parser.error(f"{target.name} takes the prices of {target.timing}; fit those")
    with tempfile.TemporaryDirectory() as name:
        runner = stock_runner.Runner(target, tflm, name)
        prices = fit_code(runner, tflm) if arguments.code else fit_cycles(runner, arguments.only)
    if arguments.only and not arguments.code:
        prices = json.loads(price_list(target.name).read_bytes())["cycles"] | prices
    if arguments.write:
        store(price_list(target.name), "code" if arguments.code else "cycles", prices)


if __name__ == "__main__":
    main()
