"""The depthwise loops on every small geometry and every exponent that they treat differently."""

import os
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest
from builders import random_input, random_layer
from fitting import choose
from kernel_cases import Case

from tflm_sparse import packed
from tflm_sparse.model import Activation
from tflm_sparse.ops.layers import Kind, arithmetic, reference
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import emulator, host
from tflm_sparse.run.parity import stress
from tflm_sparse.targets import loops
from tflm_sparse.targets.cores import TARGETS
from tflm_sparse.targets.flash import Flash

CORES = ["cortex-m0plus", "cortex-m3", "cortex-m4", "cortex-m55", "rv32imc"]
WINDOWS = int(os.environ.get("DEPTHWISE_WINDOWS", "250"))
TAPS = Encoding(Scheme.TAPS)
OUTPUTS = [(-128, Activation.NONE), (5, Activation.RELU), (-3, Activation.NONE)]
"""Zero points and activations: negative results saturate, are clamped, or count."""


def depthwise(seed, output=OUTPUTS[0], **options):
    zero_point, activation = output
    options = {"kernel": 3, "channels": 2, "zeros": 0, "activation": activation, **options}
    layer = random_layer(seed, Kind.DEPTHWISE_CONV_2D, **options)
    return replace(layer, quantization=replace(layer.quantization, output_zero_point=zero_point))


def geometry_cases():
    sides = 2, 3, 4, 5, 7, 11, 20
    strides = 1, 2, (2, 1), (3, 2)
    for seed, (height, width, stride, same) in enumerate(product(sides, sides, strides, (1, 0))):
        if same or min(height, width) >= 3:
            options = {"size": (height, width), "stride": stride, "same_padding": bool(same)}
            layer = depthwise(seed, OUTPUTS[seed % 3], multiplier=1 + (seed % 7 == 0), **options)
            yield Case(layer, TAPS, 0, random_input(layer, seed))


