"""Makes a frozen choice for each layer from a model and the settings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from math import inf

from tflm_sparse.compiler import diagnose
from tflm_sparse.compiler.plan import objective
from tflm_sparse.compiler.plan.groups import Member, groups, total
from tflm_sparse.compiler.plan.options import Option
from tflm_sparse.compiler.plan.reasons import reason
from tflm_sparse.compiler.program.fitting import SLACKS
from tflm_sparse.compiler.program.units import Fitted
from tflm_sparse.compiler.settings import Settings
from tflm_sparse.model import Model
from tflm_sparse.ops.layers import KINDS, Site
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import Target

_ESTIMATE_MARGIN = 1.05
"""Our cycles are weighed this much higher against the stock ones, to keep "no slower" true."""
_OVER_DENSE = 1.1
"""How much slower than our dense kernels the default lets zeros make a model, to save flash."""
_UNKNOWN_CORE_SHRINK = 2 / 3
_FAIR_LOOP = 1.3
_SIZE_SLACK = 0.01
"""The share by which `--optimize size` lets the file exceed the smallest, to save code or time."""
_OPERATOR_BYTES = 80
"""About how many bytes the file spends on an operator, beside its constants."""
_BREAK_BYTES = 400
"""The bytes that the file spends on a builtin layer's tables, and on a new program after it."""


@dataclass(frozen=True)
class Choice:
    site: Site
    encoding: Encoding | None
    """How the weights are packed, or None if the layer stays builtin."""
    reason: str
    dense_bytes: int
    """`dense_bytes` and `bytes` are estimates for the file, tables and tensors included."""
    bytes: int
    dense_cycles: int
    """`dense_cycles` and `cycles` estimate one call in the target's unit; 0 if it is untimed."""
    cycles: int
    options: tuple[Option, ...]
    """Every packed form that was weighed."""
    fitted: Fitted | None
    entries: int
    scratch_bytes: int


@dataclass(frozen=True)
class Plan:
    target: Target
    choices: tuple[Choice, ...]
    """The choice for each of `layers.find(model)`."""
    problem: objective.Problem


def make_plan(
    model: Model, settings: Settings, dense: Model | None = None, in_programs: bool = True
) -> Plan:
    """A choice for each layer, within the cycles of `dense`, the model before any shrinking."""
    target, grouped = settings.target, groups(model, settings, in_programs)
    members = [member for group in grouped for member in group]
    others = [operator for operator in model.operators if operator.code not in KINDS]
    other_cycles = costs.total_builtin_cycles(others, target)
    limited = settings.promises_speed and target.timing is not None
    dense_cycles = costs.total_builtin_cycles((dense or model).operators, target)
    constants = {tensor.data for operator in others for tensor in operator.tensors}
    weighed = [_weighed(group, settings, len(members)) for group in grouped]
    other_bytes = _OPERATOR_BYTES * len(model.operators) + sum(map(len, filter(None, constants)))
    most_bytes: float = sum(member.builtin.bytes + _BREAK_BYTES for member in members)
    if settings.optimize == "size":
        least = sum(min(option.bytes for option in options) for options in weighed)
        most_bytes = min(most_bytes, least + _SIZE_SLACK * (least + other_bytes))
    spares_time = target.timing and settings.format == "auto" and settings.optimize != "size"
    problem = objective.Problem(
        layers=weighed,
        code_bytes=_code_bytes(members, settings),
        other_bytes=other_bytes,
        other_cycles=other_cycles // 4,  # Our own kernels run most of those, in about that share.
        most_bytes=most_bytes,
        most_cycles=dense_cycles - other_cycles if limited else inf,
        read_cycles=target.read_cycles * (settings.optimize != "speed"),
        most_over_dense=_OVER_DENSE if spares_time else inf,
    )
    picks = objective.solve(problem, settings.optimize)
    choices = [
        _choice(member, pick.encoding, settings)
        for group, pick in zip(grouped, picks, strict=True)
        for member in group
    ]
    order = {operator: place for place, operator in enumerate(model.operators)}
    choices.sort(key=lambda choice: order[choice.site.operator])
    return Plan(target, tuple(choices), problem)


def _code_bytes(members: list[Member], settings: Settings) -> Callable[[frozenset[str]], int]:
    target = settings.target
    stock = {name: member.site.operator for member in members for name in member.builtin.features}

    @cache
    def code_bytes(features: frozenset[str]) -> int:
        ours = features - stock.keys()
        builtin = costs.stock_code_bytes([stock[name] for name in features - ours], target)
        own = costs.code_bytes(ours | {"PROGRAMS"} if ours else ours, target)
        return own + builtin + costs.interpreter_bytes(target)

    return code_bytes


def _automatic(options: list[Option], goal: str, may_skip: bool) -> list[Option]:
    """The options that `--format auto` weighs. A layer pruned in a pattern keeps that format, if it
    is the smallest and has a fair loop. The format that skips zero inputs is offered only if it
    `may_skip` some.
    """

    def among(*formats: str) -> list[Option]:
        return [o for o in options if o.encoding and o.encoding.format in formats]

    patterned, plain = among("block", "nm"), among("csr", "bitmap", "nibble-csr", "nibble-bitmap")
    if patterned and plain and goal != "speed":
        rival = min(plain, key=lambda option: option.bytes)
        if any(o.bytes <= rival.bytes and o.cycles <= _FAIR_LOOP * rival.cycles for o in patterned):
            plain = []
    # The other formats are never much smaller than csr, and never faster.
    skipping = [o for o in options if may_skip and o.encoding == Encoding(Scheme.WORD_CSC)]
    return patterned + plain + among("packed", "nibbles") + skipping


def _weighed(group: list[Member], settings: Settings, layers: int) -> list[Option]:
    """The options that a group may take."""
    target, builtin = settings.target, total([member.builtin for member in group])
    packed = [total(list(each)) for each in zip(*(m.options for m in group), strict=False)]
    if settings.format != "auto":
        return packed or [builtin]
    site = group[0].site
    may_skip = site.subgraph == 0 and settings.live_shares.get(site.op_index, 1) < 1
    packed = _automatic(packed, settings.optimize, may_skip)
    # An older TFLM gets the builtin operator wrong.
    if settings.takes_all or (not target.timing and diagnose.is_per_channel_fc(site.operator)):
        return packed or [builtin]
    if target.stock.outruns_us and settings.optimize != "size":
        return [builtin]
    if target.timing is None:
        return [o for o in packed if o.bytes <= _UNKNOWN_CORE_SHRINK * builtin.bytes] or [builtin]
    margin = _ESTIMATE_MARGIN + SLACKS[settings.optimize] + settings.doubt(layers)
    slowed = (replace(option, cycles=round(option.cycles * margin)) for option in packed)
    return [*slowed, replace(builtin, bytes=builtin.bytes + _BREAK_BYTES * len(group))]


def _choice(member: Member, encoding: Encoding | None, settings: Settings) -> Choice:
    builtin, options = member.builtin, member.options
    chosen = next(option for option in (*options, builtin) if option.encoding == encoding)
    why = reason(member, chosen, settings)
    if settings.target.timing is None:
        chosen, *options = (replace(option, cycles=0) for option in (chosen, *options))
    return Choice(
        site=member.site,
        encoding=encoding,
        reason=why,
        dense_bytes=builtin.bytes,
        bytes=chosen.bytes,
        dense_cycles=builtin.cycles,
        cycles=chosen.cycles,
        options=tuple(options),
        fitted=member.fitted,
        entries=chosen.entries,
        scratch_bytes=chosen.scratch_bytes,
    )
