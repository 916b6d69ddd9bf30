"""The cores that a model can be tuned for. Everything that tells one from another stands here."""

from dataclasses import dataclass, replace
from typing import Literal

from tflm_sparse.base.errors import SparseError, require_choice
from tflm_sparse.targets.flash import Flash
from tflm_sparse.targets.platforms import (
    RISCV_BOARD,
    Board,
    Toolchain,
    arm_board,
    arm_gcc,
    riscv_gcc,
)

Isa = Literal["portable", "dsp", "helium", "riscv"]
"""An instruction set, named as its folder of loops in custom_ops/kernels is."""


@dataclass(frozen=True)
class Stock:
    """The library whose kernels unconverted operators run on."""

    name: str
    outruns_us: bool = False
    """Whether it is probably faster than our loops, where nothing here can time either."""


REFERENCE = Stock("TFLM's reference kernels")
CMSIS_NN = Stock("CMSIS-NN")
ESP_NN = Stock("ESP-NN")
"""ESP-NN's generic kernels, in plain C."""
ESP_NN_VECTOR = Stock("ESP-NN's vector kernels", outruns_us=True)


@dataclass(frozen=True)
class Target:
    name: str
    code: int
    """The number that converted models store for it, which never changes."""
    isa: Isa
    stock: Stock
    timing: str | None = None
    """The core whose timing and prices stand for this one, or None if its speed is unknown."""
    unit: Literal["cycles", "instructions"] = "cycles"
    toolchain: Toolchain | None = None
    board: Board | None = None
    """The emulated board. It is None, like the toolchain, for a core that cannot be emulated."""
    recognised_by: str = "__ARM_ARCH_PROFILE == 'M'"
    """A preprocessor condition that holds in a build for a core of its architecture."""
    any_core: bool = False
    """Whether it stands for no core in particular, so that its firmware must build for all."""
    flash: Flash | None = None
    """The flash, or None for memory with no wait states, which every conversion plans for."""
    read_cycles: float = 0
    """What a byte of weights is expected to cost on a real board, beyond the cycle model."""

    @property
    def priced_as(self) -> str:
        """The core whose prices apply. For one of unknown speed, M3's plain C ranks our choices."""
        return self.timing or "cortex-m3"

    def with_flash(self, flash: Flash) -> "Target":
        """Returns this core behind `flash`, whose waits then count in runs and stock estimates."""
        if self.unit != "cycles":
            raise SparseError(
                f"{self.name} has no cycle model to add wait states to: it counts instructions. "
                "Drop --wait-states."
            )
        return replace(self, flash=flash if flash.wait_states else None)


TARGETS = {
    target.name: target
    for target in (
        Target("generic", 0, "portable", REFERENCE, recognised_by="1", any_core=True),
        Target(
            "cortex-m0plus",
            code=1,
            isa="portable",
            stock=CMSIS_NN,
            timing="cortex-m0plus",
            unit="instructions",
            toolchain=arm_gcc("cortex-m0plus"),
            # QEMU's only Armv6-M board has 16 KB of RAM, so M0+ code runs on an M3.
            board=arm_board("mps2-an385", 0x21000000),
        ),
        Target(
            "cortex-m3",
            code=2,
            isa="portable",
            stock=CMSIS_NN,
            timing="cortex-m3",
            unit="instructions",
            toolchain=arm_gcc("cortex-m3"),
            board=arm_board("mps2-an385", 0x21000000),
        ),
        Target(
            "cortex-m4",
            code=3,
            isa="dsp",
            stock=CMSIS_NN,
            timing="cortex-m4",
            toolchain=arm_gcc("cortex-m4", "fpv4-sp-d16"),
            board=arm_board("mps2-an386", 0x21000000),
        ),
        Target(
            "cortex-m7",
            code=4,
            isa="dsp",
            stock=CMSIS_NN,
            timing="cortex-m4",
            toolchain=arm_gcc("cortex-m7", "fpv5-sp-d16"),
            board=arm_board("mps2-an500", 0x60000000),
            # A published Cortex-M85 result for MLPerf Tiny's anomaly model, whose 265 kB of weights
            # are each read once, is 3.6 times its modelled cycles.
            read_cycles=0.7,
        ),
        Target(
            "cortex-m33",
            code=5,
            isa="dsp",
            stock=CMSIS_NN,
            timing="cortex-m4",
            toolchain=arm_gcc("cortex-m33", "fpv5-sp-d16"),
            board=arm_board("mps2-an505", 0x80000000, reset=0x10000000),
        ),
        Target(
            "cortex-m55",
            code=6,
            isa="helium",
            stock=CMSIS_NN,
            timing="cortex-m55",
            toolchain=arm_gcc("cortex-m55", "auto"),
            board=arm_board("mps3-an547", 0x60000000),
            # A published Cortex-M85 result for MLPerf Tiny's anomaly model, whose 265 kB of weights
            # are each read once, is 3.6 times its modelled cycles.
            read_cycles=0.7,
        ),
        Target(
            "rv32imc",
            code=7,
            isa="riscv",
            stock=ESP_NN,
            timing="rv32imc",
            unit="instructions",
            toolchain=riscv_gcc("rv32imc"),
            board=RISCV_BOARD,
            recognised_by="defined(__riscv)",
        ),
        Target("esp32s3", 8, "portable", ESP_NN_VECTOR, recognised_by="defined(__XTENSA__)"),
    )
}
DEFAULT_TARGET = TARGETS["cortex-m4"]
EMULATED = [name for name, target in TARGETS.items() if target.board]
"""The names of the targets that run under QEMU."""


def target_numbered(code: int) -> Target:
    """The target that a model stores as `code`. One that a later release added is generic."""
    return next((t for t in TARGETS.values() if t.code == code), TARGETS["generic"])


def target_named(name: str) -> Target:
    require_choice("target", name, TARGETS)
    return TARGETS[name]
