"""Measures the speed targets of four-bit weights, as Markdown tables. Exits 1 if one is missed.

    python benchmarks/four_bits.py [speeds] [default]

Each layer of the layer set is rounded to four bits with the same zeros. Figures are modelled cycles
on Cortex-M4 for a bit-exact result, as a share of those of the fastest eight-bit format.
"""

from dataclasses import replace
from functools import cache
from statistics import geometric_mean

import layer_set
import numpy as np
from judging import judged, run_sections
from markdown_table import header, row

import tflm_sparse
from tflm_sparse import packed
from tflm_sparse.compiler.plan.options import packed_options
from tflm_sparse.model import write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import reference
from tflm_sparse.run import emulator
from tflm_sparse.targets.cores import TARGETS

M4 = TARGETS["cortex-m4"]
ZEROS = (0, 0.5, 0.8, 0.9)
MOST_TIME = 1.05


def build(group, name, zeros, bits):
    """A layer of the set and its input. Four-bit weights run from -7 to 7, with no new zeros."""
    layer, inputs = layer_set.build(group, name, zeros)
    if bits == 8:
        return layer, inputs
    q, factor = layer.quantization, 7 / 127
    weights = np.sign(layer.weights) * np.maximum(1, np.round(abs(layer.weights) * factor))
    layer = replace(layer, weights=np.int8(weights), bias=np.int64(layer.bias * factor))
    q = replace(q, weight_scales=np.float32(q.weight_scales / factor))
    return replace(layer, quantization=q), inputs


def cycles(layer, inputs, option):
    blob = packed.pack(layer, option.encoding, M4.code, option.scratch_bytes)
    (run,) = emulator.run_layers(M4, [(blob, inputs.tobytes())])
    assert run.output == reference.run(layer, inputs).tobytes()
    return run.cycles


@cache
def fastest(group, name, zeros, bits):
    """The least cycles of the two formats with values of that width that the planner rates best."""
    layer, inputs = build(group, name, zeros, bits)
    options = [o for o in packed_options(layer, M4) if o.encoding.scheme.has_nibbles == (bits == 4)]
    return min(cycles(layer, inputs, o) for o in sorted(options, key=lambda o: o.cycles)[:2])


def within(share):
    return judged(f"{share:.2f}", share <= MOST_TIME, MOST_TIME)


def speeds(models):
    header("Layers, in the fastest four-bit format", *(f"{zeros:.0%} zeros" for zeros in ZEROS))
    for group, names in layer_set.SHAPES.items():
        shares = [[fastest(group, n, z, 4) / fastest(group, n, z, 8) for n in names] for z in ZEROS]
        row(group, *(within(geometric_mean(each)) for each in shares))


def default(models):
    header("Layers, by default at 50% zeros", "Formats", "Cycles")
    for group, names in layer_set.SHAPES.items():
        chosen, shares = set(), []
        for name in names:
            layer, inputs = build(group, name, 0.5, 4)
            result = tflm_sparse.convert(write(layers.one_op_model(layer)), verify=False)
            (choice,) = result.plan.choices
            chosen.add(choice.encoding)
            shares.append(cycles(layer, inputs, choice) / fastest(group, name, 0.5, 8))
        labels = ", ".join(sorted({encoding.label for encoding in chosen}))
        are_small = all(encoding.scheme.has_nibbles for encoding in chosen)
        row(group, judged(labels, are_small, "four bits"), within(geometric_mean(shares)))


if __name__ == "__main__":
    run_sections(__doc__, {"speeds": speeds, "default": default})
