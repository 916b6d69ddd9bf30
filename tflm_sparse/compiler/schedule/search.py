"""Cuts the tasks into chains: the fastest that fit some memory, or the least that fit some time."""

from collections.abc import Sequence
from math import inf

from tflm_sparse.compiler.schedule.chains import Chain, Chains

Schedule = list[Chain]

_TRADES = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.001)
"""The shares of the peak that a step's bands must save to be worth 1% of all cycles."""
_LOOK_AHEAD = 3
"""A chain may start this many tasks before one that does not fit by itself."""
_CLOSE_ENOUGH = 1.002


def cycles_of(schedule: Sequence[Chain]) -> int:
    return sum(chain.cycles for chain in schedule)


def need_of(schedule: Sequence[Chain]) -> int:
    return max((chain.need for chain in schedule), default=0)


class Search:
    def __init__(self, chains: Chains, slack: float = inf) -> None:
        """Searches schedules that take at most the share `slack` more cycles than the fastest."""
        self._chains = chains
        self._whole = [list(chains.whole(number)) for number in range(len(chains.tasks))]
        self.fastest: Schedule = [options[-1] for options in self._whole]
        self._fewest_cycles, self._most_need = cycles_of(self.fastest), need_of(self.fastest)
        self._spare = slack * self._fewest_cycles
        self._found: dict[tuple[int, bool], list[Chain]] = {}

    def fastest_within(self, most_bytes: float) -> Schedule | None:
        count = len(self.fastest)
        fits = [chain.need <= most_bytes for chain in self.fastest]
        cycles: list[float] = [0, *[inf] * count]
        last: dict[int, Chain] = {}
        for first in range(count):
            if cycles[first] == inf:
                continue
            options = [self.fastest[first]] if fits[first] else self._alone(first)
            if not all(fits[first : first + _LOOK_AHEAD]):
                options = options + self._fused(first)
            for chain in options:
                if chain.need <= most_bytes and cycles[first] + chain.cycles < cycles[chain.end]:
                    cycles[chain.end], last[chain.end] = cycles[first] + chain.cycles, chain
        if cycles[count] == inf or cycles[count] > self._fewest_cycles + self._spare:
            return None
        schedule: Schedule = []
        while count:
            schedule.append(last[count])
            count = last[count].first
        return schedule[::-1]

    def smallest(self) -> Schedule:
        """The schedule that needs the least memory."""
        cut = self._chains.lives.cut
        best, too_little = self.fastest, max(cut[0], cut[len(self.fastest)]) - 1
        while need_of(best) > max(too_little * _CLOSE_ENOUGH, too_little + 1):
            # Trying far too little would have the chains from every task worked out.
            most = max((too_little + need_of(best)) // 2, need_of(best) * 2 // 3)
            if found := self.fastest_within(most):
                best = found
            else:
                too_little = most
        return best

    def _alone(self, number: int) -> list[Chain]:
        if (number, False) not in self._found:
            self._found[number, False] = [*self._whole[number], *self._chains.in_place(number)]
        return self._found[number, False]

    def _fused(self, first: int) -> list[Chain]:
        if (first, True) not in self._found:
            peak = self._most_need
            prices = [self._fewest_cycles / 100 / (peak * trade) for trade in _TRADES]
            found = self._chains.fused(first, prices, peak, self._spare)
            self._found[first, True] = list(dict.fromkeys(found))
        return self._found[first, True]
