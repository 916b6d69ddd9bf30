"""How the piece driver, custom_ops/kernels/tfs_pieces.c, runs a dense int16x8 or float32 layer."""

from dataclasses import dataclass

from tflm_sparse.base.rounding import round_up
from tflm_sparse.ops.layers import Precision
from tflm_sparse.targets.loops.call import Call
from tflm_sparse.targets.loops.table import Row

SUM_PIXELS = 4
SUM_ROWS = 16
_GRAIN = 16
"""A piece takes a multiple of so many bytes, and of so many columns unless it is whole."""


@dataclass(frozen=True)
class Sweep:
    """The pixels that are gathered `lanes` at a time."""

    lanes: int
    times: int
    width: int
    """The columns that the room holds, which are all of them if the windows fit."""


@dataclass(frozen=True)
class PiecePlan:
    sweeps: tuple[Sweep, ...]

    @property
    def switches(self) -> set[str]:
        return set()

    main_switches = switches


def pixels_together(call: Call) -> int:
    is_float = call.header.precision is Precision.FLOAT32
    return SUM_PIXELS if is_float else call.table.number("PIECE_INT16_LANES")


def unit(call: Call) -> int:
    """The columns of one lane that lie together in a piece."""
    is_float = call.header.precision is Precision.FLOAT32
    return 1 if is_float else call.table.number("PIECE_INT16_UNIT")


def _shares(call: Call) -> list[tuple[int, int]]:
    """The lanes of each sweep, and how often it gathers them."""
    lanes = pixels_together(call)
    shares = zip((lanes, 1), divmod(call.header.geometry.pixels, lanes), strict=True)
    return [(lanes, times) for lanes, times in shares if times]


def _window_bytes(call: Call, lanes: int) -> int:
    return round_up(round_up(call.header.columns, unit(call)) * lanes * call.element_bytes, _GRAIN)


def plan(call: Call, driver: Row) -> PiecePlan:
    room = max(call.scratch_bytes, call.table.number("PIECE_STACK_BYTES"))

    def width(lanes: int) -> int:
        if _window_bytes(call, lanes) <= room:
            return call.header.columns
        return room // (lanes * call.element_bytes * _GRAIN) * _GRAIN

    return PiecePlan(tuple(Sweep(lanes, times, width(lanes)) for lanes, times in _shares(call)))


def scratch_sizes(call: Call) -> set[int]:
    """The amounts of scratch worth offering."""
    whole = _window_bytes(call, _shares(call)[0][0])
    return {0, whole} if whole > call.table.number("PIECE_STACK_BYTES") else {0}
