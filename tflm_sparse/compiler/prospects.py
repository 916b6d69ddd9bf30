"""What other goals and more pruning would make of a converted model, reckoned without doing it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from tflm_sparse import packed
from tflm_sparse.base import int4
from tflm_sparse.compiler.conversion import Converted
from tflm_sparse.compiler.plan import Choice, objective
from tflm_sparse.compiler.program.fitting import SLACKS
from tflm_sparse.compiler.schedule.search import Search, cycles_of, need_of
from tflm_sparse.compiler.settings import Settings
from tflm_sparse.ops.layers import Kind, Layer
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import Target

SPARSITY = 0.7
"""The sparsity that `Change.PRUNE` assumes for each Conv and FullyConnected layer."""
_UNPRUNED = 0.5
_SPARED_WEIGHTS = 1024
"""Pruning leaves smaller layers nearly as they are."""


class Change(Enum):
    RAM = auto()
    SPEED = auto()
    SIZE = auto()
    PRUNE = auto()
    FOUR_BITS = auto()


@dataclass(frozen=True)
class Prospect:
    """Roughly what a change would add to the image, the arena and the cycles."""

    change: Change
    image: int = 0
    arena: int = 0
    cycles: int = 0


def prospects(result: Converted, settings: Settings) -> Iterator[Prospect]:
    """Yields the changes to weigh, if formats were planned. Only the default goal tries others."""
    plan, chains, memory = result.outcome.plan, result.outcome.chains, result.outcome.memory
    if plan is None or settings.format != "auto":
        return
    if settings.optimize == "balanced" and settings.max_arena is None:
        if chains and memory:
            lean = Search(chains, SLACKS["ram"]).smallest()
            yield Prospect(
                Change.RAM, 0, need_of(lean) - memory.size, cycles_of(lean) - memory.cycles
            )
        if plan.choices and settings.target.timing:
            image, cycles = objective.figures(plan.problem, "balanced")
            for change, goal in (Change.SPEED, "speed"), (Change.SIZE, "size"):
                other = objective.figures(plan.problem, goal)
                yield Prospect(change, other[0] - image, 0, other[1] - cycles)
    weighted = [
        (choice, layer)
        for choice in plan.choices
        if choice.fitted and (layer := choice.fitted.layer).kind is not Kind.DEPTHWISE_CONV_2D
        if layer.weights.size >= _SPARED_WEIGHTS
    ]
    zeros = sum(layer.zeros * layer.weights.size for _, layer in weighted)
    if zeros < _UNPRUNED * sum(layer.weights.size for _, layer in weighted):
        changes = [_pruned(*each, settings.target) for each in weighted]
        yield Prospect(Change.PRUNE, sum(c[0] for c in changes), 0, sum(c[1] for c in changes))
    else:
        yield Prospect(Change.FOUR_BITS, -sum(_halved(layer) for _, layer in weighted))


def _pruned(choice: Choice, layer: Layer, target: Target) -> tuple[int, int]:
    """The bytes and cycles that `SPARSITY` would add, with four bits to place each non-zero."""
    entries = round((1 - SPARSITY) * layer.weights.size)
    header = packed.make_header(layer, Encoding(Scheme.DENSE), target.code, 0)
    size = packed.overhead_bytes(layer, header.wide_rows) + entries * (layer.weights.itemsize + 0.5)
    calls = costs.LayerCalls(replace(header, encoding=Encoding(Scheme.CSR4)), entries, target)
    cycles = calls.cycles(None, calls.scratch_sizes()[-1])
    return min(round(size) - choice.bytes, 0), min(cycles - choice.cycles, 0)


def _halved(layer: Layer) -> int:
    """The bytes that four-bit values would save."""
    if not layer.quantization or int4.fits(layer.weights):
        return 0
    return round((1 - layer.zeros) * layer.weights.size / 2)
