"""Runs one seeded layer under QEMU, and prints its cost by function beside its estimate.

    python benchmarks/profile_layer.py CONV_2D CSR8 size=16 kernel=3 channels=32 rows=32 zeros=0.8

The settings are those of `random_layer` in seeded_layers.py. The build has only the switches that
the call needs, and the output is checked against the reference.
"""

import argparse
import ast

import numpy as np
from seeded_layers import random_input, random_layer

from tflm_sparse import packed
from tflm_sparse.ops.layers import Kind, Precision, reference
from tflm_sparse.packed import formats
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import emulator
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import DEFAULT_TARGET, EMULATED, TARGETS


def parse():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kind", choices=Kind.__members__)
    parser.add_argument("scheme", choices=Scheme.__members__)
    parser.add_argument("settings", nargs="*", metavar="NAME=VALUE")
    parser.add_argument("--type", choices=Precision.__members__, default="INT8")
    parser.add_argument("--target", choices=EMULATED, default=DEFAULT_TARGET.name)
    parser.add_argument("--band", type=int, help="rows in the call, from the middle (default: all)")
    parser.add_argument("--scratch", type=int, help="bytes (default: the most worth trying)")
    return parser.parse_args()


def main():
    arguments = parse()
    pairs = (setting.split("=") for setting in arguments.settings)
    settings = {name: ast.literal_eval(value) for name, value in pairs}
    settings["nibbles"] = settings.get("nibbles", Scheme[arguments.scheme].has_nibbles)
    layer = random_layer(0, Kind[arguments.kind], Precision[arguments.type], **settings)
    encoding = Encoding(Scheme[arguments.scheme], settings.get("nm", settings.get("block", (1, 1))))
    target = TARGETS[arguments.target]
    blob = packed.pack(layer, encoding, target.code)
    header = packed.read_header(blob)
    entries = formats.size(formats.Matrix(layer.weights), encoding).entries
    calls = costs.LayerCalls(header, entries, target)
    rows = arguments.band or calls.rows
    scratch = calls.scratch_sizes(rows)[-1] if arguments.scratch is None else arguments.scratch
    first, values = (calls.rows - rows) // 2, random_input(layer)

    span = packed.layer_shape(header).inputs[0].span(first, rows)
    case = blob, values.tobytes()[slice(*span)], emulator.Call(first, rows, scratch)
    features = calls.features(rows, scratch, first)
    (run,) = emulator.run_layers(target, [case], features=features)
    wanted = reference.run(layer, values).reshape(calls.rows, -1)[first : first + rows].ravel()
    np.testing.assert_allclose(np.frombuffer(run.output, wanted.dtype), wanted, atol=1e-4)

    macs = layer.macs * rows // calls.rows
    print(f"{run.cycles:,} {target.unit} (estimated: {calls.cycles(rows, scratch):,})")
    print(f"{run.cycles / macs:.2f} a dense MAC, {run.cycles / wanted.size:.1f} an output")
    code = emulator.kernel_bytes(target, features)
    print(f"bytes: {scratch:,} of scratch, {run.stack_bytes:,} of stack, {code:,} of code")
    for name, cost in run.profile.items():
        print(f"{cost:12,} {cost / run.cycles:6.1%}  {name}")


if __name__ == "__main__":
    main()
