"""Layers of several pixels in CSC, ELL and COO, which a call writes out as CSR8."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest
from builders import random_input, random_layer
from kernel_cases import Case

from tflm_sparse import packed
from tflm_sparse.ops.layers import Kind, Precision
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.packed.record import LayerRecord
from tflm_sparse.run import emulator, host
from tflm_sparse.run.host.library import CCall, library
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import DEFAULT_TARGET, TARGETS
from tflm_sparse.targets.loops import relist


def room_for(layer, scheme):
    record = LayerRecord(packed.pack(layer, Encoding(scheme), 0))
    return relist.room(costs.LayerCalls(record.header, record.entries, DEFAULT_TARGET).call())


def layers():
    """With long gaps, long counts, several panels, wide rows, groups and each type."""
    conv = {"kind": Kind.CONV_2D, "size": 3, "kernel": 3}
    yield random_layer(1, rows=70, channels=700, zeros=0.995, batches=9)
    yield random_layer(2, rows=3, channels=600, zeros=0.5, batches=5, per_channel=False)
    yield random_layer(3, rows=6, channels=8, groups=2, **conv)
    yield random_layer(4, precision=Precision.INT16X8, channels=40, **conv)
    yield random_layer(5, precision=Precision.FLOAT32, channels=40, zeros=0.99, **conv)
    layer = random_layer(6, rows=9, channels=5, **conv)
    scales = layer.quantization.weight_scales * np.float32(np.resize([1, 1024], 9))
    yield replace(layer, quantization=replace(layer.quantization, weight_scales=scales))


@pytest.mark.parametrize("core", ["cortex-m3", "cortex-m4", "cortex-m55"])
def test_the_copy_is_exact_and_is_made_from_the_predicted_room_on(core):
    depthwise = random_layer(7, Kind.DEPTHWISE_CONV_2D, channels=70, kernel=3, zeros=0.3)
    pairs = [(layer, s) for layer in layers() for s in relist.SCHEMES] + [(depthwise, Scheme.CSC)]
    chosen = [
        Case(layer, Encoding(scheme), room_for(layer, scheme) + more, random_input(layer))
        for layer, scheme in pairs
        for more in (-4, 0, 16 * layer.columns)
    ]
    runs = emulator.run_layers(TARGETS[core], [(c.blob, c.input.tobytes()) for c in chosen])
    for case, run in zip(chosen, runs, strict=True):
        case.check(run.output)
        case.check(host.run_packed(case.blob, case.input))
    short, enough, _ = runs[-3:]
    assert "tfs_run_csc" in short.profile and "tfs_run_csc" not in enough.profile


def test_columns_that_do_not_ascend_run_from_flash():
    layer = random_layer(rows=4, channels=16, zeros=0, batches=3)
    case = Case(layer, Encoding(Scheme.ELL), 4096, random_input(layer))
    blob, first = bytearray(case.blob), packed.weights_offset(packed.read_header(case.blob)) + 4
    blob[first : first + 4] = blob[first + 2 : first + 4] + blob[first : first + 2]
    case.check(host.run_packed(bytes(blob), case.input))


def test_no_gap_is_kept_in_scratch_that_the_output_overlaps():
    layer = random_layer(rows=4, channels=16, batches=3)
    case = Case(layer, Encoding(Scheme.CSC), 0, random_input(layer))
    blob, memory = np.frombuffer(case.blob, np.uint8).copy(), np.zeros(1024, np.uint8)
    call = CCall(output=memory.ctypes.data + 512, scratch=memory.ctypes.data, scratch_bytes=1024)
    call.input[0], call.count = case.input.ctypes.data, 3
    library().tfs_layer_run(blob.ctypes.data, ctypes.byref(call))
    case.check(memory[512:524])
    assert not memory[:512].any()
