"""TFLM's GreedyMemoryPlanner: where tensors and scratch buffers land in the arena."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple


class Buffer(NamedTuple):
    size: int
    first: int
    last: int
    """The last step in which it is live. It is live in `first` and `last` themselves."""
    offset: int = -1
    """Its place under an offline plan, or -1."""


def planned_bytes(buffers: Sequence[Buffer]) -> int:
    """The span that the buffers take when each goes in the lowest gap that holds it.

    The order is TFLM's: offline buffers, then the largest first, and of equals the later first.
    """
    ascending = sorted(buffers, key=lambda buffer: (buffer.offset >= 0, buffer.size))
    taken: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    span = 0
    for size, first, last, offset in reversed(ascending):
        steps = range(first, last + 1)
        if offset < 0:
            offset = 0
            for start, end in sorted({extent for step in steps for extent in taken[step]}):
                if start - offset >= size:
                    break
                offset = max(offset, end)
        for step in steps:
            taken[step].append((offset, offset + size))
        span = max(span, offset + size)
    return span
