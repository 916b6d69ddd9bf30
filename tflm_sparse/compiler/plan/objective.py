"""The planner's one objective: the least `cycles * image ** weight`.

The image is all of the firmware's flash that a conversion can change or has to carry: the file, our
kernels, the stock kernels that are still needed, and the interpreter. So a layer takes a format
that is 1% of the image larger if that makes the whole inference `weight` percent faster, and a
kernel is linked on the same terms.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, compress
from math import inf, log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.compiler.plan.options import Option

WEIGHTS = {"speed": 0.05, "balanced": 1.0, "ram": 1.0, "size": 40.0}
"""The objective's weight for each value of --optimize."""
_ROUNDS = 4
_MOST_CORRECTIONS = 40


@dataclass(frozen=True)
class Problem:
    layers: Sequence[Sequence[Option]]
    code_bytes: Callable[[frozenset[str]], int]
    """The bytes of all the code in the image, given the features of the layers' options."""
    other_bytes: int
    other_cycles: int
    """The bytes of the rest of the file, and the cycles of the rest of the inference."""
    most_bytes: float
    most_cycles: float
    """The limits on all the layers' bytes and cycles together, which come before the objective."""
    read_cycles: float = 0
    """The cycles to read a layer's byte. They count in the objective, but not for `most_cycles`."""
    most_over_dense: float = inf
    """The factor by which zeros may slow the inference, beside storing every layer dense."""


@dataclass(frozen=True, eq=False)
class _Mix:
    picks: NDArray[Any]
    bytes: int
    cycles: int
    features: frozenset[str]
    image: int


def value(cycles: float, image: float, goal: str) -> float:
    """The objective's logarithm."""
    return log(max(cycles, 1)) + WEIGHTS[goal] * log(image)


def solve(problem: Problem, goal: str) -> list[Option]:
    """The best option for each layer."""
    if not problem.layers:
        return []
    picks = _Solver(problem, goal).best().picks
    return [options[pick] for options, pick in zip(problem.layers, picks, strict=True)]


def figures(problem: Problem, goal: str) -> tuple[int, int]:
    """The image and the layers' cycles that `solve` would give."""
    best = _Solver(problem, goal).best()
    return best.image, best.cycles


def _dense_among(options: Sequence[Option]) -> Sequence[Option]:
    """The options that store the zeros too, in four bits if they can; or else all of them."""
    narrow = [o for o in options if o.encoding and o.encoding.format == "nibbles"]
    return narrow or [o for o in options if o.encoding is None or o.encoding.is_dense] or options


class _Solver:
    def __init__(self, problem: Problem, goal: str) -> None:
        self._problem, self._goal = problem, goal
        width = max(map(len, problem.layers))
        table = [[*options, *[options[0]] * (width - len(options))] for options in problem.layers]
        self._bytes = np.array([[option.bytes for option in row] for row in table], float)
        self._cycles = np.array([[option.cycles for option in row] for row in table], float)
        self._names = sorted({name for row in table for option in row for name in option.features})
        self._uses: Any = np.array(
            [[[name in option.features for option in row] for row in table] for name in self._names]
        )
        dense = sum(min(map(self._own_time, _dense_among(row))) for row in problem.layers)
        self._most_time = problem.most_over_dense * (dense + problem.other_cycles)
        self._mixes: dict[bytes, _Mix] = {}
        self._badness = cache(self._rate)

    def best(self) -> _Mix:
        """Leaves out kernels, one or two at a time, for as long as that improves the mix."""
        best, dropped = self._mix(frozenset()), frozenset[str]()
        while True:
            shared = [n for n in sorted(best.features) if not self._is_needed(n)]
            # Two formats may give way to a third only together.
            moves = [frozenset(move) for size in (1, 2) for move in combinations(shared, size)]
            # Leaving one out may only swap it for a like one, so try with no newcomers as well.
            unused = frozenset(self._names) - best.features
            trials = [(self._mix(out | move), move) for move in moves for out in {dropped, unused}]
            better = [trial for trial in trials if self._badness(trial[0]) < self._badness(best)]
            if not better:
                return best
            best, move = min(better, key=lambda trial: (self._badness(trial[0]), sorted(trial[1])))
            dropped |= move

    def _is_needed(self, name: str) -> bool:
        return bool(self._uses[self._names.index(name)].all(axis=1).any())

    def _own_time(self, option: Option) -> float:
        return option.cycles + self._problem.read_cycles * option.bytes

    def _time(self, mix: _Mix) -> float:
        return mix.cycles + self._problem.read_cycles * mix.bytes + self._problem.other_cycles

    def _rate(self, mix: _Mix) -> tuple[float, ...]:
        problem = self._problem
        objective = value(self._time(mix), mix.image, self._goal)
        late = max(mix.cycles - problem.most_cycles, self._time(mix) - self._most_time, 0)
        return max(mix.bytes - problem.most_bytes, 0), late, round(objective, 9), mix.bytes

    def _mix(self, dropped: frozenset[str]) -> _Mix:
        """The best mix without these features. A layer that has no other way keeps its options."""
        barred: NDArray[Any] = self._uses[[name in dropped for name in self._names]].any(axis=0)
        cycles = np.where(barred & ~barred.all(axis=1, keepdims=True), np.inf, self._cycles)
        problem, mix = self._problem, self._at(cycles, 0)
        # At the optimum, a byte is worth the same number of cycles in every layer.
        worth = 0.0
        for _ in range(_ROUNDS):
            worth = problem.read_cycles + WEIGHTS[self._goal] * self._time(mix) / mix.image
            mix, before = self._at(cycles, worth), mix
            if mix.bytes == before.bytes:
                break
        factor = 1.3 if mix.bytes > problem.most_bytes else 1 / 1.3
        for _ in range(_MOST_CORRECTIONS):
            if not self._badness(mix)[factor < 1]:
                break
            worth *= factor
            mix = min(mix, self._at(cycles, worth), key=self._badness)
        return mix

    def _at(self, cycles: NDArray[Any], worth: float) -> _Mix:
        picks = (cycles + worth * self._bytes).argmin(axis=1)
        if (key := picks.tobytes()) not in self._mixes:
            self._mixes[key] = self._of(picks)
        return self._mixes[key]

    def _of(self, picks: NDArray[Any]) -> _Mix:
        chosen = np.arange(len(picks)), picks
        used: NDArray[Any] = self._uses[:, chosen[0], picks].any(axis=1)
        features = frozenset(compress(self._names, used.tolist()))
        size = int(self._bytes[chosen].sum())
        image = size + self._problem.other_bytes + self._problem.code_bytes(features)
        return _Mix(picks, size, int(self._cycles[chosen].sum()), features, image)
