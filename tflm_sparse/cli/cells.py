"""Table cells that several commands share."""

from collections.abc import Sequence


def place(subgraph: int, op_index: int) -> str:
    """An operator's index, as `subgraph:index` outside the main graph."""
    return f"{subgraph}:{op_index}" if subgraph else str(op_index)


def shape(lengths: Sequence[int]) -> str:
    return "x".join(map(str, lengths))


def zeros(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"
