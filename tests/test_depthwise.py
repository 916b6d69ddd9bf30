"""The depthwise loops on every small geometry and every exponent that they treat differently."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from builders import random_input, random_layer
from kernel_cases import Case

from tflm_sparse import packed
from tflm_sparse.model import Activation
from tflm_sparse.ops.layers import Kind, arithmetic, reference
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import emulator, host
from tflm_sparse.run.parity import stress
from tflm_sparse.targets import loops
from tflm_sparse.targets.cores import TARGETS

CORES = ["cortex-m0plus", "cortex-m3", "cortex-m4", "cortex-m55"]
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


@pytest.fixture(scope="module")
def cases():
    return [*geometry_cases(), *exponent_cases()]


def test_host_loops_equal_the_reference(cases):
    for case in cases:
        case.check(host.run_packed(case.blob, case.input))


@pytest.mark.parametrize("core", CORES)
def test_emulated_loops_equal_the_reference(core, cases):
    runs = emulator.run_layers(TARGETS[core], [(case.blob, case.input.tobytes()) for case in cases])
    for case, run in zip(cases, runs, strict=True):
        case.check(run.output)


@pytest.mark.parametrize("core", ["cortex-m3", "cortex-m4"])
def test_bands_of_one_line_slide_even_at_the_edges(core):
    requests, expected = [], []
    shapes = product((1, 2, 3, 4), (3, 6), (1, 2), OUTPUTS)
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
    assert all("tfs_slide_rows" in run.profile for run in runs)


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
