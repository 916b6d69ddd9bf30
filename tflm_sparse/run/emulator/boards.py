"""The QEMU board and the compiler flags that stand for each core."""

from dataclasses import dataclass

from tflm_sparse.base.errors import SparseError
from tflm_sparse.targets.cores import Target

MEMORY_BYTES = 16 << 20
"""What every board offers for code, constants, data and stack together."""


@dataclass(frozen=True)
class Board:
    machine: str
    vectors: int
    """Where the core looks for its vector table at reset."""
    memory: int
    cpu: str
    fpu: str | None = None
    float_abi: str = "hard"

    @property
    def flags(self) -> tuple[str, ...]:
        core = "-mthumb", f"-mcpu={self.cpu}"
        if self.fpu is None or self.float_abi == "soft":
            return *core, "-mfloat-abi=soft"
        return *core, f"-mfloat-abi={self.float_abi}", f"-mfpu={self.fpu}"


BOARDS = {
    # QEMU's only Armv6-M board has 16 KB of RAM, so M0+ code runs on an M3.
    "cortex-m0plus": Board("mps2-an385", 0, 0x21000000, "cortex-m0plus"),
    "cortex-m3": Board("mps2-an385", 0, 0x21000000, "cortex-m3"),
    "cortex-m4": Board("mps2-an386", 0, 0x21000000, "cortex-m4", "fpv4-sp-d16"),
    "cortex-m7": Board("mps2-an500", 0, 0x60000000, "cortex-m7", "fpv5-sp-d16"),
    "cortex-m33": Board("mps2-an505", 0x10000000, 0x80000000, "cortex-m33", "fpv5-sp-d16"),
    "cortex-m55": Board("mps3-an547", 0, 0x60000000, "cortex-m55", "auto"),
}


def board_for(target: Target) -> Board:
    if target.name not in BOARDS:
        raise SparseError(
            f"target {target.name} has no core to emulate; pass --target with one of "
            + ", ".join(BOARDS)
        )
    return BOARDS[target.name]
