"""What each value of --optimize asks for, with kernel code counted beside the file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import inf

from tflm_sparse.compiler.plan import knapsack
from tflm_sparse.compiler.plan.options import Option
from tflm_sparse.ops.layers import Kind
from tflm_sparse.packed.formats import Scheme
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.registrations import INT8_ONLY

_AS_SMALL = 1.01
_NEAR_SMALLEST = 1.085
"""Within 10%, less `_AS_SMALL` and a margin for the estimate of the file's size."""
_MOST_KERNEL_BYTES = 20_000
_SPEED_FOR_CODE = 0.003 / 1024
"""A kernel must make the whole model this much faster for each byte that it links."""
_SPEED_FOR_EXCESS = 0.1 / 1024
"""And this much for each byte past the allowance for the model and its code, or for code alone."""
_SPEED_FOR_FILE = 0.03
"""And using all the file's allowance must make it this much faster."""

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
    stock = frozenset(kind.name + INT8_ONLY for kind in Kind if kind.name in features)
    ours = costs.code_bytes(features - set(Kind.__members__), target)
    size, cycles = sum(o.bytes for o in options), sum(o.cycles for o in options)
    return _Mix(options, size, cycles, features, ours, ours + costs.registered_bytes(stock, target))


def _without(layers: Layers, features: frozenset[str]) -> Layers:
    """A layer that has no other way keeps its options."""
    return [[o for o in options if not o.features & features] or options for options in layers]


def _search(
    layers: Layers, solve: Callable[[Layers], _Mix], badness: Callable[[_Mix], tuple[float, ...]]
) -> _Mix:
    """Leaves out kernels, one or two at a time, for as long as that improves the mix."""
    everything = frozenset().union(*(o.features for options in layers for o in options))
    best, dropped = solve(layers), frozenset[str]()
    while True:
        # Two formats may give way to a third only together.
        pairs = combinations(sorted(best.features & set(Scheme.__members__)), 2)
        moves = [*({name} for name in sorted(best.features)), *map(set, pairs)]
        # Leaving one out may only swap it for a like one, so try with no newcomers as well.
        trials = [
            (solve(_without(layers, others | names)), names)
            for names in moves
            for others in (dropped, everything - best.features)
        ]
        better = [trial for trial in trials if badness(trial[0]) < badness(best)]
        if not better:
            return best
        best, names = min(better, key=lambda trial: badness(trial[0]))
        dropped |= names


def _scaled(problem: Problem, size: int, factor: float) -> float:
    """What the layers may take for the whole to be `factor` times what it is at `size`."""
    return (size + problem.other_bytes) * factor - problem.other_bytes


def _smallest(problem: Problem, most_cycles: float, most_bytes: float) -> _Mix:
    """The least flash, code included, among the files that are about the smallest."""

    def solve(layers: Layers) -> _Mix:
        return _mix(layers, problem.target, problem.most_bytes, most_cycles)

    limit = min(most_bytes, _scaled(problem, solve(problem.layers).bytes, _AS_SMALL))
    return _search(
        problem.layers,
        solve,
        lambda mix: (max(0, mix.cycles - most_cycles), max(0, mix.bytes - limit), mix.flash),
    )


def _fastest(problem: Problem, most_bytes: float, most_flash: float, rival: _Mix) -> _Mix:
    def badness(mix: _Mix) -> tuple[float, ...]:
        weight = _SPEED_FOR_CODE * mix.code_bytes + _SPEED_FOR_FILE * mix.bytes / max(1, most_bytes)
        excess = max(0, mix.flash - most_flash, mix.kernel_bytes - _MOST_KERNEL_BYTES)
        weight += _SPEED_FOR_EXCESS * excess
        return (
            max(0, mix.bytes - most_bytes),
            max(0, mix.cycles - problem.most_cycles),
            (mix.cycles + problem.other_cycles) * (1 + weight),
        )

    def solve(layers: Layers) -> _Mix:
        mix = _mix(layers, problem.target, most_bytes, 0)
        if mix.flash <= most_flash:
            return mix
        return _mix(layers, problem.target, min(most_bytes, most_flash - mix.code_bytes), 0)

    return min(_search(problem.layers, solve, badness), rival, key=badness)


def solve(problem: Problem, goal: str) -> list[Option]:
    """One option for each layer."""
    smallest = _smallest(problem, problem.most_cycles, problem.most_bytes)
    if goal == "speed":
        return _fastest(problem, problem.most_bytes, inf, smallest).options
    most_bytes = min(problem.most_bytes, _scaled(problem, smallest.bytes, _NEAR_SMALLEST))
    most_flash = _scaled(problem, smallest.flash, _NEAR_SMALLEST)
    balanced = _fastest(problem, most_bytes, most_flash, smallest)
    return (_smallest(problem, inf, balanced.bytes) if goal == "size" else balanced).options
