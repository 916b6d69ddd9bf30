"""What surrounds a core: the compiler that builds for it, and the board that emulates it."""

from dataclasses import dataclass, replace

SOFT_FLOAT = ("-mfloat-abi=soft",)


@dataclass(frozen=True)
class Toolchain:
    """A GNU cross toolchain, set up for one core."""

    prefix: str
    packages: str
    """The Debian packages that hold it and its C and C++ libraries."""
    core_flags: tuple[str, ...]
    float_flags: tuple[str, ...]
    library_flags: tuple[str, ...]
    """Choose the C library."""
    disassembly_flags: tuple[str, ...]

    @property
    def flags(self) -> tuple[str, ...]:
        """What every compile and link is given."""
        return *self.core_flags, *self.float_flags, *self.library_flags

    def tool(self, name: str) -> str:
        """Returns the command for one of its programs, such as "gcc" or "objdump"."""
        return self.prefix + name

    def with_soft_arguments(self, uses_fpu: bool) -> "Toolchain":
        """Returns this Arm toolchain, passing floats in the integer registers."""
        fpu = [flag for flag in self.float_flags if flag.startswith("-mfpu")]
        flags = ("-mfloat-abi=softfp", *fpu) if uses_fpu and fpu else SOFT_FLOAT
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


def arm_gcc(cpu: str, fpu: str | None = None) -> Toolchain:
    """Returns Arm's GCC for a Cortex-M, with hard float if the core has an FPU."""
    return Toolchain(
        prefix="arm-none-eabi-",
        packages="gcc-arm-none-eabi libnewlib-arm-none-eabi libstdc++-arm-none-eabi-newlib",
        core_flags=("-mthumb", f"-mcpu={cpu}"),
        float_flags=("-mfloat-abi=hard", f"-mfpu={fpu}") if fpu else SOFT_FLOAT,
        library_flags=("--specs=nosys.specs",),
        disassembly_flags=("-marmv8.1-m.main",),
    )


def arm_board(machine: str, memory: int, reset: int = 0) -> Board:
    return Board("qemu-system-arm", "qemu-system-arm", machine, reset, memory)
