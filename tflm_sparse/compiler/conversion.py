"""Converts a dense model to one that keeps its goal's promises. It runs no model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf

from tflm_sparse.base.errors import CheckFailed
from tflm_sparse.compiler import load, origin, passes
from tflm_sparse.compiler.backends import BACKENDS
from tflm_sparse.compiler.backends.stored import Outcome, unchanged
from tflm_sparse.compiler.footprint import Footprint, footprint
from tflm_sparse.compiler.origin import Origin
from tflm_sparse.compiler.plan import objective
from tflm_sparse.compiler.settings import Settings
from tflm_sparse.model import Model, Operator, TensorType, read, write
from tflm_sparse.targets import costs
from tflm_sparse.targets.arena import Arena
from tflm_sparse.targets.cores import TARGETS

_NO_GAIN = "no rewrite kept the promises; try another --optimize"
_MUCH_FASTER = 1.25


@dataclass(frozen=True)
class Converted:
    data: bytes
    model: Model
    """The model as read back from `data`."""
    outcome: Outcome
    usage: Footprint | None
    """The model's flash, arena and cycles, or None for LiteRT."""
    dead_channel_bytes: int = 0
    dropped: tuple[str, ...] = ()
    """A sentence for each rewrite that failed its check and was left out."""


def original(source: Model, stock: Model, stock_bytes: int, dense: Model) -> Origin:
    """The baseline for converting `source`, whose dense form is `dense`.

    It is what `source` remembers of its own original, or else `stock`: the form of it that stock
    TFLM runs correctly, in a file of `stock_bytes`.
    """
    return origin.origin_of(source) or Origin(stock_bytes, _saved_cycles(stock, dense))


def conversions(
    dense: Model, dense_data: bytes, settings: Settings, baseline: Origin | None = None
) -> Iterator[Converted]:
    """The rewrites that keep the promises, boldest first. The last is `dense_data` as it is.

    A plan rests on estimates of the file and the arena. Here both are worked out from the bytes.
    """
    baseline = baseline or Origin(len(dense_data), {})
    most_bytes = max(len(dense_data), baseline.file_bytes)
    dropped: list[str] = []

    def attempt(base: Model, settings: Settings, keeps_layers: bool) -> Converted:
        model = base.copy()
        _number_new_operators(model)
        passes.tidy(model, settings.keep_names)
        backend = BACKENDS[settings.runtime]
        outcome = _kept(model) if keeps_layers else backend.rewrite(model, dense, settings)
        passes.tidy(model, settings.keep_names)
        load.note_target(model, settings.target)
        if settings.runtime != "litert":
            _note_origin(model, base, dense, baseline)
        return _measured(write(model), outcome, settings)

    for keeps_layers in (False, True):
        for base in _bases(dense, settings, settings.runtime == "kernels" and not keeps_layers):
            try:
                results = [attempt(base.model, settings, keeps_layers)]
                # Formats are chosen before memory is, and another may do better with less scratch.
                if starved := results[0].outcome.starved:
                    results.append(
                        attempt(base.model, replace(settings, most_scratch=starved), False)
                    )
            except CheckFailed as failure:
                dropped.append(f"A rewrite was left out, because {failure}.")
                continue
            if kept := [r for r in results if _keeps_promises(r, dense, most_bytes, settings)]:
                best = min(kept, key=lambda result: _badness(result, settings))
                sentences = tuple(dict.fromkeys([*base.dropped, *dropped]))
                yield replace(best, dead_channel_bytes=base.dead_channel_bytes, dropped=sentences)
    yield replace(_measured(dense_data, _kept(dense), settings), dropped=tuple(dropped))


def _number_new_operators(model: Model) -> None:
    """Gives each operator that a pass has added the index of the one before it."""
    for subgraph in model.subgraphs:
        index = 0
        for operator in subgraph.operators:
            index = operator.index = index if operator.index is None else operator.index


def _kept(model: Model) -> Outcome:
    return Outcome(unchanged(model, _NO_GAIN))


