"""Cross-compiles and links programs for the emulated boards."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from tflm_sparse.base.errors import SparseError
from tflm_sparse.run.emulator import tools
from tflm_sparse.run.emulator.boards import MEMORY_BYTES, board_for, toolchain_for
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.platforms import Toolchain

FLAGS = ("-O2", "-ffunction-sections", "-fdata-sections")
_CXX = ("c++-cpp-output", "-std=c++17", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics")
_LANGUAGES = {".c": ("cpp-output", "-std=c99"), ".S": ("assembler",), ".cpp": _CXX}
_LINE_MARKS = re.compile(rb"^(# \d+ .*)?\n", re.MULTILINE)
"""The preprocessor's line marks and blank lines, which say only where the text came from."""


def sources_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in _LANGUAGES)


def compile_source(target: Target, source: Path, flags: Sequence[str] = ()) -> Path:
    """An object file, cached by the preprocessed text so that a header edit rebuilds its users."""
    chain = toolchain_for(target)
    gcc = chain.tool("gcc")
    _require(chain, source.suffix == ".cpp" and chain.has_cxx_library)
    language, *standard = _LANGUAGES[source.suffix]
    options = [*chain.flags, *FLAGS, *standard, *flags]
    text = tools.output(gcc, *options, "-E", source.name, cwd=source.parent)
    # Once the text is preprocessed, defines and include folders no longer tell objects apart.
    options = [option for option in options if not option.startswith(("-D", "-I"))]
    return tools.cached(
        ".o",
        [tools.version(gcc), *options, _LINE_MARKS.sub(b"", text)],
        lambda out: tools.output(gcc, *options, "-c", "-x", language, "-", "-o", out, stdin=text),
    )


def link_program(target: Target, objects: Iterable[Path], out: Path, *flags: str | Path) -> None:
    """Links `objects`, which define main(), with the start-up code and the board's memory map."""
    board = board_for(target)
    start_up = "board.c", board.start_up
    layout = {"VECTORS": board.reset, "MEMORY_START": board.memory, "MEMORY_BYTES": MEMORY_BYTES}
    link(
        target,
        [*(compile_source(target, tools.NATIVE / name) for name in start_up), *objects],
        out,
        *(f"-Wl,--defsym={name}={value}" for name, value in layout.items()),
        "-T",
        tools.NATIVE / "board.ld",
        *flags,
    )


def link(target: Target, objects: Iterable[Path], out: Path, *flags: str | Path) -> None:
    options = ["-nostartfiles", "-Wl,--gc-sections,-z,noexecstack"]
    chain = toolchain_for(target)
    tools.output(chain.tool("gcc"), *chain.flags, *options, *objects, *flags, "-o", out)


def flash_bytes(program: Path) -> int:
    """The bytes of a program's code, constants and initial data."""
    with program.open("rb") as file:
        return sum(
            section["sh_size"]
            for section in ELFFile(file).iter_sections()
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_type"] != "SHT_NOBITS"
        )


@cache
def _require(chain: Toolchain, cxx: bool) -> None:
    """Raises unless the C or the C++ library is installed, which Debian packs apart from GCC."""
    gcc, (language, header) = chain.tool("gcc"), ("c++", "cstdlib") if cxx else ("c", "stdlib.h")
    if tools.run(gcc, *chain.flags, "-E", "-x", language, "-include", header, "-").returncode:
        raise SparseError(f"{gcc} has no {language.upper()} library; {tools.install_advice(gcc)}")
