"""Measures the targets for FullyConnected and for csc, ell and coo. Exits 1 if one is missed.

    python benchmarks/fully_connected.py [layers] [calls] [models] [formats] --models DIR

Cycles are modelled, and every run is checked against the reference.
"""

import statistics
from dataclasses import replace

import baselines
import field_set
import layer_set
from baselines import model_path
from judging import at_least, at_most, judged, run_sections
from markdown_table import header, row
from seeded_layers import random_input, random_layer

import tflm_sparse
from tflm_sparse import packed
from tflm_sparse.compiler.plan.options import packed_options
from tflm_sparse.ops.layers import Kind, reference
from tflm_sparse.run import emulator
from tflm_sparse.targets import loops
from tflm_sparse.targets.cores import TARGETS

M4, M55 = TARGETS["cortex-m4"], TARGETS["cortex-m55"]
# Format, share of zeros, and the least speed-up over CMSIS-NN on Cortex-M4.
LAYERS = [("auto", 0, 1.8), ("csr", 0.7, 1.8), ("csc", 0.8, 3.1)]
# The options of `random_layer`, and the most cycles on Cortex-M4.
CALLS = {
    "4 x 4": ({"rows": 4, "channels": 4}, 650),
    "1 x 48": ({"rows": 1, "channels": 48}, 700),
    "32 x 200, a 1x5 Conv": (
        {"kind": Kind.CONV_2D, "rows": 32, "channels": 40, "size": (1, 5), "kernel": (1, 5)},
        10_000,
    ),
}
# Model, goal, and the least speed-up over CMSIS-NN on Cortex-M4.
MODELS = [("ad01_80", "speed", 2.6), ("ad01_80", "balanced", 2.3), ("arm_har_cnn", "balanced", 2.3)]
MOST_OVER_CSR = 2


def call_cycles(layer, values, format):
    """The cycles of one call on Cortex-M4, in the format's encoding that is estimated fastest."""
    option = min(packed_options(layer, M4, format), key=lambda option: option.cycles)
    blob = packed.pack(layer, option.encoding, M4.code)
    (run,) = emulator.run_layers(M4, [(blob, values.tobytes())], features=loops.features(blob))
    assert run.output == reference.run(layer, values).tobytes()
    return run.cycles


def layers(models):
    """Prints each format's speed-up on layers that have half their inputs at the zero point."""
    names, baseline = layer_set.SHAPES["fc"], layer_set.baseline(M4)
    header("Format", "Zeros", *names, "Geometric mean")
    for format, zeros, least in LAYERS:
        gains = [baseline[n] / call_cycles(*layer_set.build("fc", n, zeros), format) for n in names]
        mean = at_least(statistics.geometric_mean(gains), least)
        row(format, f"{zeros:.0%}", *(f"{gain:.2f}" for gain in gains), mean)


def calls(models):
    header("Dense layer", "Cycles")
    for name, (options, most) in CALLS.items():
        layer = random_layer(zeros=0, same_padding=False, **options)
        layer = replace(layer, quantization=replace(layer.quantization, output_zero_point=-128))
        row(name, at_most(call_cycles(layer, random_input(layer), "auto"), most))


def model_cycles(model, target, **options):
    result = tflm_sparse.convert(model, target=target.name, write=False, **options)
    return tflm_sparse.bench(result.data).cycles


def model_speeds(models):
    stock = {each["model"]: int(each["cycles"]) for each in baselines.rows("models.csv", M4)}
    header("Model", "Goal", "Over CMSIS-NN")
    for name, goal, least in MODELS:
        gain = stock[name] / model_cycles(model_path(models, name), M4, optimize=goal)
        row(name, goal, at_least(gain, least))
    pruned = stock[name] / model_cycles(field_set.with_zeros(models, name), M4)
    row(f"{name} at 70% zeros", goal, at_least(pruned, round(gain, 2)))


def formats(models):
    """Each forced format's cycles over those of csr. Only Cortex-M4 has a target."""
    names = "csc", "ell", "coo"
    header("Model", "Core", "Cycles in csr", *names)
    for model in ("ad01_80", "kws_80"):
        for target in (M4, M55):
            path = model_path(models, model)
            csr, *others = (model_cycles(path, target, format=name) for name in ("csr", *names))
            met = (target is M55 or cycles <= MOST_OVER_CSR * csr for cycles in others)
            cells = (judged(f"{cycles / csr:.2f}", next(met), MOST_OVER_CSR) for cycles in others)
            row(model, target.name, f"{csr:,}", *cells)


if __name__ == "__main__":
    run_sections(
        __doc__, {"layers": layers, "calls": calls, "models": model_speeds, "formats": formats}
    )
