"""The kernels under the flags that other people's builds give them."""

import re
import subprocess

import pytest
from elftools.elf.elffile import ELFFile
from firmware_cases import WARNINGS

from tflm_sparse.base.sources import KERNELS
from tflm_sparse.run.emulator import toolchain, tools
from tflm_sparse.targets.cores import TARGETS

TUNED = "cortex-m4", "cortex-m55"
ASSEMBLY = sorted(KERNELS.rglob("*.S"))
PURE_CODE = 0x20000000


def sections_and_symbols(path):
    with path.open("rb") as file:
        elf = ELFFile(file)
        table = elf.get_section_by_name(".symtab")
        return list(elf.iter_sections()), list(table.iter_symbols())


def code(path):
    """The instructions of each function's section."""
    with path.open("rb") as file:
        sections = ELFFile(file).iter_sections()
        return {each.name: each.data() for each in sections if each.name.startswith(".text.")}


@pytest.mark.parametrize("core", TUNED)
def test_assembly_is_pure_code_with_no_executable_stack(core):
    for source in ASSEMBLY:
        sections, symbols = sections_and_symbols(toolchain.compile_source(TARGETS[core], source))
        assert ".note.GNU-stack" in [section.name for section in sections], source.name
        text = {n for n, s in enumerate(sections) if s.name.startswith(".text") and s["sh_size"]}
        assert all(sections[n]["sh_flags"] & PURE_CODE for n in text), source.name
        data = [s for s in symbols if s.name == "$d" and s["st_shndx"] in text]
        assert not data, f"{source.name} has data among its code; see CONSTANTS"


@pytest.mark.parametrize(
    ("core", "flags"),
    [
        ("cortex-m4", ["-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]),
        ("cortex-m55", ["-DTFS_TUNED_FOR_HELIUM"]),
    ],
)
def test_assembly_is_the_same_when_no_core_is_named(core, flags, tmp_path):
    target, out = TARGETS[core], tmp_path / "loop.o"
    for source in ASSEMBLY:
        subprocess.run([target.toolchain.tool("gcc"), *flags, "-c", source, "-o", out], check=True)
        assert code(out) == code(toolchain.compile_source(target, source)), source.name


@pytest.mark.parametrize(
    ("flag", "loops"),
    [
        ("-mexecute-only", "helium"),
        *((flag, "portable") for flag in ("-fPIC", "-fpie", "-fropi", "-frwpi")),
        *((f"-mbranch-protection={kind}", "portable") for kind in ("standard", "bti", "pac-ret")),
    ],
)
def test_flags_that_the_assembly_cannot_honour_choose_plain_c(flag, loops):
    core = "--target=arm-none-eabi", "-mcpu=cortex-m55", "-mfloat-abi=hard", "-munaligned-access"
    command = "clang", *core, flag, "-E", "-P", "-include", KERNELS / "tfs_isa.h", "-"
    printed = subprocess.run(command, input=b"TFS_LOOPS", capture_output=True, check=True).stdout
    assert printed.decode().split() == [f'"{loops}"']


@pytest.mark.parametrize("core", ["cortex-m0plus", *TUNED, "rv32imc"])
def test_every_kernel_is_free_of_warnings(core):
    chain = TARGETS[core].toolchain
    flags = *chain.flags, "-std=c99", "-O2", "-fsyntax-only", *WARNINGS
    tools.output(chain.tool("gcc"), *flags, *KERNELS.rglob("*.c"))


def test_the_host_library_needs_no_extension_that_msvc_lacks(tmp_path):
    (tmp_path / "string.h").write_text(
        "#include <stddef.h>\nint memcmp(const void *, const void *, size_t);\n"
        "void *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t);\n"
        "void *memset(void *, int, size_t);\n"
    )
    clang = "clang", "--target=x86_64-pc-windows-msvc", "-std=c11", "-ffreestanding"
    command = *clang, f"-I{tmp_path}", *KERNELS.rglob("*.c")
    tools.output(
        *command, "-fsyntax-only", "-pedantic", "-Wvla", "-Werror", "-Wno-empty-translation-unit"
    )
    assert not re.findall(
        rb"__attribute__|__asm|__builtin_(?!offsetof)\w+", tools.output(*command, "-E")
    )
