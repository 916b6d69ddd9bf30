"""The DSP panel driver, whose sums share 64 bits between three."""

from dataclasses import replace

import numpy as np
from builders import random_input, random_layer
from kernel_cases import Case, random_case
from test_bands import assert_same, random_band, repadded

from tflm_sparse import packed
from tflm_sparse.ops.layers import Kind
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.packed.stretches import longest_stretch, stretch_for
from tflm_sparse.run import emulator
from tflm_sparse.targets import costs, loops
from tflm_sparse.targets.cores import TARGETS
from tflm_sparse.targets.loops.panels import PanelPlan

M4 = TARGETS["cortex-m4"]
DENSE, BITMAP = Encoding(Scheme.DENSE), Encoding(Scheme.BITMAP)
LOOP = "tfs_dsp_multiply_panels"


def test_any_band_is_exact_in_any_scratch_and_runs_as_planned():
    rng, chosen, taken = np.random.default_rng(0), [], 0
    for seed in range(800):
        scheme = packed.STRETCHED[seed % len(packed.STRETCHED)]
        case = repadded(random_case(seed, scheme, kind=Kind.CONV_2D), rng)
        if case.layer.macs > 400_000 or not stretch_for(case.layer, case.encoding):
            continue
        call, values, expected = random_band(case, rng)
        calls = costs.LayerCalls(packed.read_header(case.blob), 0, M4)
        scratch = rng.choice(calls.scratch_sizes(call.count)[-6:]) + rng.choice([0, 0, -1, 100])
        call = replace(call, scratch_bytes=max(int(scratch), 0))
        plan = loops.plan(calls.call(call.count, call.scratch_bytes, call.first))
        chosen.append((case, values, call, expected, isinstance(plan, PanelPlan)))
    runs = emulator.run_layers(M4, [(case.blob, values, call) for case, values, call, *_ in chosen])
    for (case, _, call, expected, is_planned), run in zip(chosen, runs, strict=True):
        assert_same(run.output, expected, case, call)
        assert (LOOP in run.profile) == is_planned
        taken += is_planned
    assert taken > 60


def assert_exact_in_panels(cases):
    runs = emulator.run_layers(M4, [(case.blob, case.input.tobytes()) for case in cases])
    for case, run in zip(cases, runs, strict=True):
        case.check(run.output)
        assert LOOP in run.profile


def at_the_limit(columns, total, signs):
    """Each row's weights have one sign, and magnitudes that add up to `total`."""
    layer = random_layer(rows=len(signs), channels=columns, batches=8, bias=False)
    magnitudes = total // columns + (np.arange(columns) < total % columns)
    q = replace(layer.quantization, input_zero_point=0, output_zero_point=0)
    scale = q.output_scale / q.input_scale / total
    q = replace(q, weight_scales=np.full(len(signs), scale * 0.9, np.float32))
    return replace(layer, weights=np.outer(signs, magnitudes).astype(np.int8), quantization=q)


def test_the_largest_sums_that_a_stretch_allows_are_exact():
    signs = [1, 1, -1, -1, 1, -1, -1, 1]
    shapes = (80, 8191), (80, 8192), (160, 2 * 8190), (1000, 127_000)
    layers = [at_the_limit(*shape, signs) for shape in shapes]
    assert [longest_stretch(layer) for layer in layers] == [5, 4, 4, 4]
    cases = []
    for layer in layers:
        for pixels in np.random.default_rng(0).choice([-128, 127], (6, 8, 1)):
            values = np.broadcast_to(np.int8(pixels), (8, layer.columns)).copy()
            cases.append(Case(layer, DENSE, 64 * layer.columns, values))
    assert_exact_in_panels(cases)


def test_a_stretch_holds_for_taps_in_either_order():
    layer = random_layer(0, Kind.CONV_2D, rows=1, channels=32, kernel=3)
    weights = np.zeros((3, 3, 32), np.int8)
    weights[:, 0] = 100
    assert longest_stretch(replace(layer, weights=weights.reshape(1, -1))) == 5


def test_rows_of_any_scale_are_exact():
    layer = random_layer(rows=42, channels=2, zeros=0, batches=60, bias=False)
    q, factors = layer.quantization, 0.7 * 2.0 ** np.arange(-34, 8)
    scales = np.float32(factors * q.output_scale / q.input_scale)
    cases = []
    for zero_point in (-128, 5):
        q = replace(q, weight_scales=scales, input_zero_point=0, output_zero_point=zero_point)
        scaled = replace(layer, weights=layer.weights // 40, quantization=q)
        cases.append(Case(scaled, DENSE, 2000, random_input(scaled) // 16))
    assert_exact_in_panels(cases)


def test_a_bitmap_states_a_stretch_only_if_it_is_full_enough():
    layers = [random_layer(batches=8, zeros=zeros) for zeros in (0.5, 0.8)]
    headers = [packed.read_header(packed.pack(layer, BITMAP, 0)) for layer in layers]
    assert [(h.encoding, h.stretch) for h in headers] == [(BITMAP, 3), (BITMAP, 0)]
