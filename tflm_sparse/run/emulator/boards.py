"""The board and the toolchain of a target that must be emulated."""

from tflm_sparse.base.errors import SparseError
from tflm_sparse.targets.cores import EMULATED, Target
from tflm_sparse.targets.platforms import Board, Toolchain

MEMORY_BYTES = 16 << 20
"""What every board offers for code, constants, data and stack together."""


def board_for(target: Target) -> Board:
    if target.board is None:
        raise _not_emulated(target)
    return target.board


def toolchain_for(target: Target) -> Toolchain:
    if target.toolchain is None:
        raise _not_emulated(target)
    return target.toolchain


def _not_emulated(target: Target) -> SparseError:
    return SparseError(
        f"target {target.name} has no core to emulate; pass --target with one of "
        + ", ".join(EMULATED)
    )
