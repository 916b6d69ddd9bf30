"""The geometry of the page's plot of live memory, in SVG's coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import NamedTuple

from tflm_sparse.report.memory import LiveBytes

_WIDTH, _HEIGHT, _LEFT, _TOP, _BOTTOM = 1000, 260, 76, 10, 238
_LEVELS, _PLACES = 5, 12


class Tick(NamedTuple):
    at: float
    label: str


@dataclass(frozen=True)
class Plot:
    dense: str
    converted: str
    """`dense` and `converted` are the points of two polygons."""
    levels: list[Tick]
    places: list[Tick]
    step: float
    """The width of one operator."""
    width: int = _WIDTH
    height: int = _HEIGHT
    left: int = _LEFT


def plot(memory: Sequence[LiveBytes]) -> Plot:
    most = max(max(live.dense, live.converted, 1) for live in memory)
    step = (_WIDTH - _LEFT) / len(memory)

    def y(size: int) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * size / most, 1)

    def steps(sizes: list[int]) -> str:
        tops = [(_LEFT + (n + side) * step, y(s)) for n, s in enumerate(sizes) for side in (0, 1)]
        return " ".join(f"{x:.1f},{at}" for x, at in [(_LEFT, y(0)), *tops, (_WIDTH, y(0))])

    levels = [Tick(y(size), f"{size:,} B") for size in range(0, most + 1, _round(most / _LEVELS))]
    places = [
        Tick(round(_LEFT + (n + 0.5) * step, 1), f"op {memory[n].op_index}")
        for n in range(0, len(memory), _round(len(memory) / _PLACES))
    ]
    dense, converted = [live.dense for live in memory], [live.converted for live in memory]
    return Plot(steps(dense), steps(converted), levels, places, step)


def _round(least: float) -> int:
    """The smallest of 1, 2, 5, 10, 20 and so on that is at least `least`."""
    power = 10 ** floor(log10(ceil(least)))
    return int(next(size * power for size in (1, 2, 5, 10) if size * power >= least))
