"""The int16x8 and float32 loops, on more shapes and at more limits than the other tests reach."""

from dataclasses import replace

import numpy as np
import pytest
from builders import random_input, random_layer
from kernel_cases import Case, random_case

from tflm_sparse.ops.layers import Kind, Precision
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import emulator, host
from tflm_sparse.targets.cores import TARGETS

TYPES = Precision.INT16X8, Precision.FLOAT32
CORES = ["cortex-m0plus", "cortex-m3", "cortex-m4", "cortex-m55", "rv32imc"]


def seeded(count, first):
    for seed in range(first, first + count):
        for precision in TYPES:
            yield random_case(seed, Scheme.DENSE, precision)
            yield random_case(seed, Scheme.TAPS, precision, Kind.DEPTHWISE_CONV_2D)


def largest_sums():
    """Every product is the largest, in windows on each side of what 32 bits are trusted with."""
    shapes = [
        *({"channels": columns, "batches": 5} for columns in (255, 256, 257, 513, 4100)),
        {"kind": Kind.DEPTHWISE_CONV_2D, "channels": 13, "size": 17, "kernel": 16},
        {"kind": Kind.DEPTHWISE_CONV_2D, "channels": 5, "size": 24, "kernel": 23},
    ]
    for number, shape in enumerate(shapes):
        layer = random_layer(precision=Precision.INT16X8, rows=13, same_padding=False, **shape)
        q = layer.quantization
        q = replace(q, weight_scales=q.weight_scales / np.sqrt(layer.columns) / 4)
        bias = np.resize([2**29 - 1, -(2**29), 2**29, -(2**29) - 1, 0], layer.rows)
        layer = replace(layer, weights=np.full_like(layer.weights, -128), bias=bias, quantization=q)
        encoding = Encoding(Scheme.TAPS if "kind" in shape else Scheme.DENSE)
        for value in -32768, 32767:
            values = np.full_like(random_input(layer), value)
            yield Case(layer, encoding, number % 2 * 8 * layer.columns, values)


def odd_finishes():
    """Both roundings, with scales from tiny to over one, and with and without a zero point."""
    for seed in range(16):
        options = {"wide": seed % 2 == 0, "activation": seed // 2 % 4, "batches": 5}
        layer = random_layer(seed, precision=Precision.INT16X8, rows=22, channels=5, **options)
        q = layer.quantization
        scales = np.float32(q.input_scale / q.output_scale * 2.0 ** np.arange(-19, 3))
        q = replace(q, weight_scales=scales, output_zero_point=seed // 8 * 7)
        layer = replace(layer, quantization=q, bias=layer.bias // 64)
        yield Case(layer, Encoding(Scheme.DENSE), 0, random_input(layer, seed) >> 2 * (seed % 5))


def test_host_loops_equal_the_reference():
    for case in (*seeded(150, 1000), *largest_sums(), *odd_finishes()):
        case.check(host.run_packed(case.blob, case.input))


@pytest.mark.parametrize("core", CORES)
def test_emulated_loops_equal_the_reference(core):
    target = TARGETS[core]
    count = 40 if target.unit == "cycles" else 8
    chosen = [*seeded(count, 2000 * target.code), *largest_sums(), *odd_finishes()]
    runs = emulator.run_layers(target, [(case.blob, case.input.tobytes()) for case in chosen])
    for case, run in zip(chosen, runs, strict=True):
        case.check(run.output)


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m55"])
def test_a_nan_goes_through_the_limits(core):
    layer = random_layer(precision=Precision.FLOAT32, batches=5, zeros=0, activation=3)
    values = random_input(layer)
    values[1::3, 0] = np.nan
    case = Case(layer, Encoding(Scheme.DENSE), 0, values)
    (run,) = emulator.run_layers(TARGETS[core], [(case.blob, values.tobytes())])
    case.check(run.output)
    assert np.isnan(np.frombuffer(run.output, np.float32)).sum() == 2 * layer.rows
