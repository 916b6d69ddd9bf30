"""Measures the targets for int8 size, speed and RAM, as Markdown tables. Exits 1 on a miss.

    python benchmarks/targets.py [sizes] [layers] [models] [field] [flash] [arenas] --models DIR

Every model goes through `convert`, and each speed through `bench`, so all are for exact results.
"""

from functools import cache
from statistics import geometric_mean

import baselines
import field_set
import layer_set
import numpy as np
from baselines import model_path
from judging import at_least, at_most, judged, run_sections
from markdown_table import header, row

import tflm_sparse
from tflm_sparse.model import write
from tflm_sparse.ops import layers
from tflm_sparse.targets.cores import TARGETS

M4, M55 = "cortex-m4", "cortex-m55"
# A file may be 1% larger than these, with --optimize size and by default.
SIZES = {
    "ad01_80": (91_056, 94_864),
    "kws_80": (16_944, 17_040),
    "resnet8_80": (31_664, 32_464),
    "person_detect_80": (102_768, 102_768),
    "mlperf_vww_int8": (44_256, 44_256),
    "dcsr_kws_m_80": (93_200, 99_408),
    "dcsr_kws_l_90": (141_408, 144_624),
    "dcsr_mobilenetv2_90": (751_136, 780_656),
    "mobilenetv2_224_70": (1_666_432, 1_776_400),
}
# The least speed-up on Cortex-M4 with --optimize speed and by default, and on M55 by default.
SPEEDS = {
    "ad01_80": (2.6, 2.05, 1.17),
    "kws_80": (3.96, 3.85, 1.94),
    "resnet8_80": (4.9, 4.9, 1.61),
    "person_detect_80": (3.63, 3.55, 1.97),
    "mlperf_vww_int8": (3.45, 3.45, 2.76),
    "dcsr_kws_m_80": (4.13, 3.92, 1.84),
    "dcsr_kws_l_90": (6.74, 6.03, 2.51),
    "dcsr_mobilenetv2_90": (2.46, 2.46, 1.78),
}
DEFAULT_MEAN, UNPRUNED_RESNET_CYCLES = 4.0, 19_500_000
FIELD_MEAN, FIELD_LEAST, FIELD_PRUNED_MEAN = 2.4, 1.7, 3.1
# Core, groups of the layer set, block, and the least speed-up at 50%, 80% and 90% zeros.
LAYERS = [
    (M4, ["1x1"], (1, 1), (2.0, 4.5, 7.0)),
    (M4, ["3x3"], (1, 1), (2.41, 5.5, 9.0)),
    (M4, ["fc"], (1, 1), (1.37, 2.7, 4.7)),
    (M4, ["fc"], (1, 4), (1.84, 4.2, 7.5)),
    (M55, ["1x1", "3x3"], (1, 1), (1.5, 1.6, 2.44)),
    (M55, ["fc"], (1, 16), (1.01, 1.9, 2.76)),
    ("cortex-m3", ["1x1", "3x3"], (1, 1), (1.62, 3.7, 6.08)),
    ("cortex-m0plus", ["1x1", "3x3"], (1, 1), (2.01, 4.15, 6.54)),
]
FLASH_MODELS, FLASH_SHARE = ("kws_80", "resnet8_80", "person_detect_80"), 0.92
# The most arena on Cortex-M4, by default and with --optimize ram.
ARENAS = {
    "kws_80": (11_000, 11_000),
    "resnet8_80": (37_000, 23_000),
    "person_detect_80": (39_000, 19_000),
    "mlperf_vww_int8": (49_000, 31_000),
    "dcsr_kws_m_80": (53_000, 48_000),
    "dcsr_kws_l_90": (85_000, 76_000),
    "dcsr_mobilenetv2_90": (230_000, 116_000),
    "mobilenetv2_224_70": (1_260_000, 290_000),
}
FIELD_ARENA_MEANS = 1.8, 3.0
RAM_PRICES = 1.03, 1.15
"""The most cycles of those two goals, as a factor of the fastest plan with their formats."""


@cache
def converted(model, core=M4, goal="balanced", max_arena=None):
    return tflm_sparse.convert(model, target=core, optimize=goal, max_arena=max_arena, write=False)


@cache
def benched(model, core=M4, goal="balanced", max_arena=None):
    return tflm_sparse.bench(converted(model, core, goal, max_arena).data)


def stock(name, core=M4, column="cycles"):
    return baselines.by_model("models.csv", TARGETS[core])[name][column]


