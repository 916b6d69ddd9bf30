"""What surrounds a core: the compiler that builds for it, and the board that emulates it."""

from dataclasses import dataclass, replace

SOFT_FLOAT = ("-mfloat-abi=soft",)


@dataclass(frozen=True)
class Toolchain:
    """A GNU cross toolchain, set up for one core."""

    prefix: str
    packages: str
    """The Debian packages that hold it and its libraries."""
    core_flags: tuple[str, ...]
    float_flags: tuple[str, ...]
    library_flags: tuple[str, ...]
    """The flags that choose the C library."""
    small_library_flags: tuple[str, ...]
    """The flags that link the C library of firmware short of flash, where that is another one."""
    has_cxx_library: bool
    disassembly_flags: tuple[str, ...]
    signature: bytes
    """What `readelf -A` prints for any code that this toolchain can link."""

    @property
    def flags(self) -> tuple[str, ...]:
        """What every compile and link is given."""
        return *self.core_flags, *self.float_flags, *self.library_flags

    @property
    def has_hard_float(self) -> bool:
        return "-mfloat-abi=hard" in self.float_flags

    def tool(self, name: str) -> str:
        """Returns the command for one of its programs, such as "gcc" or "objdump"."""
        return self.prefix + name

    def with_soft_arguments(self, uses_fpu: bool) -> "Toolchain":
        """Returns this Arm toolchain, passing floats in the integer registers."""
        fpu = [flag for flag in self.float_flags if flag.startswith("-mfpu")]
        flags = ("-mfloat-abi=softfp", *fpu) if uses_fpu else SOFT_FLOAT
        return replace(self, float_flags=flags)


@dataclass(frozen=True)
class Board:
    """A QEMU machine."""

    qemu: str
    package: str
    """The Debian package that holds that QEMU."""
    machine: str
    reset: int
    """Where the core looks for its vector table, or its first instruction, at reset."""
    memory: int
    """The start of a RAM of at least 16 MiB."""
    start_up: str
    """The emulator's source file that starts the core."""
    arguments: tuple[str, ...] = ()
    hides_unaligned: bool = False
    """Whether QEMU allows unaligned accesses that real cores trap, so the emulator must look."""


def arm_gcc(cpu: str, fpu: str | None = None) -> Toolchain:
    """Returns Arm's GCC for a Cortex-M, with hard float if the core has an FPU."""
    return Toolchain(
        prefix="arm-none-eabi-",
        packages="gcc-arm-none-eabi libnewlib-arm-none-eabi libstdc++-arm-none-eabi-newlib",
        core_flags=("-mthumb", f"-mcpu={cpu}"),
        float_flags=("-mfloat-abi=hard", f"-mfpu={fpu}") if fpu else SOFT_FLOAT,
        library_flags=("--specs=nosys.specs",),
        small_library_flags=("--specs=nano.specs",),
        has_cxx_library=True,
        disassembly_flags=("-marmv8.1-m.main",),
        signature=b"Tag_CPU_arch_profile: Microcontroller",
    )


def arm_board(machine: str, memory: int, reset: int = 0) -> Board:
    return Board("qemu-system-arm", "qemu-system-arm", machine, reset, memory, "start_cortex_m.c")


def riscv_gcc(architecture: str) -> Toolchain:
    """Returns GCC for a 32-bit RISC-V core with no FPU, with picolibc."""
    return Toolchain(
        prefix="riscv64-unknown-elf-",
        packages="gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf",
        core_flags=(f"-march={architecture}",),
        float_flags=("-mabi=ilp32",),
        # Left to itself, picolibc's linker script has room for 64 KiB.
        library_flags=("--specs=picolibc.specs", "-Wl,--defsym=__flash_size=16M"),
        small_library_flags=(),
        has_cxx_library=False,
        disassembly_flags=(),
        signature=b'Tag_RISCV_arch: "rv32i',
    )


RISCV_BOARD = Board(
    qemu="qemu-system-riscv32",
    package="qemu-system-misc",
    machine="virt",
    reset=0x80000000,
    memory=0x80001000,
    start_up="start_riscv.c",
    arguments=("-bios", "none"),
    hides_unaligned=True,
)
