from dataclasses import replace

import numpy as np
import pytest
from builders import random_input, random_layer
from kernel_cases import cases

from tflm_sparse import packed
from tflm_sparse.base.errors import SparseError
from tflm_sparse.ops.layers import Kind, Precision, arithmetic, reference
from tflm_sparse.packed import formats, tables
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import host
from tflm_sparse.targets.cores import DEFAULT_TARGET, TARGETS, target_numbered

CSR = Encoding(Scheme.CSR8)


def unpacked(layer, blob):
    q = layer.quantization
    return packed.unpack(blob, q.input_scale, q.output_scale) if q else packed.unpack(blob)


def test_unpack_gives_back_the_layer():
    for case in cases(24):
        layer, blob = case.layer, case.blob
        back = unpacked(layer, blob)
        assert (back.kind, back.geometry) == (layer.kind, layer.geometry)
        np.testing.assert_array_equal(back.weights, layer.weights)
        np.testing.assert_array_equal(back.bias, layer.bias)
        np.testing.assert_array_equal(
            reference.run(back, case.input), reference.run(layer, case.input)
        )
        assert packed.pack(back, case.encoding, DEFAULT_TARGET.code, case.scratch) == blob


def test_the_planner_is_told_the_true_size():
    for case in cases(8):
        size = formats.size(formats.Matrix(case.layer.weights), case.encoding).bytes
        wide_rows = packed.read_header(case.blob).wide_rows
        assert len(case.blob) == size + packed.overhead_bytes(case.layer, wide_rows)


def test_the_header_records_the_target_and_scratch():
    header = packed.read_header(packed.pack(random_layer(), CSR, TARGETS["cortex-m55"].code, 512))
    assert (header.target, header.scratch_bytes, header.encoding) == (6, 512, CSR)


def test_only_rows_whose_sums_can_leave_a_lane_are_wide():
    layer = random_layer(kind=Kind.CONV_2D, rows=4)
    low, high = arithmetic.accumulator_bounds(layer)
    layer.bias[:] += [2**22 - 1 - high[0], 2**22 - high[1], 1 - 2**22 - low[2], -(2**22) - low[3]]
    assert tables.wide_rows(layer).tolist() == [False, True, False, True]


def test_a_newer_version_asks_for_an_upgrade():
    blob = bytearray(packed.pack(random_layer(), CSR, DEFAULT_TARGET.code))
    blob[2] += 1
    with pytest.raises(SparseError, match="upgrade"):
        packed.read_header(bytes(blob))


def test_a_damaged_tensor_gives_a_message_or_a_layer():
    rng, refused = np.random.default_rng(0), 0
    for case in cases(6):
        for _ in range(8):
            blob = bytearray(case.blob)
            blob[rng.integers(min(len(blob), rng.choice([90, len(blob)])))] = rng.integers(256)
            try:
                packed.unpack(bytes(blob))
            except SparseError:
                refused += 1
    assert refused > 100


def test_layers_beyond_the_layout_are_declined_with_a_reason():
    layer = random_layer(kind=Kind.CONV_2D)
    assert packed.why_unpackable(layer) is None
    strided = replace(layer, geometry=replace(layer.geometry, stride=(1, 256)))
    assert "stride" in packed.why_unpackable(strided)
    real = random_layer(precision=Precision.FLOAT32)
    real.weights[0, 0] = np.inf
    assert "infinities" in packed.why_unpackable(real)


def test_unknown_flags_are_refused_and_an_unknown_target_is_not():
    layer = random_layer()
    blob = packed.pack(layer, CSR, 200)
    assert packed.read_header(blob).target == 200
    assert target_numbered(200).any_core
    values = random_input(layer)
    assert (host.run_packed(blob, values) == reference.run(layer, values)).all()
    with pytest.raises(SparseError, match="flags"):
        packed.read_header(blob[:6] + bytes([blob[6] | 8]) + blob[7:])
