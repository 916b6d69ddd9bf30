"""Fits tflm_sparse/targets/costs/packed.json, the price of our kernels, and reports its error.

    python benchmarks/fit_packed.py [--target CORE ...] [--code] [--write]

Seeded layers of every encoding, type and geometry run under QEMU. Each named count of
costs/packed_work.py gets the price, not negative, with the least squared relative error. The
error is reported on a fifth of the layers, held out. --code measures each switch's flash instead.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
from baselines import CORES
from fitting import FOLDS, choose, errors, fit_prices, store
from seeded_layers import random_input, random_layer

from tflm_sparse import packed
from tflm_sparse.ops.layers import Kind, Precision
from tflm_sparse.packed import formats
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import emulator
from tflm_sparse.targets.cores import TARGETS
from tflm_sparse.targets.costs.packed import UNMEASURED_PRICE
from tflm_sparse.targets.costs.packed_work import work
from tflm_sparse.targets.costs.prices import PACKED, total
from tflm_sparse.targets.loops.schedule import scratch_sizes

BLOCKS = [(1, 4), (1, 4), (4, 1), (4, 1), (4, 4), (1, 16), (1, 16), (1, 8), (16, 1), (2, 2)]
RARE = (Scheme.ELL, Scheme.COO, Scheme.CSC)
CASES = {Scheme.BLOCK: 320, Scheme.TAPS: 320, Scheme.NM: 70, **dict.fromkeys(RARE, 24)}
MOST_WORK = 120_000


def random_case(rng, scheme, precision, target):
    pick = partial(choose, rng)

    def width():
        return int(pick(1, 4, 8, 8, 16, 16) * rng.integers(1, 13))

    def side():
        return int(pick(8, 16, *rng.integers(2, 20, 3)))

    window = {"size": (side(), side()), "stride": pick(1, 1, 2)}
    kernel = pick(3, 3, 3, 5, (3, 1), (1, 3), (5, 4))
    depthwise = {"kind": Kind.DEPTHWISE_CONV_2D, "kernel": kernel, **window}
    options = pick(
        {"channels": width() * pick(1, 4), "batches": pick(1, 1, 1, 1, 2, 5, 12)},
        {"kind": Kind.CONV_2D, "size": pick(2, 3, 5, 6, side()), "stride": pick(1, 1, 1, 2)},
        {"kind": Kind.CONV_2D, "kernel": kernel, "channels": pick(1, 3, 16, width()), **window},
    )
    if scheme is Scheme.TAPS or (scheme in (Scheme.BITMAP, Scheme.CSR4) and rng.random() < 0.15):
        small = {**depthwise, "kernel": 3, "stride": 1, "size": pick(2, 3, 3)}
        multiplied = {**depthwise, "channels": pick(1, 3), "multiplier": pick(2, 8, 8)}
        options = pick(*[depthwise] * 8, multiplied, multiplied, small)
    block = (1, 1)
    if scheme is Scheme.BLOCK:
        block = options["block"] = pick(*BLOCKS)
    elif scheme is Scheme.QUAD:
        options["block"] = (1, 4)
    elif scheme is Scheme.NM:
        block = options["nm"] = pick((2, 4), (1, 4), (1, 8))
    layer = random_layer(
        rng,
        precision=precision,
        **{"channels": width(), "rows": width(), **options},
        zeros=0 if scheme in (Scheme.DENSE, Scheme.TAPS) else pick(0.4, 0.6, 0.8, 0.9, 0.95),
        per_channel=rng.random() < (0.9 if "kind" in options else 0.5),
        activation=pick(0, 0, 0, 1),
    )
    if precision is Precision.INT8:
        # Trained weights are smaller than uniform ones, and mostly feed a ReLU.
        zero_point = pick(-128, -128, layer.quantization.output_zero_point)
        quantization = replace(layer.quantization, output_zero_point=zero_point)
        weights = (layer.weights // 3 | 1) * (layer.weights != 0)
        wide = rng.random(layer.rows) < (scheme is not Scheme.TAPS) * pick(*[0] * 12, 0.2, 0.2, 1)
        bias = layer.bias + (wide << 24)
        layer = replace(layer, weights=weights, bias=bias, quantization=quantization)
    elif precision is Precision.INT16X8 and layer.rows % 5 == 0:
        layer = replace(layer, quantization=replace(layer.quantization, wide_accumulator=False))
    encoding = Encoding(scheme, block)
    size = formats.size(formats.Matrix(layer.weights), encoding)
    if size is None or (size.entries + 4 * layer.rows) * layer.geometry.pixels > MOST_WORK:
        return random_case(rng, scheme, precision, target)
    sizes = scratch_sizes(packed.make_header(layer, encoding, target, 0))
    blob = packed.pack(layer, encoding, target, pick(*sizes, *sizes[-3:] * 2))
    return blob, random_input(layer, rng).tobytes(), work(packed.read_header(blob), size.entries)


def samples(target):
    rng = np.random.default_rng(0)
    cases = [
        random_case(rng, scheme, precision, target)
        for scheme in Scheme
        for precision, step in zip(Precision, (1, 4, 4), strict=True)
        for _ in range(0, CASES.get(scheme, 160), step)
    ]
    runs = emulator.run_layers(target, [case[:2] for case in cases])
    return [(case[2], run.cycles) for case, run in zip(cases, runs, strict=True)]


def fit(measured):
    names = sorted({name for counts, _ in measured for name, count in counts.items() if count})
    return fit_prices(names, measured)


def fit_cycles(target):
    measured = samples(target)
    prices = fit([sample for i, sample in enumerate(measured) if i % FOLDS])
    pairs = [(total(counts, prices, UNMEASURED_PRICE), cost) for counts, cost in measured[::FOLDS]]
    median, ninetieth, _ = errors(pairs)
    print(f"{target.name}: {len(pairs)} held out, median {median:.1%}, 90th {ninetieth:.1%}")
    return fit(measured)


def fit_code(target):
    """What each switch adds to a build that has the ones it comes with."""

    def linked(*features):
        return emulator.kernel_bytes(target, {"INT8", "TILES", *features})

    base = linked()
    least = emulator.kernel_bytes(target, {"INT8"})
    prices = {"base": least, "TILES": base - least}
    for name in ("INT16X8", "FLOAT32", *Scheme.__members__):
        prices[name] = linked(name) - base
    prices["DEPTHWISE"] = linked("TAPS", "DEPTHWISE") - base - prices["TAPS"]
    for loop in (f"DEPTHWISE_{name}" for name in ("SMALL", "3X3", "LANES", "HELIUM", "SPARSE")):
        prices[loop] = linked("DEPTHWISE", loop) - linked("DEPTHWISE")
    for scheme in set(Scheme) - {Scheme.TAPS, *RARE}:
        for loop in (f"{scheme.name}_TILE", f"{scheme.name}_PIXEL"):
            prices[loop] = linked(scheme.name, loop) - base - prices[scheme.name]
    print(target.name, prices)
    return prices


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--target", action="append", choices=CORES)
    parser.add_argument("--code", action="store_true")
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    for core in arguments.target or CORES:
        prices = (fit_code if arguments.code else fit_cycles)(TARGETS[core])
        if arguments.write:
            store(PACKED, "code" if arguments.code else "cycles", core, prices)


if __name__ == "__main__":
    main()
