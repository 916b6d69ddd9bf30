"""Why a layer is stored as it is, in a few words."""

from tflm_sparse.base import int4
from tflm_sparse.base.choices import FOUR_BIT_FORMATS
from tflm_sparse.compiler.plan.groups import Member
from tflm_sparse.compiler.plan.options import Option
from tflm_sparse.compiler.settings import Settings

_SLOWER = "faster; sparse saves {:,} B"


def reason(member: Member, chosen: Option, settings: Settings) -> str:
    if chosen.encoding is None:
        return _why_builtin(member, settings)
    if settings.format == "auto":
        return _why_packed(member, chosen)
    worse = {
        "larger": chosen.bytes > member.builtin.bytes,
        "slower": settings.target.timing is not None and chosen.cycles > member.builtin.cycles,
    }
    how = " and ".join(word for word, holds in worse.items() if holds)
    return f"forced; {how} than dense" if how else "forced"


def _why_builtin(member: Member, settings: Settings) -> str:
    target = settings.target
    if member.obstacle:
        return member.obstacle
    if not member.options:
        is_too_narrow = settings.format in FOUR_BIT_FORMATS and not _fits_nibbles(member)
        return (
            "its values need over four bits"
            if is_too_narrow
            else f"{settings.format} cannot hold it"
        )
    smallest = min(member.options, key=lambda option: option.bytes)
    saving = member.builtin.bytes - smallest.bytes
    if member.shares_weights:
        return "its weights are shared"
    if target.stock.outruns_us and settings.optimize != "size":
        return f"{target.stock.name} is probably faster"
    if target.timing is None:
        return "shrinks by less than a third"
    if smallest.encoding and smallest.encoding.is_dense:
        faster = smallest.cycles > member.builtin.cycles
        return f"{target.stock.name} is faster" if faster else "saves less than its kernel costs"
    if smallest.cycles > member.builtin.cycles:
        return _SLOWER.format(saving)
    return "saves less than its kernel costs"


def _fits_nibbles(member: Member) -> bool:
    return member.fitted is not None and int4.fits(member.fitted.layer.weights)


def _why_packed(member: Member, chosen: Option) -> str:
    smallest = min(member.options, key=lambda option: option.bytes)
    assert chosen.encoding is not None and smallest.encoding is not None
    if chosen.encoding.format == "csc":
        return "skips the zero inputs that --data shows"
    if chosen.bytes == smallest.bytes:
        fastest = min(option.cycles for option in member.options)
        return "smallest and fastest" if chosen.cycles == fastest else "smallest"
    if chosen.encoding.is_dense and smallest.cycles > chosen.cycles:
        return _SLOWER.format(chosen.bytes - smallest.bytes)
    why = "faster" if chosen.cycles < smallest.cycles else "less code"
    is_alike = smallest.encoding.label == chosen.encoding.label
    return f"{why} than {'its smaller layout' if is_alike else smallest.encoding.label}"
