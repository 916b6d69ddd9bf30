"""Trades bytes for cycles over a whole model, one option for each layer."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Protocol, TypeVar


class Priced(Protocol):
    @property
    def bytes(self) -> int: ...

    @property
    def cycles(self) -> int: ...


T = TypeVar("T", bound=Priced)


def _rate(small: Priced, large: Priced) -> float:
    return (small.cycles - large.cycles) / (large.bytes - small.bytes)


def _frontier(options: Sequence[T]) -> list[T]:
    """From the smallest to the fastest. Of equal options, the first is kept."""
    kept: list[T] = []
    for option in sorted(options, key=lambda o: (o.bytes, o.cycles)):
        if not kept or option.cycles < kept[-1].cycles:
            kept.append(option)
    return kept


def _hull(frontier: Sequence[T]) -> list[T]:
    """Those along which each further byte saves fewer cycles."""
    hull: list[T] = []
    for option in frontier:
        while len(hull) > 1 and _rate(hull[-2], hull[-1]) < _rate(hull[-1], option):
            hull.pop()
        hull.append(option)
    return hull


def _upgrades(frontiers: Sequence[Sequence[T]]) -> Iterator[tuple[int, T]]:
    """Steps to a faster option, best value first; then those that only fit what is left over."""
    steps = [
        (_rate(*step), layer, step[1])
        for layer, frontier in enumerate(frontiers)
        for step in pairwise(_hull(frontier))
    ]
    for _, layer, option in sorted(steps, key=lambda step: -step[0]):
        yield layer, option
    for layer, frontier in enumerate(frontiers):
        yield from ((layer, option) for option in frontier)


def choose(layers: Sequence[Sequence[T]], most_bytes: float, enough_cycles: float) -> list[T]:
    """Starts from the smallest, and speeds it up within `most_bytes` until it is fast enough."""
    frontiers = [_frontier(options) for options in layers]
    chosen = [frontier[0] for frontier in frontiers]
    size, cycles = sum(o.bytes for o in chosen), sum(o.cycles for o in chosen)
    for layer, option in _upgrades(frontiers):
        if cycles <= enough_cycles:
            break
        more, fewer = option.bytes - chosen[layer].bytes, chosen[layer].cycles - option.cycles
        if fewer > 0 and size + more <= most_bytes:
            size, cycles, chosen[layer] = size + more, cycles - fewer, option
    return chosen
