"""What `convert` costs on this machine, and how fast its result runs in the Python interpreter.

    python benchmarks/host.py models/mobilenetv2.tflite

It exits 1 if that model takes too long, or if the time grows too fast with a model's depth.
"""

import argparse
import os
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
from seeded_layers import random_layer

import tflm_sparse
from tflm_sparse.model import Activation, read, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Geometry, Kind, Layer, Precision, Quantization
from tflm_sparse.run.parity import inputs

REPEATS = 3
MOST_SECONDS = 6
MOST_GROWTH = 10
"""The most time that 1,000 operators may take, as a multiple of the time for 100."""


def convert_cost(model, output, *options):
    """The best wall and CPU seconds, child included, and the larger process's peak in MB."""
    command = [sys.executable, "-m", "tflm_sparse", "convert", model, "-o", output, *options]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    runs = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        pid = os.posix_spawn(sys.executable, command, os.environ, file_actions=quiet)
        _, status, used = os.wait4(pid, 0)
        if status:
            sys.exit(f"converting {model} failed")
        wall, cpu = time.perf_counter() - start, used.ru_utime + used.ru_stime
        runs.append((wall, cpu, used.ru_maxrss / 1000))
    return np.min(runs, axis=0)


def report(job, cost):
    """Prints a cost, and returns its CPU seconds."""
    print("{}: {:.1f} s, {:.1f} s of CPU, {:.0f} MB".format(job, *cost), flush=True)
    return cost[1]


def inference_seconds(model):
    interpreter = tflm_sparse.interpreter(model)
    for index, values in enumerate(inputs.for_model(read(model), steps=1)[0]):
        interpreter.set_input(values, index)
    return min(timeit.repeat(interpreter.invoke, timer=time.process_time, number=1, repeat=7))


def fully_connected(rows, columns=2000):
    """A model of one layer with 80% zeros."""
    rng = np.random.default_rng(0)
    weights = rng.integers(-127, 128, (rows, columns), np.int8)
    weights *= rng.integers(0, 5, weights.shape, np.int8) == 0
    scales = Quantization(0.05, 0, 0.05, 0, np.full(rows, 2e-4, np.float32))
    kind, bias, geometry = Kind.FULLY_CONNECTED, np.zeros(rows, np.int64), Geometry(1, columns)
    layer = Layer(kind, Precision.INT8, weights, bias, geometry, Activation.NONE, scales)
    return write(layers.one_op_model(layer))


def deep(count):
    """A model of so many small layers, one after another."""
    kinds = Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D
    shape = {"rows": 16, "channels": 16, "size": 12, "zeros": 0.5}
    made = [random_layer(n, kinds[n % 2], kernel=1 + n % 2 * 2, **shape) for n in range(count)]
    model = layers.one_op_model(made[0])
    main = model.subgraphs[0]
    for layer in made[1:]:
        output = layers.activations(layer)[1]
        main.operators.append(layers.to_operator(layer, main.outputs[0], output))
        main.outputs = [output]
    return write(model)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    model = parser.parse_args().model
    with tempfile.TemporaryDirectory() as folder:
        output, made = Path(folder, "out.tflite"), Path(folder, "made.tflite")
        report("convert --no-verify", convert_cost(model, output, "--no-verify"))
        seconds = report("convert", convert_cost(model, output))
        dense, sparse = map(inference_seconds, (model, output))
        print(f"inference: {dense * 1e3:.1f} -> {sparse * 1e3:.1f} ms, {dense / sparse:.1f}x")
        for rows in (2000, 20_000):
            made.write_bytes(fully_connected(rows))
            report(f"convert, {rows * 2000:,} weights", convert_cost(made, output))
        times = []
        for count in (100, 1000):
            made.write_bytes(deep(count))
            times.append(report(f"convert, {count:,} operators", convert_cost(made, output)))
    sys.exit(bool(seconds > MOST_SECONDS or times[1] > MOST_GROWTH * times[0]))


if __name__ == "__main__":
    main()
