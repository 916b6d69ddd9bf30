"""The work of the one-pixel driver and its loops, as named counts."""

from tflm_sparse.base.rounding import ceil_div, round_up
from tflm_sparse.packed import Header
from tflm_sparse.packed.formats import Scheme, paired, slabs
from tflm_sparse.packed.formats.nm import RUN
from tflm_sparse.targets.loops import Call
from tflm_sparse.targets.loops.pixel import PixelPlan

_ROWS_AT_ONCE = 128
_MASK_BITS = 32
_VECTOR = 16


def work(call: Call, plan: PixelPlan, entries: int) -> dict[str, float]:
    """The call's counts. WORD_CSC is counted at its slowest, with no input at the zero point."""
    header = call.header
    if header.encoding.scheme is Scheme.PAIRED:
        own = _paired(header)
    elif header.encoding.scheme in slabs.CODECS:
        own = _slabs(header, entries)
    else:
        own = _rows(header, entries, plan.loop.rows_together)
    own["call"] = 1
    return {
        **{f"{plan.loop.function} {name}": count for name, count in own.items()},
        "later panel": (header.rows - 1) // _ROWS_AT_ONCE,
        "own scale": header.rows * header.per_row,
        "clamped row": header.rows * header.has_narrow_range,
        "signed row": header.rows * (header.zero_points[1] != -128),
        "row beside a wide one": header.rows * (header.wide_rows > 0),
        "wide row": header.wide_rows,
    }


def _paired(header: Header) -> dict[str, float]:
    panels, plain_rows = divmod(header.rows, paired.SIDE)
    words, odd_columns = divmod(header.columns, paired.SIDE)
    return {
        "row": header.rows,
        "block": panels * words,
        "odd column": panels * odd_columns,
        "input word": words * ceil_div(panels * paired.SIDE, _ROWS_AT_ONCE),
        "plain entry": plain_rows * header.columns,
        "plain row": plain_rows,
    }


def _slabs(header: Header, entries: int) -> dict[str, float]:
    codec = slabs.CODECS[header.encoding.scheme]
    panels, across = codec.count(header.rows, header.columns)
    lines = panels * header.columns if codec.by_column else header.rows * across
    return {
        "row": header.rows,
        "entry": entries,
        "line": lines,
        "short line": lines * max(0, 1 - entries / lines / _VECTOR) * (not codec.by_column),
    }


def _rows(header: Header, entries: int, together: int) -> dict[str, float]:
    scheme, (height, width) = header.encoding.scheme, header.encoding.block
    if scheme is Scheme.BLOCK:
        # The rows that fill up a ragged last panel are stored, but not computed.
        entries = entries * header.rows // round_up(header.rows, height)
    rows = round_up(header.rows, together)
    counts: dict[str, float] = {"row": rows, "entry": entries * rows / header.rows}
    if scheme in (Scheme.DENSE, Scheme.NIBBLES):
        counts["unaligned entry"] = counts["entry"] * (header.columns % 4 > 0)
    if "BITMAP" in scheme.name:
        counts["mask"] = rows * ceil_div(header.columns, _MASK_BITS)
    elif scheme is Scheme.BLOCK:
        counts["block"] = entries / width
    elif scheme is Scheme.NM:
        counts["short run entry"] = rows * (entries // header.rows % RUN)
    return counts
