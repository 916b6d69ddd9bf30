"""Searches for the sparsity that a limit on flash or on lost accuracy asks for."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

_FLASH_STEP, _DROP_STEP = 0.002, 0.01


def least_that_fits(
    ceiling: float, estimate_fits: Callable[[float], bool], fits: Callable[[float], bool]
) -> float:
    """The least sparsity that `fits`, or else the ceiling. The estimate narrows the search."""
    levels = _levels(ceiling, _FLASH_STEP)
    position, stride = bisect_left(levels, True, key=estimate_fits), 1
    while position < len(levels) and not fits(levels[position]):
        position, stride = position + stride, 2 * stride
    return levels[min(position, len(levels) - 1)]


def most_that_holds(ceiling: float, holds: Callable[[float], bool]) -> float:
    """The most sparsity that `holds`, or else the least above none."""
    levels = _levels(ceiling, _DROP_STEP)[1:] or [ceiling]
    return levels[max(bisect_left(levels, True, key=lambda level: not holds(level)) - 1, 0)]


def _levels(ceiling: float, step: float) -> list[float]:
    return [*map(float, np.arange(0, ceiling, step).round(6)), ceiling]
