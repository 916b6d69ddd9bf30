"""Why a layer is stored as it is, in a few words."""

from collections.abc import Sequence

from tflm_sparse.compiler.plan.groups import Member
from tflm_sparse.compiler.plan.options import Option
from tflm_sparse.targets.cores import Target

_SLOWER = "slower if sparse; --optimize size saves {:,} B"


def _why_builtin(member: Member, options: Sequence[Option], target: Target, format: str) -> str:
    if member.obstacle:
        return member.obstacle
    if not options:
        return f"{format} cannot hold it"
    smallest = min(options, key=lambda option: option.bytes)
    saving = member.builtin.bytes - smallest.bytes
    if member.shares_weights:
        return "its weights are shared"
    if saving <= 0 or (smallest.encoding and smallest.encoding.is_dense):
        return "too few zeros"
    if target.timing is None:
        return "shrinks by less than a third"
    if smallest.cycles > member.builtin.cycles:
        return _SLOWER.format(saving)
    return "saves less than its kernel costs"


def _why_packed(chosen: Option, options: Sequence[Option]) -> str:
    smallest = min(options, key=lambda option: option.bytes)
    assert chosen.encoding is not None and smallest.encoding is not None
    if chosen.bytes == smallest.bytes:
        return "too few zeros" if chosen.encoding.is_dense else "smallest"
    if chosen.encoding.is_dense and smallest.cycles > chosen.cycles:
        return _SLOWER.format(chosen.bytes - smallest.bytes)
    why = "faster" if chosen.cycles < smallest.cycles else "less code"
    return f"{why} than {smallest.encoding.label}"


def reason(
    member: Member, chosen: Option, options: Sequence[Option], target: Target, format: str
) -> str:
    """`options` are the packed ones."""
    if chosen.encoding is None:
        return _why_builtin(member, options, target, format)
    if format == "auto":
        return _why_packed(chosen, options)
    worse = {
        "larger": chosen.bytes > member.builtin.bytes,
        "slower": target.timing is not None and chosen.cycles > member.builtin.cycles,
    }
    how = " and ".join(word for word, holds in worse.items() if holds)
    return f"forced; {how} than dense" if how else "forced"
