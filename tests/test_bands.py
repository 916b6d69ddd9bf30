"""A layer as a record: any band of its rows, over any geometry, at any alignment, and in place."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from builders import random_input, random_layer
from kernel_cases import Case, cases

from tflm_sparse import packed
from tflm_sparse.ops.layers import Kind, Precision, reference
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import emulator
from tflm_sparse.run.emulator import Call
from tflm_sparse.run.host.library import CShape, library
from tflm_sparse.targets.cores import TARGETS

CORES = ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc"]


def repadded(case, rng):
    """Half of the windowed cases get any padding and output size, as a folded PAD gives them."""
    g = case.layer.geometry
    if case.layer.kind is Kind.FULLY_CONNECTED or rng.integers(2):
        return case
    if case.encoding.scheme.is_for_one_pixel:
        return case
    padding = tuple(int(rng.integers(g.reach(axis) + 2)) for axis in (0, 1))
    output = tuple(max(1, side + int(rng.integers(-2, 4))) for side in g.output)
    layer = replace(case.layer, geometry=replace(g, padding=padding, output=output))
    return replace(case, layer=layer)


def one_line_cases():
    for seed, kind in enumerate([Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D] * 6):
        shape = {"size": (1, 37), "kernel": (1, 2 + seed % 4), "stride": (1, 1 + seed % 3)}
        layer = random_layer(seed, kind, channels=6, **shape)
        scheme = Scheme.CSR8 if kind is Kind.CONV_2D else Scheme.TAPS
        yield Case(layer, Encoding(scheme), 16 * layer.columns, random_input(layer, seed))


def varied_cases(count, first):
    rng = np.random.default_rng(first)
    return [repadded(case, rng) for case in (*cases(count, first), *one_line_cases())]


def assert_same(output, expected, case, call):
    got = np.frombuffer(output, expected.dtype)
    label = f"{case.encoding} {case.layer.rows} rows {case.layer.geometry} {call}"
    if case.layer.quantization is None:
        np.testing.assert_allclose(got, expected, atol=1e-4, err_msg=label)
    else:
        np.testing.assert_array_equal(got, expected, label)


def test_python_and_c_describe_the_same_shape():
    for case in varied_cases(16, 0):
        blob, found = np.frombuffer(case.blob, np.uint8).copy(), CShape()
        library().tfs_layer_describe(blob.ctypes.data, found)
        shape = packed.layer_shape(packed.read_header(blob.tobytes()))
        assert (found.rows, found.inputs, found.carried_bytes) == (shape.rows, 1, 0)
        for c, python in (found.input[0], shape.inputs[0]), (found.output, shape.output):
            assert tuple(getattr(c, name) for name, _ in c._fields_) == astuple(python)


def test_a_band_header_is_the_layer_of_those_rows():
    rng = np.random.default_rng(0)
    for case in varied_cases(4, 50):
        header = packed.read_header(case.blob)
        call, values, expected = random_band(case, rng)
        geometry = packed.band_header(header, call.first, call.count).geometry
        if values:
            band = replace(case.layer, geometry=geometry, kind=Kind.CONV_2D)
            output = reference.run(band, np.frombuffer(values, case.input.dtype))
            assert_same(output.tobytes(), expected, case, call)
        else:
            assert 0 in geometry.input


def random_band(case, rng):
    shape = packed.layer_shape(packed.read_header(case.blob))
    first = int(rng.choice([0, shape.rows - 1, rng.integers(shape.rows)]))
    count = int(rng.choice([1, shape.rows - first, rng.integers(shape.rows - first) + 1]))
    offset = int(rng.integers(4)) * shape.output.alignment
    call = Call(first, count, case.layer.columns * int(rng.choice([0, 1, 5, 16, 40])), offset)
    values = case.input.tobytes()[slice(*shape.inputs[0].span(first, count))]
    expected = reference.run(case.layer, case.input).reshape(shape.rows, -1)
    return call, values, expected[first : first + count].ravel()


@pytest.mark.parametrize("core", CORES)
def test_any_band_is_exact(core):
    target = TARGETS[core]
    rng, chosen = np.random.default_rng(target.code), varied_cases(32, 7000 + 100 * target.code)
    bands = [random_band(case, rng) for case in chosen]
    calls = [(c.blob, values, call) for c, (call, values, _) in zip(chosen, bands, strict=True)]
    runs = emulator.run_layers(target, calls)
    for case, (call, _, expected), run in zip(chosen, bands, runs, strict=True):
        assert_same(run.output, expected, case, call)


@pytest.mark.parametrize("core", CORES)
def test_depthwise_runs_in_place_a_few_channels_aside(core):
    rng, chosen, calls = np.random.default_rng(1), [], []
    for seed in range(60):
        layer = random_layer(
            rng,
            Kind.DEPTHWISE_CONV_2D,
            Precision(max(0, seed % 6 - 3)),
            channels=int(rng.integers(5, 45)),
            zeros=0.3,
            batches=1 + (seed % 7 == 0),
            size=int(rng.choice([2, 3, 7, 18])),
            kernel=int(rng.choice([1, 3, 3, 5])),
            stride=int(rng.choice([1, 1, 2])),
            activation=int(rng.integers(4)),
        )
        scheme = Scheme.TAPS if seed % 5 else Scheme.BITMAP
        case = repadded(Case(layer, Encoding(scheme), 0, random_input(layer, rng)), rng)
        shift = 4 * int(rng.integers(1, (layer.rows + 3) // 4)) * case.input.itemsize
        scratch, offset = shift * case.layer.geometry.pixels, seed % 4 * case.input.itemsize
        chosen.append(case)
        calls.append(Call(0, 0, scratch, offset, shift * int(rng.choice([-1, 1]))))
    requests = [(c.blob, c.input.tobytes(), call) for c, call in zip(chosen, calls, strict=True)]
    for case, run in zip(chosen, emulator.run_layers(TARGETS[core], requests), strict=True):
        case.check(run.output)
