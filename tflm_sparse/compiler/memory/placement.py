"""Offsets for blocks that are live over spans of time, in as few bytes as a short search finds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import inf

from tflm_sparse.base.rounding import round_up

_TRIES_A_BLOCK = 12
_FEWEST_TRIES = 1500
_LEEWAYS = (0, 0.002, 0.005, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.22, 0.3, 0.5)
_ALIGNMENT_LEEWAY = 32
_ENDLESS = 1 << 50


@dataclass(eq=False)
class Block:
    size: int
    first: int
    last: int
    """`first` and `last` are the times at which the block is live, both included."""
    alignment: int = 4
    allowed: "dict[Block, list[tuple[float, float]]]" = field(default_factory=dict)
    """The ranges in which its offset less another's may lie, for each block that it may overlap."""

    def allow(self, other: "Block", ranges: list[tuple[float, float]]) -> None:
        self.allowed[other] = ranges
        other.allowed[self] = [(-high, -low) for low, high in ranges]


Offsets = dict[Block, int]
Neighbours = dict[Block, list[Block]]


def span_of(offsets: Offsets) -> int:
    return max((offset + block.size for block, offset in offsets.items()), default=0)


def place_blocks(blocks: Sequence[Block], least: int) -> Offsets:
    """An offset for each block. `least` is what the fullest moment needs, a lower bound."""
    in_time = sorted(blocks, key=lambda block: (block.first, -block.last, -block.size))
    earlier: Neighbours = {}
    live: list[Block] = []
    for block in in_time:
        earlier[block] = [other for other in live if other.last >= block.first]
        live = [*earlier[block], block]
    neighbours = {block: list(others) for block, others in earlier.items()}
    for block, others in earlier.items():
        for other in others:
            neighbours[other].append(block)
    order = sorted(blocks, key=lambda block: -block.size)
    best, _ = _in_order(order, neighbours, _ENDLESS)
    for room in (
        round_up(least, 16),
        *(int(least * (1 + x)) + _ALIGNMENT_LEEWAY for x in _LEEWAYS),
    ):
        if room >= span_of(best):
            break
        if found := _as_they_come(in_time, earlier, room) or _hardest_first(
            order, neighbours, room
        ):
            return found
    return best


def _gaps(block: Block, others: list[Block], offsets: Offsets, room: float) -> list[list[float]]:
    """The ranges of offsets that `others` leave it, each with how long its two neighbours last."""
    barred: list[tuple[float, float, int]] = []
    for other in others:
        at, low = offsets[other], float(-block.size)
        for start, end in [*sorted(block.allowed.get(other, ())), (other.size, inf)]:
            if low < start:
                barred.append((at + low, at + min(start, other.size), other.last))
            low = max(low, end)
            if low >= other.size:
                break
    gaps, start, below = [], 0.0, inf
    for low, high, last in [*sorted(barred), (room - block.size, inf, inf)]:
        end = min(low, room - block.size)
        if start <= end:
            gaps.append([start, end, below, last])
        if high > start:
            start, below = high, last
    return gaps


def _in_order(
    order: list[Block], neighbours: Neighbours, room: int
) -> tuple[Offsets, Block | None]:
    """Gives each block its first choice. Stops at one that finds no gap, and returns that too."""
    offsets: Offsets = {}
    for block in order:
        placed = [other for other in neighbours[block] if other in offsets]
        choices = _choices(block, placed, offsets, room)
        offset = min(choices) if room == _ENDLESS else next(choices, None)
        if offset is None:
            return offsets, block
        offsets[block] = offset
    return offsets, None


def _hardest_first(order: list[Block], neighbours: Neighbours, room: int) -> Offsets | None:
    """Moves each block that finds no gap to the front of `order`, and starts again.

    It suits graphs with values that live long, which must lie out of the way.
    """
    work = 0
    while work < _FEWEST_TRIES + _TRIES_A_BLOCK * len(order):
        offsets, stuck = _in_order(order, neighbours, room)
        if stuck is None:
            return offsets
        order.insert(0, order.pop(len(offsets)))
        work += len(offsets) + 1
    return None


def _choices(block: Block, others: list[Block], offsets: Offsets, room: int) -> Iterator[int]:
    """The offsets at the gaps' ends, first those beside what lasts longest, so gaps stay whole."""
    ends = []
    for low, high, below, above in _gaps(block, others, offsets, room):
        start = round_up(int(low), block.alignment)
        end = int(high) // block.alignment * block.alignment
        if start <= end:
            ends += [(-below, end - start, start), (-above, end - start, end)]
    return iter(dict.fromkeys(offset for *_, offset in sorted(ends)))


def _as_they_come(in_time: list[Block], earlier: Neighbours, room: int) -> Offsets | None:
    """Places the blocks as they come to life, and backs up when one finds no gap."""
    offsets: Offsets = {}
    choices: list[Iterator[int]] = []
    seen: set[tuple[int, ...]] = set()
    for _ in range(_FEWEST_TRIES + _TRIES_A_BLOCK * len(in_time)):
        if len(choices) == len(in_time):
            return offsets
        block = in_time[len(choices)]
        state = len(choices), *(offsets[other] for other in earlier[block])
        # What follows depends on the live blocks alone, so a state that recurs has failed.
        choices.append(
            iter(()) if state in seen else _choices(block, earlier[block], offsets, room)
        )
        seen.add(state)
        while (offset := next(choices[-1], None)) is None:
            choices.pop()
            if not choices:
                return None
        offsets[in_time[len(choices) - 1]] = offset
    return None