def sizes(models):
    upstream = baselines.by_model("sizes.csv")
    header("Model", "Dense", "Upstream's best", "`size`", "Default", rule="--:")
    for name, most in SIZES.items():
        path = model_path(models, name)
        small, default = (len(converted(path, M4, goal).data) for goal in ("size", "balanced"))
        row(
            name,
            f"{path.stat().st_size:,}",
            f"{upstream[name]['upstream_best_bytes']:,}",
            at_most(small, 1.01 * most[0]),
            at_most(default, min(1.01 * most[1], 1.1 * small)),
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
            geometric_mean(layer_speed_up(core, *n, zeros, block) for n in names)
            for zeros in (0.5, 0.8, 0.9)
        ]
        label = " and ".join(groups) + ", {}x{} blocks".format(*block) * (block != (1, 1))
        row(core, label, *map(at_least, means, targets))


def model_speeds(models):
    header("Model", "M4 `speed`", "M4 default", "M55 default", rule="--:")
    cases, defaults, errors = ((M4, "speed"), (M4, "balanced"), (M55, "balanced")), [], {}
    for name, least in SPEEDS.items():
        path = model_path(models, name)
        gains = [stock(name, core) / benched(path, core, goal).cycles for core, goal in cases]
        defaults.append(gains[1])
        row(name, *map(at_least, gains, least))
        for core, goal in cases:
            run = {each.op_index: each.cycles for each in benched(path, core, goal).layers}
            planned = converted(path, core, goal).layers
            errors.setdefault(core, []).extend(
                abs(x.cycles / run[x.op_index] - 1) for x in planned if x.op_index in run
            )
    row("geometric mean", "", at_least(geometric_mean(defaults), DEFAULT_MEAN), "")
    header("Model", "Cycles on M4", rule="--:")
    cycles = benched(model_path(models, "mlperf_resnet8_int8")).cycles
    row("mlperf_resnet8_int8, unpruned", at_most(cycles, UNPRUNED_RESNET_CYCLES))
    header("Core", "Layers", "Median error of the planner", "90th percentile", rule="--:")
    for core, found in errors.items():
        median, ninetieth = np.percentile(found, (50, 90))
        row(core, len(found), judged(f"{median:.1%}", median <= 0.1, "10%"), f"{ninetieth:.1%}")


def field_speeds(models):
    header("Model", "As it is", "At 70% zeros", "M55, as it is", rule="--:")
    found = []
    for name in field_set.INT8:
        path = model_path(models, name)
        cases = (path, M4), (field_set.with_zeros(models, name), M4), (path, M55)
        found.append([stock(name, core) / benched(model, core).cycles for model, core in cases])
        # Zeros must not make the default slower.
        row(name, *map(at_least, found[-1], (FIELD_LEAST, round(0.99 * found[-1][0], 2), 1)))
    means = map(geometric_mean, zip(*found, strict=True))
    row("geometric mean", *map(at_least, means, (FIELD_MEAN, FIELD_PRUNED_MEAN, None)))


def flash_speeds(models):
    header("Model", "No wait states", "5 wait states, 1 KB cache", "Share kept", rule="--:")
    flash = {"wait_states": baselines.FLASH.wait_states, "flash_cache": baselines.FLASH.cache_bytes}
    for name in FLASH_MODELS:
        path = model_path(models, name)
        waiting = tflm_sparse.bench(converted(path).data, **flash)
        slow = stock(name, M4, "flash_cycles") / waiting.cycles
        fast = stock(name) / benched(path).cycles
        row(name, f"{fast:.2f}", f"{slow:.2f}", at_least(slow / fast, FLASH_SHARE))


def arenas(models):
    header("Model", "Stock", "Default", "Its cycles", "`ram`", "Its cycles", rule="--:")
    ratios = []
    for name in (*ARENAS, *field_set.INT8):
        path, before, cells = model_path(models, name), stock(name, M4, "arena_bytes"), []
        fastest = benched(path, M4, "balanced", "1GB").cycles
        goals = "balanced", "ram"
        after = [converted(path, M4, goal).target_arena.converted for goal in goals]
        limits = ARENAS.get(name, (before, before))
        for goal, arena, most, price in zip(goals, after, limits, RAM_PRICES, strict=True):
            factor = benched(path, M4, goal).cycles / fastest
            cells += at_most(arena, most), judged(f"{factor - 1:+.1%}", factor <= price, price)
        ratios += [[before / arena for arena in after]] * (name not in ARENAS)
        row(name, f"{before:,}", *cells)
    default, least = map(
        at_least, map(geometric_mean, zip(*ratios, strict=True)), FIELD_ARENA_MEANS
    )
    row("field models: stock over ours, geometric mean", "", default, "", least, "")


if __name__ == "__main__":
    sections = {
        "sizes": sizes,
        "layers": layer_speeds,
        "models": model_speeds,
        "field": field_speeds,
        "flash": flash_speeds,
        "arenas": arenas,
    }
    run_sections(__doc__, sections)
