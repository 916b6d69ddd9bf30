"""Layers that share their weights, and so must all be packed, or none, for a saving."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf

from tflm_sparse import packed
from tflm_sparse.compiler.plan.options import OPTIONS_BYTES, Option, PackedOptions, constant_bytes
from tflm_sparse.model import Model, Operator
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Site
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import Target


@dataclass(frozen=True, eq=False)
class Member:
    site: Site
    builtin: Option
    """A shared constant counts for its first reader, and not at all if it has to stay."""
    packed: PackedOptions | None
    obstacle: str
    """Why `packed` is None."""
    shares_weights: bool

    def options(self, scratch_limits: Mapping[Operator, float]) -> list[Option]:
        limit = scratch_limits.get(self.site.operator, inf)
        return self.packed.within(limit) if self.packed and limit >= 0 else []


def total(options: list[Option]) -> Option:
    """The members' options, which have one encoding, as one."""
    return replace(
        options[0],
        bytes=sum(option.bytes for option in options),
        cycles=sum(option.cycles for option in options),
        features=frozenset().union(*(option.features for option in options)),
    )


def _obstacle(site: Site) -> str:
    """Why the operator cannot be packed, or "" if it can."""
    if site.layer is None:
        return site.reason
    source, output = site.operator.tensors[0], site.operator.outputs[0]
    first, second = source.arena_offset, output.arena_offset
    # Such a plan relies on the order in which the builtin kernel writes.
    if first is not None and second is not None and -output.nbytes < second - first < source.nbytes:
        return "the offline memory plan overlaps its input and output"
    return packed.why_unpackable(site.layer) or ""


def groups(model: Model, target: Target, format: str) -> list[list[Member]]:
    """Every Conv, depthwise and FullyConnected operator, grouped by its weights."""
    sites = layers.find(model)
    obstacles = {site.operator: _obstacle(site) for site in sites}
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
        cycles = costs.builtin_cycles(operator, target)
        builtin = Option(None, size, cycles, features=frozenset([site.kind.name]))
        obstacle, weights = obstacles[operator], operator.input(1)
        if obstacle or site.layer is None or weights is None or weights.data is None:
            grouped[operator].append(Member(site, builtin, None, obstacle, False))
        else:
            options = PackedOptions(site.layer, target, format)
            member = Member(site, builtin, options, "", len(readers[weights.data]) > 1)
            grouped[weights.data, weights.shape, site.kind].append(member)
    return list(grouped.values())
