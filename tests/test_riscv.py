"""The RISC-V loops at the limits of their arithmetic, and the builds that take them."""

import subprocess
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from builders import random_input, random_layer, small_cnn
from kernel_cases import Case

import tflm_sparse
from tflm_sparse.base.sources import KERNELS
from tflm_sparse.compiler import load
from tflm_sparse.firmware import bare, folder, link
from tflm_sparse.firmware.standalone import Standalone
from tflm_sparse.model import read, write
from tflm_sparse.ops.layers import Kind
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import emulator
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import TARGETS
from tflm_sparse.workflows.standalone import as_programs

CORE = TARGETS["rv32imc"]
ZERO_POINTS = -128, 0, 127


def scaled(layer, weights, bias, factors, zero_point):
    """The layer whose outputs are its sums times each row's factor."""
    q = replace(
        layer.quantization,
        input_scale=1.0,
        output_scale=1.0,
        weight_scales=np.float32(factors),
        input_zero_point=0,
        output_zero_point=zero_point,
    )
    return replace(layer, weights=np.int8(weights), bias=np.int64(bias), quantization=q)


def check(cases):
    """Returns the functions that ran."""
    runs = emulator.run_layers(CORE, [(case.blob, case.input.tobytes()) for case in cases])
    for case, run in zip(cases, runs, strict=True):
        case.check(run.output)
        assert run.stack_bytes <= costs.STACK_BYTES
    return {name for run in runs for name in run.profile}


def test_lanes_that_share_a_word_stay_apart():
    """Every pair of extreme pixels meets every row of extreme weights. Each bias cancels one
    pixel's sum, so that the smallest error in that shows."""
    pixels = np.int8([*product((-128, 127), repeat=3)])
    weights = np.repeat(pixels, len(pixels), axis=0)
    bias = 7 - (np.int64(weights) * np.tile(pixels, (len(pixels), 1))).sum(axis=1)
    inputs = np.concatenate([*map(np.stack, product(pixels, repeat=2)), pixels[:4]])
    layer = random_layer(rows=len(weights), channels=3, batches=len(inputs))
    layer = scaled(layer, weights, bias, [0.24] * len(weights), 0)
    schemes = Scheme.DENSE, Scheme.CSR4, Scheme.CSR8, Scheme.BITMAP
    ran = check([Case(layer, Encoding(scheme), 48, inputs) for scheme in schemes])
    assert {f"tfs_riscv_{s.name.lower()}_tile{lanes}" for s in schemes for lanes in (4, 8)} <= ran


def test_every_shift_rounds_as_tflm_does():
    """Sums lie around a tie of each sign, and around the bounds of the quick finish."""
    rows = [
        (sign * bias, mantissa * 2.0**-shift)
        for shift in range(1, 30)
        for bias in (min(2**shift, 2**27), 2**21 - 1, 2**22 - 200, 2**28 - 1, 2**28)
        for sign, mantissa in product((1, -1), (0.5, 0.999))
    ]
    bias, factors = zip(*rows, strict=True)
    cases, inputs = [], np.arange(-6, 6, dtype=np.int8)
    conv = random_layer(rows=len(rows), channels=1, batches=12)
    depthwise = random_layer(0, Kind.DEPTHWISE_CONV_2D, channels=len(rows), size=(3, 4), kernel=3)
    image = np.repeat(inputs, len(rows)).reshape(random_input(depthwise).shape)
    for zero_point in ZERO_POINTS:
        layer = scaled(conv, np.ones((len(rows), 1)), bias, factors, zero_point)
        cases.append(Case(layer, Encoding(Scheme.DENSE), 16, inputs[:, None]))
        layer = scaled(depthwise, np.eye(9)[[4] * len(rows)], bias, factors, zero_point)
        cases.append(Case(layer, Encoding(Scheme.TAPS), 0, image))
    assert {"tfs_riscv_store", "store_row", "slide_by_one"} <= check(cases)


@pytest.mark.parametrize(
    ("flags", "loops"),
    [
        ("-march=rv32imc -mabi=ilp32", "riscv"),
        ("-march=rv32imafc -mabi=ilp32f -fPIC", "riscv"),
        ("-march=rv32imc -mabi=ilp32 -DTFS_PORTABLE_ONLY", "portable"),
        ("-march=rv32ic -mabi=ilp32", "portable"),
        ("-march=rv32emc -mabi=ilp32e", "portable"),
        ("-march=rv64imc -mabi=lp64", "portable"),
    ],
)
def test_only_cores_that_suit_the_loops_take_them(flags, loops):
    header = KERNELS / "tfs_isa.h"
    command = CORE.toolchain.tool("gcc"), *flags.split(), "-E", "-P", "-include", header, "-"
    printed = subprocess.run(command, input=b"TFS_LOOPS", capture_output=True, check=True).stdout
    assert printed.decode().split() == [f'"{loops}"']


def test_a_generic_export_builds_here_and_passes_its_self_test(tmp_path):
    generic = TARGETS["generic"]
    data = tflm_sparse.convert(write(small_cnn()), target="generic", verify=False).data
    model, data, _ = as_programs(read(data), data, generic)
    files = folder.render({link.NAME: data}, generic, standalone=True).files
    assert any(name.endswith("tfs_riscv_tile.c") for name in files)
    bare.BareFirmware(files, Standalone.of(load.seen_through(model)), CORE, tmp_path).self_test()
