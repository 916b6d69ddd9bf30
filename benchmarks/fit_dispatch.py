"""Measures tflm_sparse/targets/costs/dispatch.json: what TFLM and our operator add to a program.

    python benchmarks/fit_dispatch.py [--write] --target CORE --tflm LIB -I DIR ...

A model of one program runs on your prebuilt TFLM, and by itself. The figure is the cost of the
functions that only the first run has, and then their cache misses at each size of flash cache.
"""

import argparse

import stock_runner
from fit_runner import chain
from fitting import store

import tflm_sparse
from tflm_sparse.compiler import load
from tflm_sparse.firmware import folder, link
from tflm_sparse.model import read
from tflm_sparse.run.emulator.programs import Case, run_programs
from tflm_sparse.targets.costs.builtin import CACHE_SIZES
from tflm_sparse.targets.costs.dispatch import PRICES
from tflm_sparse.targets.flash import Flash


def measure(target, tflm):
    data = tflm_sparse.convert(chain(0), target=target.name, optimize="ram", verify=False).data
    model = read(data)
    (opened,) = load.packed_operators(model)
    features = load.features(model, target=target)
    (alone,) = run_programs(target, [Case(opened, {}, is_timed=True)], features)
    own = {function for step in alone.steps for function in step.profile}
    with link.linked(folder.render({link.NAME: data}, target).files, target, tflm) as firmware:

        def around(flash):
            profile = firmware.run(bytes(model.inputs[0].nbytes), flash)[0].profile
            return sum(cycles for function, cycles in profile.items() if function not in own)

        cycles, sizes = around(None), CACHE_SIZES if target.unit == "cycles" else ()
        return [cycles, *(around(Flash(1, size)) - cycles for size in sizes)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    stock_runner.add_arguments(parser)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    target, tflm = stock_runner.chosen(arguments)
    prices = measure(target, tflm)
    print(target.name, prices)
    if arguments.write:
        store(PRICES, "cycles", target.timing, prices)


if __name__ == "__main__":
    main()