def exponent_cases():
    """A row for each exponent. Powers of two and tiny weights put many sums on rounding ties."""
    exponents = np.arange(-26, 9)
    shapes = {"size": 3}, {"size": 6}, {"size": 8, "stride": 2}, {"size": 4, "kernel": (2, 3)}
    shapes += ({"size": 3, "same_padding": False},)
    for seed, (output, shape, ties) in enumerate(product(OUTPUTS, shapes, (True, False))):
        layer = depthwise(seed, output, channels=len(exponents), **shape)
        rng, q = np.random.default_rng(seed), layer.quantization
        scales = 2.0**exponents * (0.5 if ties else rng.uniform(0.5, 1, layer.rows))
        q = replace(q, input_scale=1.0, output_scale=1.0, weight_scales=np.float32(scales))
        weights = layer.weights >> np.clip(exponents + 7, 0, 7).astype(np.int8)[:, None]
        bias = np.int64(rng.uniform(-1, 1, layer.rows) * np.minimum(2.0 ** (5 - exponents), 4e6))
        layer = replace(layer, weights=weights, bias=bias, quantization=q)
        assert (arithmetic.multipliers(layer)[1] == exponents).all()
        near_zero = np.int8(random_input(layer, seed) // 32 + q.input_zero_point)
        extremes = stress.extremes(layer, stress.pattern(layer, 0))
        for values in (random_input(layer, seed), near_zero, *extremes):
            yield Case(layer, TAPS, 0, values)


def large_bias_cases():
    """Biases up to the ends of 32 bits, with scales that keep the outputs in range or do not."""
    exponents = np.repeat(np.arange(-32, 2), 2)
    shapes = {"size": 5}, {"size": 7, "stride": 2}, {"size": 7, "kernel": 5}
    shapes += {"size": (5, 1), "kernel": (5, 1), "same_padding": False}, {"size": 3}
    for seed, (output, shape) in enumerate(product(OUTPUTS, shapes)):
        layer = depthwise(seed, output, channels=len(exponents), **shape)
        rng = np.random.default_rng(seed)
        scales = np.float32(2.0**exponents * rng.uniform(0.5, 1, layer.rows))
        q = replace(layer.quantization, input_scale=1.0, output_scale=1.0, weight_scales=scales)
        sizes = np.where(np.arange(layer.rows) % 2, 2.0**28, 2.0 ** (7 - exponents))
        bias = np.int64(rng.uniform(-1, 1, layer.rows) * np.minimum(sizes, 2.0**31 - 2**21))
        layer = replace(layer, bias=bias, quantization=q)
        yield Case(layer, TAPS, 0, random_input(layer, seed))


def streaming_cases():
    """One window, with no padding."""
    sizes = (1, 1), (2, 1), (13, 1), (1, 8), (7, 7)
    for seed, (size, channels) in enumerate(product(sizes, (3, 4, 5, 11, 32))):
        options = {"size": size, "kernel": size, "same_padding": False, "channels": channels}
        layer = depthwise(seed, OUTPUTS[seed % 3], per_channel=seed % 4 > 0, **options)
        yield Case(layer, TAPS, 0, random_input(layer, seed))


def window_case(seed):
    """Any window, with any padding, and a few rows that are wide in each way."""
    rng = np.random.default_rng(seed)
    pick = partial(choose, rng)
    sides = 1, 2, 3, 4, 5, 6, 7, 13, 25
    kernel = pick(3, 3, 3, 5, 7, pick(*product(range(1, 10), repeat=2)), (1, pick(3, 10, 17, 64)))
    options = {
        "size": pick((pick(*sides), pick(*sides)), (pick(*sides), pick(*sides)), (1, 400), (90, 1)),
        "kernel": pick(kernel, kernel, np.flip(kernel).tolist()),
        "stride": pick(1, 1, 1, 2, 2, (1, 2), (2, 1), 3),
        "dilation": pick(*[1] * 6, 2, (1, 3)),
        "channels": pick(1, 2, 3, 5, 7, 8, 9, 16, 18, 23, 37),
        "multiplier": pick(*[1] * 8, 2, 5),
        "batches": pick(1, 1, 1, 2),
        "per_channel": pick(True, True, True, False),
    }
    layer = depthwise(rng, pick(*OUTPUTS), **options)
    g, q = layer.geometry, layer.quantization
    if pick(0, 0, 1):
        padding = tuple(pick(0, 1, 1, 2, g.reach(axis)) for axis in (0, 1))
        output = tuple(max(1, length + pick(-1, 0, 1, 2)) for length in g.output)
        layer = replace(layer, geometry=replace(g, padding=padding, output=output))
    scales, bias = q.weight_scales.copy(), layer.bias.copy()
    for row in rng.integers(layer.rows, size=pick(0, 0, 1, 3)):
        scales[row % len(scales)] *= 2.0 ** pick(-40, -15, 7, 9)
        bias[row] += pick(0, 0, 1, -1) << 24
    layer = replace(layer, bias=bias, quantization=replace(q, weight_scales=scales))
    if layer.macs > 150_000 or packed.why_unpackable(layer):
        return window_case(seed + 1_000_003)
    return Case(layer, TAPS, 0, random_input(layer, rng))


@pytest.fixture(scope="module")
def cases():
    windows = map(window_case, range(WINDOWS))
    whole_images = [depthwise(0, output, size=3, channels=260) for output in OUTPUTS]
    images = (Case(layer, TAPS, 0, random_input(layer)) for layer in whole_images)
    named = *geometry_cases(), *exponent_cases(), *large_bias_cases(), *streaming_cases()
    return [*named, *windows, *images]


def test_host_loops_equal_the_reference(cases):
    for case in cases:
        case.check(host.run_packed(case.blob, case.input))


@pytest.mark.parametrize("core", CORES)
def test_emulated_loops_equal_the_reference(core, cases):
    runs = emulator.run_layers(TARGETS[core], [(case.blob, case.input.tobytes()) for case in cases])
    for case, run in zip(cases, runs, strict=True):
        case.check(run.output)


@pytest.mark.parametrize("core", CORES[1:])
def test_every_loop_runs_in_place_on_either_side(core, cases):
    rng, chosen, requests = np.random.default_rng(0), [], []
    for case in cases:
        g = case.layer.geometry
        if case.layer.rows == g.channels > 4:
            shift = 4 * int(rng.integers(1, (g.channels + 3) // 4))
            call = emulator.Call(scratch_bytes=shift * g.pixels, shift=choose(rng, shift, -shift))
            chosen.append(case)
            requests.append((case.blob, case.input.tobytes(), call))
    for case, run in zip(chosen, emulator.run_layers(TARGETS[core], requests), strict=True):
        case.check(run.output)


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m55"])
def test_rows_with_a_large_bias_take_a_tuned_loop(core):
    layers = [depthwise(0, size=12, channels=3, kernel=kernel) for kernel in (3, 5)]
    layers += [replace(layer, bias=layer.bias + (1 << 26)) for layer in layers]
    requests = [(packed.pack(x, TAPS, 0), random_input(x).tobytes()) for x in layers]
    cycles = np.array([run.cycles for run in emulator.run_layers(TARGETS[core], requests)])
    assert (cycles[2:] < 1.6 * cycles[:2]).all()


@pytest.mark.parametrize("options", [{}, {"stride": 2}, {"kernel": 5}, {"kernel": (9, 1)}])
def test_the_work_of_a_row_fits_a_small_flash_cache(options):
    """If it does, more rows bring no more misses of code."""
    target = TARGETS["cortex-m4"].with_flash(Flash(5, 1024))
    layers = [depthwise(0, size=12, channels=channels, **options) for channels in (32, 96)]
    layers = [replace(x, quantization=replace(x.quantization, input_scale=0.2)) for x in layers]
    requests = [(packed.pack(x, TAPS, 0), random_input(x).tobytes()) for x in layers]
    few, many = emulator.run_layers(target, requests, features=loops.features(requests[0][0]))
    assert many.stalls.code - few.stalls.code < 0.01 * (many.cycles - few.cycles)


@pytest.mark.parametrize("core", ["cortex-m3", "cortex-m4"])
def test_bands_of_one_line_slide_even_at_the_edges(core):
    requests, expected = [], []
    shapes = product((2, 3, 4), (3, 6), (1, 2), OUTPUTS)
    for seed, (height, width, stride, output) in enumerate(shapes):
        layer = depthwise(seed, output, size=(height, width + stride), stride=stride, channels=5)
        case = Case(layer, TAPS, 0, random_input(layer, seed))
        shape = packed.layer_shape(packed.read_header(case.blob))
        for line, wanted in enumerate(reference.run(layer, case.input)[0]):
            values = case.input.tobytes()[slice(*shape.inputs[0].span(line, 1))]
            requests.append((case.blob, values, emulator.Call(line, 1)))
            expected.append(wanted.tobytes())
    runs = emulator.run_layers(TARGETS[core], requests)
    assert [run.output for run in runs] == expected
    assert all(any("slide" in name for name in run.profile) for run in runs)


@pytest.mark.parametrize("core", ["cortex-m3", "cortex-m4"])
@pytest.mark.parametrize(
    ("options", "scheme"),
    [
        ({"size": 2}, Scheme.TAPS),
        ({"size": 3}, Scheme.TAPS),
        ({"size": (2, 9)}, Scheme.TAPS),
        ({"size": 9, "stride": 2, "zeros": 0.7}, Scheme.BITMAP),
    ],
)
def test_a_build_with_only_the_layers_features_takes_the_same_loop(core, options, scheme):
    target, layer = TARGETS[core], depthwise(0, channels=32, **options)
    blob = packed.pack(layer, Encoding(scheme), target.code)
    case = blob, random_input(layer).tobytes()
    (whole,) = emulator.run_layers(target, [case])
    (listed,) = emulator.run_layers(target, [case], features=loops.features(blob))
    assert listed.output == whole.output
    assert listed.instructions < 1.1 * whole.instructions
