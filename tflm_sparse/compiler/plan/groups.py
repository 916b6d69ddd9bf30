"""Layers that share their weights, and so must all be packed, or none, for a saving."""

from collections import defaultdict
from dataclasses import dataclass, replace
from math import inf

from tflm_sparse import packed
from tflm_sparse.compiler.plan.options import OPTIONS_BYTES, Option, constant_bytes, packed_options
from tflm_sparse.compiler.program.stretches import results_of
from tflm_sparse.compiler.program.units import Fitted, fit, sole_feeders
from tflm_sparse.compiler.settings import Settings
from tflm_sparse.model import Model
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Site
from tflm_sparse.targets import costs

_MOST_LONE_SCRATCH = 2048
"""A layer outside a program takes its scratch from TFLM, where no plan makes room for it."""


@dataclass(frozen=True, eq=False)
class Member:
    site: Site
    builtin: Option
    """The layer left builtin. A shared constant counts for its first reader, if it can go."""
    fitted: Fitted | None
    options: list[Option]
    obstacle: str
    """Why `fitted` is None."""
    shares_weights: bool


def total(options: list[Option]) -> Option:
    """The members' options, which have one encoding, as one."""
    return replace(
        options[0],
        bytes=sum(option.bytes for option in options),
        cycles=sum(option.cycles for option in options),
        features=frozenset().union(*(option.features for option in options)),
    )


def groups(model: Model, settings: Settings, in_programs: bool) -> list[list[Member]]:
    """Every Conv, depthwise and FullyConnected operator, grouped by its weights.

    If `in_programs`, those of the main subgraph will be steps, and the rest lone layers.
    """
    sites, main = layers.find(model), model.subgraphs[0]
    feeders = sole_feeders(main, set(results_of(main)))
    fits, obstacles = {}, {}
    for site in sites:
        operator, is_step = site.operator, in_programs and site.subgraph == 0
        if site.layer:
            alone = Fitted(site.layer, operator.tensors[0], None, is_turned=False)
            fits[operator] = fit(site.layer, operator, feeders.get(operator)) if is_step else alone
        obstacles[operator] = _obstacle(site, fits.get(operator), is_step)
    readers = defaultdict(list)
    for operator in model.operators:
        for tensor in operator.inputs:
            if tensor and tensor.data:
                readers[tensor.data].append(operator)

    grouped: dict[object, list[Member]] = defaultdict(list)
    for site in sites:
        operator, size = site.operator, OPTIONS_BYTES
        for tensor in filter(None, operator.inputs[1:]):
            if tensor.data:
                users = readers[tensor.data]
                freed = users[0] is operator and not any(obstacles.get(u, True) for u in users)
                size += constant_bytes(tensor) - tensor.nbytes * (not freed)
        cycles = costs.builtin_cycles(operator, settings.target)
        kernel = f"stock {operator.name} {operator.outputs[0].type_name}"
        builtin = Option(None, size, cycles, features=frozenset([kernel]))
        obstacle, weights = obstacles[operator], operator.input(1)
        if obstacle or weights is None or weights.data is None:
            grouped[operator].append(Member(site, builtin, None, [], obstacle, False))
        else:
            most = settings.most_scratch.get(operator.index or 0, inf)
            most = most if in_programs and site.subgraph == 0 else _MOST_LONE_SCRATCH
            live = settings.live_shares.get(operator.index or 0, 1) if site.subgraph == 0 else 1
            layer = fits[operator].layer
            options = packed_options(layer, settings.target, settings.format, most)
            if live < 1:
                # Samples count only for a loop that is no slower than stock whatever its input.
                usual = packed_options(layer, settings.target, settings.format, most, live)
                pairs = zip(options, usual, strict=True)
                options = [worst if worst.cycles > cycles else seen for worst, seen in pairs]
            shares = len(readers[weights.data]) > 1
            member = Member(site, builtin, fits[operator], options, "", shares)
            grouped[weights.data, weights.shape, site.kind].append(member)
    return list(grouped.values())


def _obstacle(site: Site, fitted: Fitted | None, is_step: bool) -> str:
    """Why the operator cannot be packed, or "" if it can."""
    if fitted is None:
        return site.reason
    source, output = site.operator.tensors[0], site.operator.outputs[0]
    first, second = source.arena_offset, output.arena_offset
    # Such a plan relies on the order in which the builtin kernel writes. Programs replace it.
    is_planned = first is not None and second is not None and not is_step
    if is_planned and -output.nbytes < (second or 0) - (first or 0) < source.nbytes:
        return "the offline memory plan overlaps its input and output"
    return packed.why_unpackable(fitted.layer) or ""
