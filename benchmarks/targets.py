"""Measures the project's size and speed targets, as Markdown tables. Exits 1 if one is missed.

    python benchmarks/targets.py [sizes] [layers] [models] --models DIR

Every model goes through `convert` and `bench`, so each figure is for a bit-exact result.
"""

import argparse
import statistics
import sys

import baselines
import layer_set
import numpy as np
from baselines import model_path
from markdown_table import header, row

import tflm_sparse
from tflm_sparse.compiler import load
from tflm_sparse.model import read, write
from tflm_sparse.ops import layers
from tflm_sparse.run import emulator
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import TARGETS

# The most bytes with --optimize size, and the least speed-up on Cortex-M4 with --optimize speed.
MODELS = {
    "ad01_80": (95_000, 2.6),
    "kws_80": (18_000, 3.0),
    "resnet8_80": (32_500, 3.7),
    "person_detect_80": (107_000, 3.0),
    "mlperf_vww_int8": (47_000, 2.6),
    "dcsr_kws_m_80": (104_000, 3.5),
    "dcsr_kws_l_90": (159_000, 5.5),
    "dcsr_mobilenetv2_90": (796_000, 2.0),
    "mobilenetv2_224_70": (1_685_000, None),
}
# Core, groups of the layer set, block, and the least speed-up at 50%, 80% and 90% zeros.
LAYERS = [
    ("cortex-m4", ["1x1"], (1, 1), (2.0, 4.5, 7.0)),
    ("cortex-m4", ["3x3"], (1, 1), (2.4, 5.5, 9.0)),
    ("cortex-m4", ["fc"], (1, 1), (1.0, 2.7, 4.7)),
    ("cortex-m4", ["fc"], (1, 4), (1.8, 4.2, 7.5)),
    ("cortex-m55", ["1x1", "3x3"], (1, 1), (1.2, 1.6, 2.4)),
    ("cortex-m55", ["fc"], (1, 16), (1.0, 1.8, 2.4)),
    ("cortex-m3", ["1x1", "3x3"], (1, 1), (None, 3.0, None)),
    ("cortex-m0plus", ["1x1", "3x3"], (1, 1), (None, 3.0, None)),
]
DEFAULT_MEAN, MOST_KERNEL_BYTES = 2.6, 20_000
missed = []


def judged(text, met, target):
    if not met:
        missed.append(text)
    return text if met else f"**{text}, misses {target}**"


def at_least(value, target):
    return judged(f"{value:.2f}", target is None or value >= target, target)


def at_most(value, target):
    return judged(f"{value:,}", value <= target, f"{target:,.0f}")


def sizes(models):
    upstream = baselines.by_model("sizes.csv")
    header("Model", "Dense", "Upstream's best", "`size`", "Default", "Dense arena", "Default arena")
    for name, (most, _) in MODELS.items():
        small, default = (
            tflm_sparse.convert(model_path(models, name), optimize=goal, write=False)
            for goal in ("size", "balanced")
        )
        row(
            name,
            f"{default.flash.dense:,}",
            f"{int(upstream[name]['upstream_best_bytes']):,}",
            at_most(small.flash.converted, most),
            at_most(default.flash.converted, 1.1 * min(most, small.flash.converted)),
            f"{default.arena.dense:,}",
            at_most(default.arena.converted, default.arena.dense),
        )


def layer_speed_up(core, group, name, zeros, block):
    layer, _ = layer_set.build(group, name, zeros, block)
    dense = write(layers.one_op_model(layer))
    result = tflm_sparse.convert(dense, target=core, optimize="speed")
    cycles = sum(run.cycles for run in tflm_sparse.bench(result.data).layers)
    baseline = layer_set.baseline(TARGETS[core])[name]
    return baseline / (cycles or baseline)


def layer_speeds(models):
    header("Core", "Layers", "50% zeros", "80%", "90%")
    for core, groups, block, targets in LAYERS:
        names = [(group, name) for group in groups for name in layer_set.SHAPES[group]]
        means = [
            statistics.geometric_mean(layer_speed_up(core, *n, zeros, block) for n in names)
            for zeros in (0.5, 0.8, 0.9)
        ]
        label = " and ".join(groups) + ", {}x{} blocks".format(*block) * (block != (1, 1))
        row(core, label, *map(at_least, means, targets))


def model_speed_up(models, name, core, goal, errors):
    """Over CMSIS-NN; the same had only sparse layers been packed; and our code's bytes."""
    target = TARGETS[core]
    operators = baselines.rows("operators.csv", target)
    dense = [int(op["cycles"]) for op in operators if op["model"] == name]
    result = tflm_sparse.convert(model_path(models, name), target=core, optimize=goal, write=False)
    runs = tflm_sparse.bench(result.data).layers
    estimates = {choice.site.op_index: choice.cycles for choice in result.plan.choices}
    cycles = {run.op_index: run.cycles + costs.dispatch_cycles(target) for run in runs}
    errors += [abs(estimates[index] / measured - 1) for index, measured in cycles.items()]

    def speed_up(counted):
        saved = sum(dense[run.op_index] - cycles[run.op_index] for run in counted)
        return sum(dense) / (sum(dense) - saved)

    features = load.features(read(result.data))
    code = emulator.kernel_bytes(target, features) if features else 0
    return speed_up(runs), speed_up([run for run in runs if run.format != "packed"]), code


def model_speeds(models):
    header(
        "Model", "M4 `speed`", "Sparse layers alone", "M4 default", "Kernel bytes", "M55 default"
    )
    errors, defaults = {"cortex-m4": [], "cortex-m55": []}, []
    for name, (_, least) in MODELS.items():
        if least:
            fast, default, m55 = (
                model_speed_up(models, name, core, goal, errors[core])
                for core, goal in (("cortex-m4", "speed"), *((c, "balanced") for c in errors))
            )
            defaults.append(default[0])
            code = at_most(max(default[2], fast[2]), MOST_KERNEL_BYTES)
            speeds = at_least(fast[0], least), f"{fast[1]:.2f}", at_least(default[0], 1)
            row(name, *speeds, code, at_least(m55[0], 1))
    mean = at_least(statistics.geometric_mean(defaults), DEFAULT_MEAN)
    row("geometric mean", "", "", mean, "", "")
    header("Core", "Layers", "Median error of the planner", "90th percentile")
    for core, found in errors.items():
        median, ninetieth = np.percentile(found, (50, 90))
        row(core, len(found), judged(f"{median:.1%}", median <= 0.1, "10%"), f"{ninetieth:.1%}")


def main():
    sections = {"sizes": sizes, "layers": layer_speeds, "models": model_speeds}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sections", nargs="*", metavar="|".join(sections))
    baselines.add_models_option(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"unknown section {unknown.pop()}")
    for section in arguments.sections or sections:
        sections[section](arguments.models)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
