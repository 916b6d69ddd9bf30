"""Integer division that rounds up, for numbers and NumPy arrays alike."""

from typing import Any, TypeVar

Count = TypeVar("Count", bound=Any)


def ceil_div(count: Count, size: int) -> Count:
    """How many pieces of `size` it takes to hold `count`."""
    pieces: Count = -(-count // size)
    return pieces


def round_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple
