"""From a dense model to a converted one that keeps its goal's promises."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from tflm_sparse.base.choices import FORMAT_NAMES, GOALS, RUNTIMES
from tflm_sparse.base.errors import SparseError, require_choice
from tflm_sparse.budgets.usage import Footprint, footprint
from tflm_sparse.compiler import load, passes
from tflm_sparse.compiler.backends import kernels, litert, stock
from tflm_sparse.compiler.backends.stored import Stored
from tflm_sparse.compiler.plan import Plan, make_plan
from tflm_sparse.model import Model, read, write
from tflm_sparse.report.conversion import ArenaBytes
from tflm_sparse.run import host
from tflm_sparse.targets import costs
from tflm_sparse.targets.arena import Arena
from tflm_sparse.targets.cores import Target

_NO_GAIN = "no rewrite kept the promises"


@dataclass(frozen=True)
class Settings:
    target: Target
    optimize: str
    format: str
    runtime: str
    keep_names: bool

    def __post_init__(self) -> None:
        for option, allowed in ("optimize", GOALS), ("format", FORMAT_NAMES), ("runtime", RUNTIMES):
            require_choice(option, getattr(self, option), allowed)
        if self.runtime == "stock" and self.format != "auto":
            raise SparseError(
                "--runtime stock has one format, TFLM_DECODE's bitmap, and uses it where it pays. "
                "Leave out --format; --optimize size uses it on more layers."
            )

    @property
    def promises_size(self) -> bool:
        return self.format == "auto" and self.runtime != "litert"

    @property
    def promises_arena(self) -> bool:
        may_grow = "size" if self.runtime == "stock" else "speed"
        return self.promises_size and self.optimize != may_grow

    @property
    def promises_speed(self) -> bool:
        return self.promises_size and self.optimize != "size"


@dataclass(frozen=True)
class Rewritten:
    data: bytes
    stored: list[Stored]
    dead_channel_bytes: int = 0
    plan: Plan | None = None
    arena: ArenaBytes | None = None
    usage: Footprint | None = None
    """For `--runtime kernels` only, as is `plan`."""
    dropped: tuple[str, ...] = ()
    """The rewrites of the graph that failed their proof."""


def rewrite(dense: Model, dense_data: bytes, settings: Settings) -> Rewritten:
    """The boldest rewrite that keeps the promises; at worst, `dense_data` as it is.

    A plan rests on estimates of the file and the arena. Here both are measured.
    """
    arena = None if settings.runtime == "litert" else _dense_arena(dense)
    cycles = costs.total_builtin_cycles(dense.operators, settings.target)
    shrunk = _shrunk(dense, settings)
    for attempt in _attempts(dense, shrunk, settings):
        if settings.promises_size and len(attempt.data) > len(dense_data):
            continue
        result = _measured(attempt, arena, settings)
        grew = result.arena and result.arena.converted > result.arena.dense
        slowed = result.usage and result.usage.cycles > cycles
        if not (grew and settings.promises_arena) and not (slowed and settings.promises_speed):
            return replace(result, dropped=shrunk.dropped)
    return _measured(Rewritten(dense_data, kernels.unchanged(dense, _NO_GAIN)), arena, settings)


def _attempts(dense: Model, shrunk: passes.Shrunk, settings: Settings) -> Iterator[Rewritten]:
    """The shrunk model and the dense one; then the same, with every layer left as it is."""
    bases = {shrunk.model: shrunk.dead_channel_bytes, dense: 0}
    for base, saved in bases.items():
        model, plan, target = base.copy(), None, settings.target
        passes.tidy(model, settings.keep_names)
        if settings.runtime == "kernels":
            plan = make_plan(model, target, settings.optimize, settings.format, dense)
            stored = kernels.rewrite(model, plan)
        elif settings.runtime == "stock":
            stored = stock.rewrite(model, settings.optimize, target, dense)
        else:
            stored = litert.rewrite(model, settings.format)
        yield Rewritten(_tidied(model, settings), stored, saved, plan)
    for base, saved in bases.items():
        yield Rewritten(_tidied(base, settings), kernels.unchanged(base, _NO_GAIN), saved)


def _shrunk(dense: Model, settings: Settings) -> passes.Shrunk:
    """The model as it is for LiteRT, and where shrinking it would cost arena.

    It can: TFLM places the largest tensors first, so unequal sizes can leave gaps.
    """
    if settings.runtime == "litert":
        return passes.Shrunk(dense)
    shrunk = passes.shrink(dense, lambda model: Arena(model, None).size())
    if Arena(shrunk.model, settings.target).size() > Arena(dense, settings.target).size():
        return passes.Shrunk(dense)
    return shrunk


def _tidied(original: Model, settings: Settings) -> bytes:
    model = original.copy()
    passes.tidy(model, settings.keep_names)
    load.note_target(model, settings.target)
    return write(model)


def _dense_arena(dense: Model) -> ArenaBytes:
    estimate = Arena(dense, None).size()
    if host.available():
        with suppress(host.RunFailed):
            size = host.smallest_arena(dense, near=estimate)
            return ArenaBytes(size, size, measured=True)
    return ArenaBytes(estimate, estimate, measured=False)


def _measured(attempt: Rewritten, arena: ArenaBytes | None, settings: Settings) -> Rewritten:
    model, usage = read(attempt.data), None
    if arena:
        estimate = Arena(model, None).size()
        size = host.smallest_arena(model, near=estimate) if arena.measured else estimate
        arena = replace(arena, converted=size)
    if settings.runtime == "kernels":
        usage = footprint(model, len(attempt.data), settings.target)
    return replace(attempt, arena=arena, usage=usage)
