"""The C kernels against the integer reference, on the host and on every emulated core."""

import subprocess

import pytest
from kernel_cases import (
    cases,
    int16_limits,
    long_rows,
    narrow_ranges,
    nibble_limits,
    nibble_panels,
    short_of_room,
    wide_rows,
)

from tflm_sparse.base.sources import KERNELS
from tflm_sparse.run import emulator, host
from tflm_sparse.run.emulator import toolchain
from tflm_sparse.targets.cores import TARGETS

CASES_BY_CORE = {
    "cortex-m0plus": 16,
    "cortex-m3": 24,
    "cortex-m4": 64,
    "cortex-m7": 8,
    "cortex-m33": 8,
    "cortex-m55": 64,
    "rv32imc": 24,
}


def edge_cases():
    yield from (*nibble_limits(), *nibble_panels())
    yield from (*long_rows(), *wide_rows(), *int16_limits(), *short_of_room(), *narrow_ranges())


def test_host_kernels_equal_the_reference():
    for case in (*cases(80), *edge_cases()):
        case.check(host.run_packed(case.blob, case.input))


@pytest.mark.parametrize("core", CASES_BY_CORE)
def test_emulated_kernels_equal_the_reference(core):
    target = TARGETS[core]
    chosen = [*cases(CASES_BY_CORE[core], first=100 * target.code), *edge_cases()]
    runs = emulator.run_layers(target, [(case.blob, case.input.tobytes()) for case in chosen])
    for case, run in zip(chosen, runs, strict=True):
        case.check(run.output)


@pytest.mark.parametrize(("core", "folder"), [("cortex-m4", "dsp"), ("cortex-m55", "helium")])
def test_clang_assembles_the_loops(core, folder, tmp_path):
    flags = ["--target=arm-none-eabi", f"-mcpu={core}", "-mfloat-abi=hard", "-munaligned-access"]
    for source in (KERNELS / folder).glob("*.S"):
        subprocess.run(["clang", *flags, "-c", source, "-o", tmp_path / "loop.o"], check=True)
        assert toolchain.flash_bytes(tmp_path / "loop.o"), source.name
