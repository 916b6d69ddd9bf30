"""Plots size and Cortex-M speed against sparsity, for every format.

    python benchmarks/sweep.py [--target CORE] [-o docs/sweep.png]

Each format holds a 1x1 conv and a FullyConnected layer of the layer set, pruned in the pattern
that it is meant for, and runs under QEMU. Half of its inputs are zero.
"""

import argparse

import baselines
import layer_set
import matplotlib.pyplot as plt
import numpy as np

from tflm_sparse import packed
from tflm_sparse.ops.layers import reference
from tflm_sparse.packed import formats, one_pixel
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import emulator
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import TARGETS

CONV, FC = ("1x1", "pw6x6_128_128"), ("fc", "fc512x512")
ZEROS = (0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98)
EIGHT_BITS = {scheme for scheme in Scheme if not (scheme.has_nibbles or scheme.is_for_one_pixel)}
PLAIN = sorted(EIGHT_BITS - {Scheme.TAPS, Scheme.BLOCK, Scheme.QUAD, Scheme.NM})
SERIES = {
    **{Encoding(s).label: [(Encoding(s), zeros) for zeros in ZEROS] for s in PLAIN},
    **{
        Encoding(Scheme.BLOCK, block).label: [(Encoding(Scheme.BLOCK, block), z) for z in ZEROS]
        for block in ((1, 4), (4, 1), (1, 16))
    },
    "nm": [(Encoding(Scheme.NM, (n, m)), 1 - n / m) for n, m in ((2, 4), (1, 4), (1, 8), (1, 16))],
}


def pruned(shape, encoding, zeros):
    if encoding.scheme is not Scheme.NM:
        return layer_set.build(*shape, zeros, encoding.block)
    (layer, inputs), (n, m) = layer_set.build(*shape, 0), encoding.block
    groups = layer.weights.reshape(-1, m)
    np.put_along_axis(groups, abs(groups).argsort(axis=1)[:, :-n], 0, axis=1)
    return layer, inputs


def as_converted(layer, encoding, target):
    """The packed layer with ample scratch, in the layout for one pixel if it has one."""
    stored = next(iter(one_pixel.counterparts(layer, [encoding])), encoding)
    header = packed.make_header(layer, stored, target.code, 0)
    calls = costs.LayerCalls(header, one_pixel.size(layer, stored).entries, target)
    return packed.pack(layer, stored, target.code, calls.scratch_sizes()[-1])


def measure(shape, points, target):
    """Bytes for each weight, and the speed-up over CMSIS-NN, at each point."""
    built = [(*pruned(shape, encoding, zeros), encoding) for encoding, zeros in points]
    cases = [(as_converted(x, e, target), v.tobytes()) for x, v, e in built]
    baseline = layer_set.baseline(target)[shape[1]]
    sizes, speeds = [], []
    for (layer, inputs, encoding), run in zip(
        built, emulator.run_layers(target, cases), strict=True
    ):
        if run.output != reference.run(layer, inputs).tobytes():
            raise SystemExit(f"{encoding.label} gave a wrong result on {shape[1]}")
        sizes.append(len(formats.encode(layer.weights, encoding)) / layer.weights.size)
        speeds.append(baseline / getattr(run, target.unit))
    return sizes, speeds


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--target", choices=baselines.CORES, default="cortex-m4")
    parser.add_argument("-o", "--output", default="docs/sweep.png")
    arguments = parser.parse_args()
    target = TARGETS[arguments.target]

    figure, axes = plt.subplots(1, 3, figsize=(13, 4.6), layout="constrained")
    for number, (label, points) in enumerate(SERIES.items()):
        _, conv = measure(CONV, points, target)
        sizes, fc = measure(FC, points, target)
        style = {"color": f"C{number % 10}", "linestyle": "-" if number < len(PLAIN) else "--"}
        for plot, values in zip(axes, (sizes, conv, fc), strict=True):
            plot.plot([100 * zeros for _, zeros in points], values, ".", label=label, **style)
    unit = "modelled cycles" if target.unit == "cycles" else "instructions"
    titles = "Bytes for each weight, 512x512", "1x1 conv, 6x6x128 to 128", "FullyConnected, 512x512"
    for plot, title in zip(axes, titles, strict=True):
        plot.set(title=title, xlabel="zeros, %", yscale="log")
        plot.yaxis.set_major_locator(plt.FixedLocator([0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20]))
        plot.yaxis.set_major_formatter("{x:g}")
        plot.minorticks_off()
        plot.axhline(1, color="black", linewidth=0.8)
        plot.grid(alpha=0.3)
    axes[1].set_ylabel(f"speed-up over CMSIS-NN ({target.name}, {unit})")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(arguments.output, dpi=90)


if __name__ == "__main__":
    main()
