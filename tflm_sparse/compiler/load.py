"""Reads back what `convert` writes: any model as a dense one, and what its operators hold."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from tflm_sparse.compiler import origin, passes
from tflm_sparse.compiler.opened import Opened, is_packed, opened
from tflm_sparse.compiler.program import state
from tflm_sparse.compiler.program.pricing import Priced
from tflm_sparse.model import Model, Op, Operator, Source, Subgraph, decode, read, support
from tflm_sparse.model.validate import validate
from tflm_sparse.targets.cores import DEFAULT_TARGET, TARGETS, Target, target_named, target_numbered

_TARGET_NOTE = "tflm_sparse.target"


@dataclass(frozen=True, eq=False)
class Seen:
    """A model as it is stored, and seen through our operators. The two share their tensors."""

    stored: Model
    model: Model
    """The model with builtin operators only, each with its `index` in the dense file."""
    packed: Mapping[Operator, Opened]
    """The operator of ours that runs each operator of `model`, where one does."""

    @property
    def opened(self) -> list[Opened]:
        return list(dict.fromkeys(self.packed.values()))


def open_model(source: Source) -> Model:
    """The model with plain constants and builtin operators only."""
    return densified(read(source))


def densified(original: Model) -> Model:
    """A copy of the model with plain constants and builtin operators only."""
    return made_plain(seen_through(original))


def made_plain(seen: Seen) -> Model:
    """Turns the seen model into an ordinary one, and returns it."""
    model = seen.model
    model.metadata = [e for e in model.metadata if e[0] not in (_TARGET_NOTE, origin.NAME)]
    if not all(each.is_lone_layer for each in seen.opened):
        model.drop_offline_plan()  # Those offsets overlap, as only our kernels allow.
        state.to_resources(model)
    passes.normalise(model)
    return model


def seen_through(original: Model) -> Seen:
    """A copy of the model, both as stored and with our operators opened into builtin ones."""
    stored = original.copy()
    _restore_indices(stored)
    found = {operator: opened(operator) for operator in stored.operators}
    subgraphs = []
    for subgraph in stored.subgraphs:
        runs = ((op, found[op]) for op in subgraph.operators)
        operators = [o for op, each in runs for o in (each.outline.operators if each else [op])]
        subgraphs.append(replace(subgraph, operators=_in_file_order(subgraph, operators)))
    model = replace(stored, subgraphs=subgraphs)
    packed = {op: each for each in found.values() if each for op in each.outline.operators}
    if not all(each.is_lone_layer for each in packed.values()):
        validate(model)
    return Seen(stored, model, packed)


def packed_operators(*models: Model) -> Iterator[Opened]:
    return filter(None, (opened(operator) for model in models for operator in model.operators))


def outside_programs(model: Model) -> list[Operator]:
    """The operators that are not programs, whose indices the model's `Origin` lists."""
    return [op for op in model.operators if not (each := opened(op)) or each.is_lone_layer]


def is_foreign(operator: Operator) -> bool:
    """Whether it is a custom operator that neither TFLM nor this project has."""
    return operator.code == Op.CUSTOM and not (
        operator.name in support.CUSTOM or is_packed(operator)
    )


def recorded_target(model: Model) -> Target | None:
    """What the model, as read, was converted for; None if it has no operator of ours."""
    return next((target_numbered(each.program.target) for each in packed_operators(model)), None)


def note_target(model: Model, target: Target) -> None:
    """Records in the metadata a target that is not the default, if no operator records it."""
    if target != DEFAULT_TARGET and not recorded_target(model):
        model.metadata = [*model.metadata, (_TARGET_NOTE, target.name.encode())]


def target_for(name: str | None, *models: Model) -> Target:
    """The named core, or else the first that a model was converted for, or else the default."""
    if name:
        return target_named(name)
    recorded = [*map(recorded_target, models), *map(_noted_target, models)]
    return next(filter(None, recorded), DEFAULT_TARGET)


def features(*models: Model, target: Target | None = None) -> frozenset[str]:
    """The kernel switches that the models need, on `target` or else on their own."""
    return frozenset().union(
        *(
            Priced(each, target or target_numbered(each.program.target)).features()
            for each in packed_operators(*models)
        )
    )


def converted_for(model: Model) -> str | None:
    """The `--runtime` whose form the model has as read, or None for an ordinary one."""
    return next(filter(None, map(runtime_of, model.operators)), None)


def runtime_of(operator: Operator) -> str | None:
    """The `--runtime` in whose form this operator holds sparse weights, if it holds any."""
    if is_packed(operator):
        return "kernels"
    if any(tensor and tensor.sparsity is not None for tensor in operator.inputs):
        return "litert"
    return "stock" if operator.name == decode.NAME else None


def _noted_target(model: Model) -> Target | None:
    return TARGETS.get(dict(model.metadata).get(_TARGET_NOTE, b"").decode(errors="replace"))


def _restore_indices(model: Model) -> None:
    """Gives the operators outside programs their original indices. Programs store their own."""
    others = outside_programs(model)
    if (noted := origin.origin_of(model)) and len(noted.indices) == len(others):
        for operator, index in zip(others, noted.indices, strict=True):
            operator.index = index


def _in_file_order(subgraph: Subgraph, operators: list[Operator]) -> list[Operator]:
    """The operators by index, or as given if one would then read what a later one writes."""
    ordered = sorted(operators, key=lambda operator: operator.index or 0)
    if operators == subgraph.operators:
        return operators
    waiting = {tensor for operator in operators for tensor in operator.outputs}
    for operator in ordered:
        if waiting.intersection(operator.inputs):
            return operators
        waiting.difference_update(operator.outputs)
    return ordered
