"""An exported model linked with the user's prebuilt TFLM, and run under QEMU."""

import re
import shutil
import struct
import tempfile
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tflm_sparse.base.errors import CheckFailed, SparseError
from tflm_sparse.run.emulator import machine, toolchain, tools
from tflm_sparse.run.emulator.boards import toolchain_for
from tflm_sparse.run.emulator.program import Program
from tflm_sparse.targets.cores import Target

NAME = "bench_model"
"""What the harness expects the export to be called."""

_ARENA_STEP = 16
_ALLOCATION_SECONDS = 20


@dataclass(frozen=True)
class Tflm:
    """A TFLM built for the target: static libraries, include folders and `NAME[=VALUE]` defines."""

    libraries: Sequence[Path]
    includes: Sequence[Path]
    defines: Sequence[str] = ()


@dataclass(frozen=True)
class LinkedRun:
    """Measured, but for the cycles, which are modelled."""

    flash_bytes: int
    """The whole image: model, kernels, TFLM, C library and start-up code, with no self-test."""
    arena_bytes: int
    """The smallest that allocates."""
    stack_bytes: int
    instructions: int
    cycles: int


def run_linked(
    files: Mapping[str, bytes], target: Target, tflm: Tflm, inputs: bytes, self_test: bool = True
) -> tuple[LinkedRun, list[machine.Cost]]:
    """One inference of an export's `files`, and each operator's cost if TFLM reports events.

    Raises CheckFailed if the self-test fails.
    """
    target, flags = _match(target, tflm)
    with tempfile.TemporaryDirectory(prefix="tflm-sparse-") as name:
        folder = Path(name)
        for path, content in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        sources = toolchain.sources_in(folder)
        objects = [toolchain.compile_source(target, source, flags) for source in sources]
        # Beside the export, the harness compiles to the same text each time, and is cached.
        main = Path(shutil.copy(tools.NATIVE / "model.cpp", folder / "src"))

        def link(*defines: str) -> Program:
            harness = toolchain.compile_source(
                target, main, [*flags, *defines, f"-I{tools.NATIVE}"]
            )
            libraries = (str(path.resolve()) for path in tflm.libraries)
            group = "-Wl,--start-group", *libraries, "-lstdc++", "-lm", "-Wl,--end-group"
            out = folder / f"{harness.stem}.elf"
            toolchain.link_program(target, [harness, *objects], out, *group)
            return Program(out, toolchain_for(target))

        program = link()
        arena = _smallest_arena(target, program)
        outcome = _succeed(target, program, _request(arena, run=True) + inputs * 2)
        whole, *operators = (machine.cost(target, program, span) for span in outcome.spans)
        if self_test:
            _succeed(target, link("-DSELF_TEST"), _request(arena, run=True))
        _, stack = struct.unpack("<2I", outcome.output)
        flash = toolchain.flash_bytes(program.path)
    return LinkedRun(flash, arena, stack, whole.instructions, whole.cycles), operators


def _match(target: Target, tflm: Tflm) -> tuple[Target, list[str]]:
    """The float convention and the defines that the libraries show they were built with."""
    chain = toolchain_for(target)
    for path in tflm.libraries:
        if not path.is_file():
            raise SparseError(f"{path} is not a file. Give --tflm a static library built for Arm.")
    libraries = [path.resolve() for path in tflm.libraries]
    if not any((path / "tensorflow/lite/micro").is_dir() for path in tflm.includes):
        raise SparseError(
            "No --include folder holds tensorflow/lite/micro. Give TFLM's root, and the include "
            "folders of its flatbuffers, gemmlowp and ruy."
        )
    attributes = tools.output(chain.tool("readelf"), "-A", *libraries)
    if b"Tag_CPU_arch_profile: Microcontroller" not in attributes:
        raise SparseError("The --tflm library was not built for a Cortex-M. Give one that was.")
    if b"Tag_ABI_VFP_args: VFP registers" not in attributes:
        # Helium needs the floating-point registers even where arguments do not use them.
        uses_fpu = re.search(b"Tag_FP_arch|Tag_MVE_arch", attributes)
        target = replace(target, toolchain=chain.with_soft_arguments(bool(uses_fpu)))

    symbols = tools.output(chain.tool("nm"), "--defined-only", "--extern-only", *libraries)
    shown = {
        "TF_LITE_STATIC_MEMORY": b"TfLiteIntArrayCreate" not in symbols,
        "TF_LITE_STRIP_ERROR_STRINGS": b"MicroPrintf" not in symbols,
        "CMSIS_NN": b" T arm_nn_" in symbols,
    }
    defines = [*(name for name, defined in shown.items() if defined), *tflm.defines]
    includes = (f"-I{path.resolve()}" for path in tflm.includes)
    return target, [*includes, *(f"-D{define}" for define in defines)]


def _request(arena_bytes: int, run: bool = False) -> bytes:
    return struct.pack("<2I", arena_bytes, run)


def _succeed(target: Target, program: Program, data: bytes) -> machine.Outcome:
    outcome = machine.execute(target, program, data)
    if outcome.failed:
        raise CheckFailed(f"The model failed on the emulated {target.name}: {outcome.log}")
    return outcome


def _smallest_arena(target: Target, program: Program) -> int:
    """TFLM's own figure leaves out what it needs only while it allocates, so this searches."""

    def allocates(size: int) -> bool:
        try:
            outcome = machine.execute(target, program, _request(size), timeout=_ALLOCATION_SECONDS)
        except CheckFailed:  # in some arenas that are too small, TFLM runs wild
            return False
        return not outcome.failed

    room = program.symbols["board_free_end"] - program.symbols["board_free"]
    used, _ = struct.unpack("<2I", _succeed(target, program, _request(room)).output)
    sizes = range(used // _ARENA_STEP * _ARENA_STEP, room + 1, _ARENA_STEP)
    enough = 1
    while enough < len(sizes) and not allocates(sizes[enough]):
        enough *= 8
    return sizes[bisect_left(sizes, True, enough // 8, min(enough, len(sizes) - 1), key=allocates)]
