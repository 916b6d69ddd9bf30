"""An exported model linked with the user's prebuilt TFLM, and run under QEMU."""

import re
import shutil
import struct
import tempfile
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tflm_sparse.base.errors import CheckFailed, SparseError
from tflm_sparse.run.emulator import machine, toolchain, tools
from tflm_sparse.run.emulator.boards import toolchain_for
from tflm_sparse.run.emulator.program import Program
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.flash import Flash

NAME = "bench_model"
"""What the harness expects the export to be called."""

_ARENA_STEP = 16
_ALLOCATION_SECONDS = 20
_MOST_NAMED = 5


@dataclass(frozen=True)
class Tflm:
    """A TFLM built for the target: static libraries, include folders and `NAME[=VALUE]` defines."""

    libraries: Sequence[Path]
    includes: Sequence[Path]
    defines: Sequence[str] = ()


@dataclass(frozen=True)
class LinkedRun:
    """The figures of a linked firmware. All are measured but the cycles, which are modelled."""

    flash_bytes: int
    """The whole image: model, kernels, any TFLM, small C library and start-up; no self-test."""
    arena_bytes: int
    """The smallest arena that works."""
    stack_bytes: int
    instructions: int
    cycles: int
    standalone: bool = False


class Builder:
    """Compiles and links programs for the emulated board against the user's TFLM."""

    def __init__(self, target: Target, tflm: Tflm) -> None:
        self._target, self._flags = _match(target, tflm)
        self._libraries = [str(path.resolve()) for path in tflm.libraries]
        # How TFLM's messages are printed is up to the firmware, and vsnprintf alone is 3.5 kB.
        self.image_flags = *toolchain_for(target).small_library_flags, "-Wl,--wrap=DebugLog"
        """The flags of a link that is only measured: the small C library, and a silent log."""

    def compile(self, source: Path, *flags: str) -> Path:
        options = [*self._flags, *flags, f"-I{tools.NATIVE}"]
        return toolchain.compile_source(self._target, source, options)

    def link(self, objects: Sequence[Path], out: Path, *flags: str | Path) -> Path:
        cxx = ["-lstdc++"] if toolchain_for(self._target).has_cxx_library else []
        group = "-Wl,--start-group", *self._libraries, *cxx, "-lm", "-Wl,--end-group"
        try:
            toolchain.link_program(self._target, objects, out, *flags, *group)
        except SparseError as error:
            if missing := sorted(set(re.findall("undefined reference to `(.*)'", str(error)))):
                raise SparseError(
                    f"No --tflm library defines {', '.join(missing[:_MOST_NAMED])}. Give the "
                    "library that does with another --tflm, or use a TFLM built without it."
                ) from None
            raise
        return out


