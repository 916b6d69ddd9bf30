"""Fits costs/builtin.json, the price of stock TFLM with CMSIS-NN, and reports its error.

    python benchmarks/fit_builtin.py --include TFLM_ROOT --include ... \\
        --tflm cortex-m4=m4/libtflm.a --tflm cortex-m55=m55/libtflm.a --tflm ... [--write]

The baselines hold real models, which reach few of CMSIS-NN's kernels, so seeded operators of every
other shape and type are run too, on your own prebuilt library for each core.
"""

import argparse
import itertools
import json
import re
import sys
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import baselines
import numpy as np
from fitting import FOLDS, choose, errors, fit_prices, store

from tflm_sparse.firmware import folder, link
from tflm_sparse.model import Model, Op, Scales, Subgraph, Tensor, TensorType, read, schema, write
from tflm_sparse.ops.layers import Kind, Precision
from tflm_sparse.run.emulator import tools
from tflm_sparse.targets.cores import TARGETS
from tflm_sparse.targets.costs.builtin import kernel_cycles
from tflm_sparse.targets.costs.builtin_work import Counts, work
from tflm_sparse.targets.costs.prices import BUILTIN

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from builders import Net, random_input

SHAPES = "vector", "pointwise", "conv", "row", "depthwise", "depthwise", "multiplied", "dilated"
BASELINE_WEIGHT = 4
MAX_MACS = {Precision.INT8: 400_000, Precision.INT16X8: 100_000, Precision.FLOAT32: 20_000}
POOLS = Op.AVERAGE_POOL_2D, Op.MAX_POOL_2D
ARITHMETIC = {
    Op.ADD: schema.AddOptionsT(),
    Op.MUL: schema.MulOptionsT(),
    Op.SUB: schema.SubOptionsT(),
}


class Sample(NamedTuple):
    group: str
    """Samples of one group are held out together."""
    kernel: str
    counts: Counts
    cycles: int


def random_layer_net(rng, shape_of, precision):
    pick = partial(choose, rng)

    def width():
        return int(pick(1, 4, 8, 8, 16) * rng.integers(1, 13))

    size = int(rng.integers(2, 17)), int(rng.integers(2, 17))
    stride, rows = pick(1, 1, 2), width()
    window = {"kernel": pick(3, 3, 5, (3, 1), (2, 4)), "stride": stride}
    window["same_padding"] = min(size) < 5 or pick(True, True, False)

    def net(*shape):
        return Net(shape, precision, rng)

    match shape_of:
        case "vector":
            by_row = precision is Precision.INT8 and pick(True, False)
            return net(pick(1, 1, 1, 3), width() * pick(1, 4)).dense(rows, per_channel=by_row)
        case "pointwise":
            return net(1, *size, width()).conv(rows, stride=stride)
        case "conv":
            groups = pick(1, 1, 1, 2)
            image = net(1, *size, groups * pick(1, 3, width(), width()))
            return image.conv(groups * rows, groups=groups, **window)
        case "row":
            return net(1, 1, 4 * size[0], width()).conv(rows, kernel=(1, pick(3, 5)), stride=stride)
        case "depthwise":
            return net(1, *size, width() * pick(1, 2)).depthwise(**window)
        case "multiplied":
            return net(1, *size, pick(1, 2, 3, 8)).depthwise(multiplier=pick(2, 4, 8), **window)
    return net(1, *size, width()).depthwise(dilation=2)


def layer_operators(rng):
    for precision, count in zip(Precision, (24, 8, 4), strict=True):
        for shape_of in SHAPES * count:
            while True:
                operator = random_layer_net(rng, shape_of, precision).operators[0]
                output, weights = operator.outputs[0], operator.inputs[1]
                if output.size // output.shape[-1] * weights.size <= MAX_MACS[precision]:
                    break
            yield operator


def other_operators(rng):
    for precision, size, channels in itertools.product(Precision, (4, 6, 12), (3, 32)):
        shape = 1, size, size, channels

        def net(shape=shape, precision=precision):
            return Net(shape, precision, rng)

        def ints(*values):
            return Tensor.constant(np.int32(values))

        nets = [net().pool(window, code) for window in (2, size) for code in POOLS]
        for code, options in ARITHMETIC.items():
            for other in (shape, (channels,)):
                nets.append(net().op(code, net(other).tip, options=options))
        nets += [net((1, size * channels)).softmax(), net().flatten()]
        padded = 1, size + 2, size + 2, channels
        nets.append(net().op(Op.PAD, ints((0, 0), (1, 1), (1, 1), (0, 0)), shape=padded))
        reduce = {"shape": (1, channels), "options": schema.ReducerOptionsT()}
        nets.append(net().op(Op.MEAN, ints(1, 2), **reduce))
        joined, options = net(), schema.ConcatenationOptionsT(3)
        wide = 1, size, size, 2 * channels
        nets.append(joined.op(Op.CONCATENATION, joined.tip, shape=wide, options=options))
        bounds = ints(0, 1, 0, 0), ints(*shape), ints(1, 1, 1, 1)
        cut = {"shape": (1, size - 1, size, channels), "options": schema.StridedSliceOptionsT()}
        nets.append(net().op(Op.STRIDED_SLICE, *bounds, **cut))
        if precision is Precision.INT8:
            nets.append(net().op(Op.REDUCE_MAX, ints(1, 2), **reduce))
            nets.append(net().op(Op.LOGISTIC, quantization=Scales.of(1 / 256, -128)))
            nets += [net().op(Op.QUANTIZE, quantization=Scales.of(0.1)), net().op(Op.DEQUANTIZE)]
            nets[-1].tip.type, nets[-1].tip.quantization = TensorType.FLOAT32, None
        elif precision is Precision.FLOAT32:
            nets.append(net().op(Op.QUANTIZE, quantization=Scales.of(0.01)))
            nets[-1].tip.type = TensorType.INT8
        yield from (each.operators[0] for each in nets)


