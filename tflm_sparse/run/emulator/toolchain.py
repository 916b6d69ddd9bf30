"""Cross-compiling and linking programs for the emulated boards."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from tflm_sparse.base.errors import SparseError
from tflm_sparse.run.emulator import tools
from tflm_sparse.run.emulator.boards import MEMORY_BYTES, Board

GCC = "arm-none-eabi-gcc"

FLAGS = ("-O2", "-ffunction-sections", "-fdata-sections")
_CXX = ("c++-cpp-output", "-std=c++17", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics")
_LANGUAGES = {".c": ("cpp-output", "-std=c99"), ".S": ("assembler",), ".cpp": _CXX}


def sources_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in _LANGUAGES)


def compile_source(board: Board, source: Path, flags: Sequence[str] = ()) -> Path:
    """An object file, cached by the preprocessed text so that a header edit rebuilds its users."""
    _require("libstdc++.a" if source.suffix == ".cpp" else "libc.a")
    language, *standard = _LANGUAGES[source.suffix]
    options = [*board.flags, *FLAGS, *standard, *flags]
    text = tools.output(GCC, *options, "-E", source.name, cwd=source.parent)
    # Once the text is preprocessed, defines and include folders no longer tell objects apart.
    options = [option for option in options if not option.startswith(("-D", "-I"))]
    return tools.cached(
        ".o",
        [tools.version(GCC), *options, text],
        lambda out: tools.output(GCC, *options, "-c", "-x", language, "-", "-o", out, stdin=text),
    )


def link_program(board: Board, objects: Iterable[Path], out: Path, *flags: str | Path) -> None:
    """Links `objects`, which define main(), with the start-up code and the board's memory map."""
    layout = {"VECTORS": board.vectors, "MEMORY_START": board.memory, "MEMORY_BYTES": MEMORY_BYTES}
    link(
        board,
        [compile_source(board, tools.NATIVE / "board.c"), *objects],
        out,
        *(f"-Wl,--defsym={name}={value}" for name, value in layout.items()),
        "-T",
        tools.NATIVE / "board.ld",
        *flags,
    )


def link(board: Board, objects: Iterable[Path], out: Path, *flags: str | Path) -> None:
    options = ["-nostartfiles", "--specs=nosys.specs", "-Wl,--gc-sections,-z,noexecstack"]
    tools.output(GCC, *board.flags, *options, *objects, *flags, "-o", out)


def flash_bytes(program: Path) -> int:
    """Code, constants and initial data."""
    with program.open("rb") as file:
        return sum(
            section["sh_size"]
            for section in ELFFile(file).iter_sections()
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_type"] != "SHT_NOBITS"
        )


@cache
def _require(library: str) -> None:
    if not Path(tools.output(GCC, f"-print-file-name={library}").decode().strip()).is_absolute():
        raise SparseError(f"{GCC} has no {library}; {tools.INSTALL}")
