"""Table cells that several commands share."""

from collections.abc import Sequence

_KINDS = {"CONV_2D": "conv", "DEPTHWISE_CONV_2D": "depthwise", "FULLY_CONNECTED": "FC"}


def place(subgraph: int, op_index: int) -> str:
    """An operator's index, as `subgraph:index` outside the main graph."""
    return f"{subgraph}:{op_index}" if subgraph else str(op_index)


def shape(lengths: Sequence[int]) -> str:
    return "x".join(map(str, lengths))


def zeros(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def kind(name: str) -> str:
    return _KINDS[name]


def change(before: int, after: int) -> str:
    return " -> ".join(dict.fromkeys(f"{figure:,}" for figure in (before, after)))


def brief(number: int) -> str:
    return f"{number:,}" if number < 1_000_000 else f"{number / 1e6:,.2f}M"


def time(cycles: int, dense_cycles: int, total: int) -> tuple[str, str]:
    """A layer's share of the inference and its speed-up, or nothing where time is unknown."""
    return (
        (f"{cycles / total:.0%}", f"{dense_cycles / cycles:.1f}x") if cycles and total else ("", "")
    )
