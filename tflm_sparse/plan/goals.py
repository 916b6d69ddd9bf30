"""What each value of --optimize asks for, with kernel code counted beside the file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf

from tflm_sparse import costs
from tflm_sparse.layers import Kind
from tflm_sparse.plan import knapsack
from tflm_sparse.plan.options import Option
from tflm_sparse.targets import Target

_NEAR_SMALLEST = 1.095
"""Within 10%, less a margin for the estimate of the file's size."""
_MOST_KERNEL_BYTES = 20_000
_SPEED_FOR_CODE = 0.003 / 1024
"""A kernel must make the whole model this much faster for each byte that it links."""

Layers = Sequence[Sequence[Option]]


@dataclass(frozen=True)
class Problem:
    layers: Layers
    target: Target
    other_bytes: int
    """The rest of the file."""
    most_bytes: float
    """For all the layers together, as is `most_cycles`."""
    most_cycles: float
    other_cycles: int


@dataclass(frozen=True)
class _Mix:
    options: list[Option]
    bytes: int
    cycles: int
    features: frozenset[str]
    kernel_bytes: int
    code_bytes: int
    """Our kernels and the builtin ones together."""

    @property
    def flash(self) -> int:
        return self.bytes + self.code_bytes


def _mix(layers: Layers, target: Target, most_bytes: float, enough_cycles: float) -> _Mix:
    options = knapsack.choose(layers, most_bytes, enough_cycles)
    features = frozenset().union(*(option.features for option in options))
    kinds = [kind for kind in Kind if kind.name in features]
    ours = costs.code_bytes(features - set(Kind.__members__), target)
    size, cycles = sum(o.bytes for o in options), sum(o.cycles for o in options)
    return _Mix(options, size, cycles, features, ours, ours + costs.stock_code_bytes(kinds, target))


def _without(layers: Layers, features: frozenset[str]) -> Layers:
    """A layer that has no other way keeps its options."""
    return [[o for o in options if not o.features & features] or options for options in layers]


def _search(
    layers: Layers, solve: Callable[[Layers], _Mix], badness: Callable[[_Mix], tuple[float, ...]]
) -> _Mix:
    """Leaves out one kernel after another, for as long as that improves the mix."""
    everything = frozenset().union(*(o.features for options in layers for o in options))
    best = solve(layers)
    while True:
        unused = everything - best.features
        # Leaving one out may only swap it for a like one, so try with no newcomers as well.
        bans = [
            others | {name} for name in sorted(best.features) for others in (unused, frozenset())
        ]
        trials = [(solve(fewer), fewer) for fewer in (_without(layers, ban) for ban in bans)]
        better = [trial for trial in trials if badness(trial[0]) < badness(best)]
        if not better:
            return best
        best, layers = min(better, key=lambda trial: badness(trial[0]))


def _smallest(problem: Problem, most_cycles: float) -> _Mix:
    def badness(mix: _Mix) -> tuple[float, ...]:
        return max(0, mix.bytes - problem.most_bytes), max(0, mix.cycles - most_cycles), mix.flash

    def solve(layers: Layers) -> _Mix:
        return _mix(layers, problem.target, problem.most_bytes, most_cycles)

    return _search(problem.layers, solve, badness)


def _fastest(problem: Problem, most_bytes: float, most_flash: float, *rivals: _Mix) -> _Mix:
    def badness(mix: _Mix) -> tuple[float, ...]:
        return (
            max(0, mix.bytes - most_bytes),
            max(0, mix.cycles - problem.most_cycles),
            max(0, mix.flash - most_flash) + max(0, mix.kernel_bytes - _MOST_KERNEL_BYTES),
            (mix.cycles + problem.other_cycles) * (1 + _SPEED_FOR_CODE * mix.code_bytes),
        )

    def solve(layers: Layers) -> _Mix:
        mix = _mix(layers, problem.target, most_bytes, 0)
        if mix.flash <= most_flash:
            return mix
        return _mix(layers, problem.target, min(most_bytes, most_flash - mix.code_bytes), 0)

    return min(_search(problem.layers, solve, badness), *rivals, key=badness)


def solve(problem: Problem, goal: str) -> list[Option]:
    """One option for each layer."""
    smallest = _smallest(problem, inf if goal == "size" else problem.most_cycles)
    if goal == "size":
        return smallest.options
    if goal == "speed":
        return _fastest(problem, problem.most_bytes, inf, smallest).options
    most_bytes, most_flash = (
        (size + problem.other_bytes) * _NEAR_SMALLEST - problem.other_bytes
        for size in (smallest.bytes, smallest.flash)
    )
    return _fastest(problem, min(most_bytes, problem.most_bytes), most_flash, smallest).options