def _bases(dense: Model, settings: Settings, plans_memory: bool) -> Iterator[passes.Shrunk]:
    """The shrunk model, then the dense one. LiteRT gets only the dense one.

    Shrinking can cost arena where TFLM plans it: unequal sizes leave gaps.
    """
    if settings.runtime != "litert":
        source = dense
        if plans_memory and settings.target.timing and any(t.arena_offset for t in dense.tensors):
            source = dense.copy()
            source.drop_offline_plan()
        is_greedy = not (plans_memory and settings.target.timing)
        shrunk = passes.shrink(source, (lambda m: Arena(m, None).size()) if is_greedy else None)
        yield shrunk
        if shrunk.model is dense:
            return
    yield passes.Shrunk(dense)


def _saved_cycles(before: Model, after: Model) -> dict[int, int]:
    """The stock cycles that a rewrite has removed, by each core's number."""
    gone, new = _only_in(before, after), _only_in(after, before)
    saved = {
        core.code: costs.total_builtin_cycles(gone, core) - costs.total_builtin_cycles(new, core)
        for name, core in TARGETS.items()
        if core.timing == name
    }
    return {code: cycles for code, cycles in saved.items() if cycles}


def _only_in(model: Model, other: Model) -> list[Operator]:
    """The operators that `other` lacks, or has with other shapes or types."""

    def outlines(model: Model) -> Iterator[tuple[object, Operator]]:
        for number, subgraph in enumerate(model.subgraphs):
            for op in subgraph.operators:
                forms = tuple((tensor.shape, tensor.type) for tensor in op.tensors)
                yield (number, op.index, op.code, forms) if op.index is not None else op, op

    shared = dict(outlines(other))
    return [operator for outline, operator in outlines(model) if outline not in shared]


def _note_origin(model: Model, shrunk: Model, dense: Model, baseline: Origin) -> None:
    saved = dict(baseline.saved_cycles)
    if any(tensor.type == TensorType.INT4 for tensor in shrunk.tensors):
        # Packed layers are read back with int8 weights, which take stock kernels another time.
        shrunk = load.seen_through(read(write(model))).model
    for code, cycles in _saved_cycles(dense, shrunk).items():
        saved[code] = saved.get(code, 0) + cycles
    outside = load.outside_programs(model)
    Origin(baseline.file_bytes, saved, [operator.index or 0 for operator in outside]).store(model)


def _measured(data: bytes, outcome: Outcome, settings: Settings) -> Converted:
    model = read(data)
    usage = None if settings.runtime == "litert" else footprint(model, len(data), settings.target)
    return Converted(data, model, outcome, usage)


def _badness(result: Converted, settings: Settings) -> tuple[float, ...]:
    if not (usage := result.usage):
        return ()
    excess = max(usage.arena_bytes - (settings.max_arena or inf), 0)
    is_for_speed = settings.max_arena is not None and settings.optimize != "size"
    goal = "speed" if is_for_speed else settings.optimize
    return excess, objective.value(usage.cycles, usage.image.total, goal)


def _earns_its_bytes(result: Converted, settings: Settings) -> bool:
    """Whether a larger file makes a smaller firmware that is much faster.

    A file with no names and no per-channel scales has nothing to pay for a program's tables with.
    """
    usage = result.usage
    if not (usage and settings.promises_speed and settings.target.timing):
        return False
    is_smaller = usage.image.total < usage.dense_image.total
    return is_smaller and usage.cycles * _MUCH_FASTER <= usage.dense_cycles


def _keeps_promises(result: Converted, dense: Model, dense_bytes: int, settings: Settings) -> bool:
    is_larger = len(result.data) > dense_bytes
    if settings.promises_size and is_larger and not _earns_its_bytes(result, settings):
        return False
    for machine in settings.arenas_promised:
        if Arena(result.model, machine).size() > Arena(dense, machine).size():
            return False
    if settings.promises_speed and settings.runtime == "kernels" and result.usage:
        ours = [stored for stored in result.outcome.stored if stored.format != "dense"]
        own_cycles = sum(op.cycles for op in result.usage.operators if op.is_ours)
        margin = settings.doubt(len(ours)) * own_cycles * bool(ours)
        stock = costs.total_builtin_cycles(dense.operators, settings.target)
        return result.usage.cycles + margin <= stock
    return True