class Firmware:
    """An export's `files`, built in `folder` with the harness that runs them."""

    def __init__(
        self, files: Mapping[str, bytes], target: Target, tflm: Tflm, folder: Path
    ) -> None:
        self._target, self._builder, self._folder = target, Builder(target, tflm), folder
        sources, self._main = unpack(files, folder, "model.cpp")
        self._objects = [*map(self._builder.compile, sources)]
        self._program = Program(self._link("run"), toolchain_for(target))
        symbols = self._program.symbols
        self._room = symbols["board_free_end"] - symbols["board_free"]

    def image_bytes(self) -> int:
        return toolchain.flash_bytes(self._link("image", *self._builder.image_flags))

    def run(
        self, inputs: bytes, flash: Flash | None
    ) -> tuple[machine.Cost, list[machine.Cost], int]:
        """Returns the cost of one inference, that of each operator, and the stack's bytes.

        The operators' list is empty if TFLM reports no events.
        """
        target, data = replace(self._target, flash=flash), _request(self._room, True) + inputs * 2
        outcome = succeed(target, self._program, data)
        whole, *operators = (machine.cost(target, self._program, span) for span in outcome.spans)
        return whole, operators, struct.unpack("<2I", outcome.output)[1]

    def self_test(self, arena_bytes: int) -> None:
        """Raises CheckFailed unless the export's self-test passes in an arena of this size."""
        path = self._link("self_test", defines=["-DSELF_TEST"])
        program = Program(path, toolchain_for(self._target))
        succeed(self._target, program, _request(arena_bytes, run=True), timed=False)

    def smallest_arena(self) -> int:
        """The least arena that works. TFLM's own figure omits what it needs only to allocate."""
        reply = succeed(self._target, self._program, _request(self._room), timed=False).output
        used, _ = struct.unpack("<2I", reply)
        sizes = range(used // _ARENA_STEP * _ARENA_STEP, self._room + 1, _ARENA_STEP)
        enough = 1
        while enough < len(sizes) and not self._allocates(sizes[enough]):
            enough *= 8
        last = min(enough, len(sizes) - 1)
        return sizes[bisect_left(sizes, True, enough // 8, last, key=self._allocates)]

    def _allocates(self, size: int) -> bool:
        try:
            outcome = machine.execute(
                self._target,
                self._program,
                _request(size),
                timed=False,
                timeout=_ALLOCATION_SECONDS,
            )
        except CheckFailed:  # in some arenas that are too small, TFLM runs wild
            return False
        return not outcome.failed

    def _link(self, name: str, *flags: str | Path, defines: Sequence[str] = ()) -> Path:
        objects = [self._builder.compile(self._main, *defines), *self._objects]
        return self._builder.link(objects, self._folder / f"{name}.elf", *flags)


@contextmanager
def linked(files: Mapping[str, bytes], target: Target, tflm: Tflm) -> Iterator[Firmware]:
    """Builds an export's `files` in a folder that lasts as long as the context."""
    with tempfile.TemporaryDirectory(prefix="tflm-sparse-") as name:
        yield Firmware(files, target, tflm, Path(name))


def run_linked(
    files: Mapping[str, bytes], target: Target, tflm: Tflm, inputs: bytes, self_test: bool = True
) -> tuple[LinkedRun, list[machine.Cost]]:
    """One inference of an export's `files`, and each operator's cost if TFLM reports events.

    Raises CheckFailed if the self-test fails.
    """
    with linked(files, target, tflm) as firmware:
        arena = firmware.smallest_arena()
        whole, operators, stack = firmware.run(inputs, target.flash)
        if self_test:
            firmware.self_test(arena)
        image = firmware.image_bytes()
    return LinkedRun(image, arena, stack, whole.instructions, whole.cycles), operators


def unpack(files: Mapping[str, bytes], folder: Path, harness: str) -> tuple[list[Path], Path]:
    """Writes an export and one of the emulator's harnesses, and returns its sources and that."""
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    sources = toolchain.sources_in(folder / "src")
    return sources, Path(shutil.copy(tools.NATIVE / harness, folder / "src"))


def succeed(target: Target, program: Program, data: bytes, **options: Any) -> machine.Outcome:
    """The outcome of `machine.execute`. Raises CheckFailed if the program fails."""
    outcome = machine.execute(target, program, data, **options)
    if outcome.failed:
        raise CheckFailed(f"The model failed on the emulated {target.name}: {outcome.log}")
    return outcome


def _match(target: Target, tflm: Tflm) -> tuple[Target, list[str]]:
    """The float convention and the defines that the libraries show, for a release build."""
    chain = toolchain_for(target)
    for path in tflm.libraries:
        if not path.is_file():
            raise SparseError(f"{path} is not a file. Give --tflm a static library.")
    libraries = [path.resolve() for path in tflm.libraries]
    if not any((path / "tensorflow/lite/micro").is_dir() for path in tflm.includes):
        raise SparseError(
            "No --include folder holds tensorflow/lite/micro. Give TFLM's root, and the include "
            "folders of its flatbuffers, gemmlowp and ruy."
        )
    attributes = tools.output(chain.tool("readelf"), "-A", *libraries)
    if chain.signature not in attributes:
        raise SparseError(
            f"The --tflm library was not built for a core like {target.name}. Give one that was."
        )
    if chain.has_hard_float and b"Tag_ABI_VFP_args: VFP registers" not in attributes:
        # Helium needs the floating-point registers even where arguments do not use them.
        uses_fpu = re.search(b"Tag_FP_arch|Tag_MVE_arch", attributes)
        target = replace(target, toolchain=chain.with_soft_arguments(bool(uses_fpu)))

    symbols = tools.output(chain.tool("nm"), "--defined-only", "--extern-only", *libraries)
    shown = {
        "TF_LITE_STATIC_MEMORY": b"TfLiteIntArrayCreate" not in symbols,
        "TF_LITE_STRIP_ERROR_STRINGS": b"MicroPrintf" not in symbols,
        "CMSIS_NN": b" T arm_nn_" in symbols,
    }
    defines = ["NDEBUG", *(name for name, defined in shown.items() if defined), *tflm.defines]
    includes = (f"-I{path.resolve()}" for path in tflm.includes)
    return target, [*includes, *(f"-D{define}" for define in defines)]


def _request(arena_bytes: int, run: bool = False) -> bytes:
    return struct.pack("<2I", arena_bytes, run)