def run(operators, target, tflm):
    """The cycles of each operator, and the bytes of code that the firmware has. Cached."""
    inputs = dict.fromkeys(t for op in operators for t in op.inputs if t and t.data is None)
    outputs = [op.outputs[0] for op in operators]
    data = write(Model([Subgraph(list(inputs), outputs, operators)]))

    def measure(out):
        files = folder.render({link.NAME: read(data)}, target).files
        values = b"".join(random_input(tensor).tobytes() for tensor in inputs)
        firmware, costs = link.run_linked(files, target, tflm, values, self_test=False)
        out.write_text(json.dumps([[c.cycles for c in costs], firmware.flash_bytes - len(data)]))

    key = [data, target.name, tflm.libraries[0].read_bytes()]
    return json.loads(tools.cached(".json", key, measure).read_text())


def seeded_samples(target, tflm):
    rng, seen = np.random.default_rng(0), Counter()
    for operators in (list(layer_operators(rng)), list(other_operators(rng))):
        cycles, _ = run(operators, target, tflm)
        for operator, measured in zip(operators, cycles, strict=True):
            kernel, counts = work(operator, target.isa)
            seen[kernel] += 1
            yield Sample(f"seeded {seen[kernel] % FOLDS}", kernel, counts, measured)


def code_bytes(target, tflm):
    def image(kinds):
        nets = [Net((1, 4, 4, 4)).layer(kind) for kind in kinds] + [Net((1, 4)).flatten()]
        return run([net.operators[0] for net in nets], target, tflm)[1]

    sets = [kinds for count in (1, 2, 3) for kinds in itertools.combinations(Kind, count)]
    return {" ".join(kind.name for kind in kinds): image(kinds) - image(()) for kinds in sets}


def model_samples(shared, target):
    rows = baselines.rows(shared, "cmsis_nn_ops.csv", target)
    for name, group in itertools.groupby(rows, key=lambda row: row["model"]):
        operators = read(baselines.model_path(shared, name)).operators
        for row in group:
            operator = operators[int(row["op_index"])]
            yield Sample(name, *work(operator, target.isa), int(row["cycles"]))


def layer_set_samples(shared, target):
    for row in baselines.rows(shared, "cmsis_nn_layers.csv", target):
        numbers = [int(digits) for digits in re.findall(r"\d+", row["shape"])]
        if len(numbers) == 2:
            net = Net((1, numbers[1])).dense(numbers[0], per_channel=False)
        else:
            net = Net((1, *numbers[2:5])).conv(numbers[5], kernel=numbers[0])
        measured = int(row["modelled_cycles"] or row["instructions"])
        yield Sample("layer set", *work(net.operators[0], target.isa), measured)


def fit(samples):
    """For each kernel, the prices of its loops."""
    by_kernel = defaultdict(list)
    for sample in samples:
        by_kernel[sample.kernel].append(sample)
    prices = {}
    for kernel, group in sorted(by_kernel.items()):
        weights = [1 if s.group.startswith("seeded") else BASELINE_WEIGHT for s in group]
        each = fit_prices(group[0].counts, [(s.counts, s.cycles) for s in group], weights)
        prices[kernel] = {loop: price for loop, price in each.items() if price}
    return prices


def report(label, pairs):
    if pairs := list(pairs):
        print(f"  {label:36}{len(pairs):6}", *(f"{error:9.1%}" for error in errors(pairs)), sep="")


def compare(samples, prices):
    return [(kernel_cycles(s.kernel, s.counts, prices), s.cycles) for s in samples]


def held_out(samples, wanted):
    """The estimates for each group of `wanted`, from a fit on every other sample."""
    for group in dict.fromkeys(sample.group for sample in wanted):
        prices = fit(sample for sample in samples if sample.group != group)
        yield compare([sample for sample in wanted if sample.group == group], prices)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shared", type=Path, default=baselines.SHARED)
    parser.add_argument("--tflm", action="append", required=True, metavar="CORE=LIBRARY")
    parser.add_argument("--include", type=Path, action="append", required=True, metavar="DIR")
    parser.add_argument("--write", action="store_true", help="update builtin.json")
    arguments = parser.parse_args()

    for core, library in (pair.split("=", 1) for pair in arguments.tflm):
        target, tflm = TARGETS[core], link.Tflm([Path(library)], arguments.include)
        real = list(model_samples(arguments.shared, target))
        seeded = list(seeded_samples(target, tflm))
        prices = fit(real + seeded)
        if arguments.write:
            store(BUILTIN, "cycles", core, prices)
            store(BUILTIN, "code", core, code_bytes(target, tflm))

        print(f"{core:38}{'count':>6}{'median':>9}{'90%':>9}{'worst':>9}")
        models = list(held_out(real + seeded, real))
        report("baseline operators", compare(real, prices))
        report("baseline operators, model held out", itertools.chain(*models))
        report("whole models, held out", [np.sum(pairs, axis=0) for pairs in models])
        report(
            "layer set, never fitted", compare(layer_set_samples(arguments.shared, target), prices)
        )
        layers = [sample for sample in seeded if " " not in sample.kernel]
        others = [sample for sample in seeded if " " in sample.kernel]
        for label, wanted in (("layers", layers), ("other operators", others)):
            report(f"seeded {label}, held out", itertools.chain(*held_out(real + seeded, wanted)))


if __name__ == "__main__":
    main()
