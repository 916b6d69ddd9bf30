"""A model, a target and a goal to a frozen plan."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf

from tflm_sparse.base.choices import GOALS
from tflm_sparse.base.errors import require_choice
from tflm_sparse.compiler import diagnose, passes
from tflm_sparse.compiler.plan import goals
from tflm_sparse.compiler.plan.groups import Member, groups, total
from tflm_sparse.compiler.plan.options import Option
from tflm_sparse.compiler.plan.reasons import reason
from tflm_sparse.compiler.plan.scratch import ArenaBudget
from tflm_sparse.model import Model, Operator, write
from tflm_sparse.ops.layers import KINDS, Site
from tflm_sparse.packed.formats import Encoding
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import Target

_ESTIMATE_MARGIN = 1.04
"""Our cycles are weighed this much higher against CMSIS-NN's, to keep "no slower" true."""
_UNKNOWN_CORE_SHRINK = 2 / 3
_FAIR_LOOP = 1.3
_STAY_BUILTIN = -1
"""As a limit on scratch."""


@dataclass(frozen=True)
class Choice:
    site: Site
    encoding: Encoding | None
    """None if the layer stays builtin."""
    scratch_bytes: int
    reason: str
    dense_bytes: int
    """Estimated for the file, tables and tensors included, as is `bytes`."""
    bytes: int
    dense_cycles: int
    """Estimated in the target's unit, as is `cycles`; 0 if its speed is unknown."""
    cycles: int
    options: tuple[Option, ...]
    """Every packed form that was weighed."""


@dataclass(frozen=True)
class Plan:
    target: Target
    choices: tuple[Choice, ...]
    """One for each of `layers.find(model)`."""
    dense_cycles: int
    """Estimated for the whole dense model, as `cycles` is for the planned one."""
    cycles: int


def _other_bytes(model: Model) -> int:
    """What the file holds beside its layers, once tidied."""
    bare = model.copy()
    for operator in bare.operators:
        if operator.code in KINDS:
            operator.inputs, operator.options = operator.inputs[:1], None
    passes.tidy(bare)
    return len(write(bare))


def _automatic(options: list[Option], goal: str) -> list[Option]:
    """A layer pruned in a pattern keeps that format, if it is the smallest and has a fair loop."""

    def among(*formats: str) -> list[Option]:
        return [o for o in options if o.encoding and o.encoding.format in formats]

    patterned, plain = among("block", "nm"), among("csr", "bitmap")
    if patterned and plain and goal != "speed":
        rival = min(plain, key=lambda option: option.bytes)
        if any(o.bytes <= rival.bytes and o.cycles <= _FAIR_LOOP * rival.cycles for o in patterned):
            plain = []
    # The other formats have no tuned loops, and are never much smaller than csr.
    return patterned + plain + among("packed")


def _weighed(
    group: list[Member], limits: Mapping[Operator, float], target: Target, format: str, goal: str
) -> list[Option]:
    """The options that a group may take."""
    builtin = total([member.builtin for member in group])
    packed = [total(list(each)) for each in zip(*(m.options(limits) for m in group), strict=False)]
    if format != "auto":
        return packed or [builtin]
    packed = _automatic(packed, goal)
    if target.timing is None:
        smaller = [o for o in packed if o.bytes <= _UNKNOWN_CORE_SHRINK * builtin.bytes]
        if diagnose.is_per_channel_fc(group[0].site.operator):
            return smaller or packed or [builtin]  # Older TFLM gets the builtin wrong.
        return smaller or [builtin]
    return [*(replace(o, cycles=round(o.cycles * _ESTIMATE_MARGIN)) for o in packed), builtin]


def _wishes(member: Member, option: Option) -> list[int]:
    """The scratch that a packed option would like, and the amounts that it could make do with."""
    assert member.packed is not None and option.encoding is not None
    return [s for s in member.packed.scratch_sizes(option.encoding) if s <= option.scratch_bytes]


def _choice(
    member: Member, chosen: Option, options: list[Option], target: Target, format: str
) -> Choice:
    why, builtin = reason(member, chosen, options, target, format), member.builtin
    if target.timing is None:
        chosen, *options = (replace(option, cycles=0) for option in (chosen, *options))
    return Choice(
        site=member.site,
        encoding=chosen.encoding,
        scratch_bytes=chosen.scratch_bytes,
        reason=why,
        dense_bytes=builtin.bytes,
        bytes=chosen.bytes,
        dense_cycles=builtin.cycles,
        cycles=chosen.cycles,
        options=tuple(options),
    )


def make_plan(
    model: Model,
    target: Target,
    optimize: str = "balanced",
    format: str = "auto",
    dense: Model | None = None,
) -> Plan:
    """`dense` is the model before any pass shrank it: its arena and cycles are the limits."""
    require_choice("goal", optimize, GOALS)
    grouped = groups(model, target, format)
    members = [member for group in grouped for member in group]
    promises = format == "auto" and target.timing is not None
    dense = dense or model
    dense_cycles = costs.total_builtin_cycles(dense.operators, target)
    others = (operator for operator in model.operators if operator.code not in KINDS)
    other_cycles = costs.total_builtin_cycles(others, target)
    problem = goals.Problem(
        layers=[],
        target=target,
        other_bytes=_other_bytes(model),
        most_bytes=sum(member.builtin.bytes for member in members),
        most_cycles=dense_cycles - other_cycles if promises else inf,
        other_cycles=other_cycles,
    )

    def solve(limits: Mapping[Operator, float]) -> dict[Member, Option]:
        weighed = [_weighed(group, limits, target, format, optimize) for group in grouped]
        picks = goals.solve(replace(problem, layers=weighed), optimize)
        return {
            member: next(
                option
                for option in (*member.options(limits), member.builtin)
                if option.encoding == pick.encoding
            )
            for group, pick in zip(grouped, picks, strict=True)
            for member in group
        }

    limits: dict[Operator, float] = {}
    chosen = solve(limits)
    budget = None if optimize == "speed" else ArenaBudget(model, dense, target)
    while budget:
        packed = {member: option for member, option in chosen.items() if option.encoding}
        if not packed or budget.fits({m.site.operator: o.scratch_bytes for m, o in packed.items()}):
            break
        # Limits only fall, so this ends. Without scratch, another choice may be the better one.
        wishes = {m.site.operator: _wishes(m, option) for m, option in packed.items()}
        granted = budget.share(wishes)
        cuts = {op: size for op, size in granted.items() if size < max(wishes[op])}
        if not cuts and format != "auto":
            break
        limits |= cuts or dict.fromkeys(granted, _STAY_BUILTIN)
        chosen = solve(limits)

    shown = {op: max(0, limit) for op, limit in limits.items()}
    choices = [_choice(m, chosen[m], m.options(shown), target, format) for m in members]
    order = {operator: place for place, operator in enumerate(model.operators)}
    choices.sort(key=lambda choice: order[choice.site.operator])
    cycles = other_cycles + sum(choice.cycles for choice in choices)
    return Plan(target, tuple(choices), dense_cycles, cycles)
