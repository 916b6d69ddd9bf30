"""Live memory over an inference, before and after conversion."""

from collections.abc import Iterator
from dataclasses import dataclass

from tflm_sparse.compiler.footprint import Footprint


@dataclass(frozen=True)
class LiveBytes:
    """The tensors and scratch in the arena while one operator of the main graph runs."""

    op_index: int
    type: str
    dense: int
    converted: int


def live_bytes(dense: Footprint, converted: Footprint) -> Iterator[LiveBytes]:
    """Yields each operator's live bytes. One that was removed or merged gets those of the next."""
    running = {op.op_index: op.arena for op in converted.operators if op.arena and not op.subgraph}
    operators = [op for op in dense.operators if not op.subgraph]
    following = running[max(running)] if running else 0
    after = [following := running.get(op.op_index, following) for op in reversed(operators)]
    for op, figure in zip(operators, reversed(after), strict=True):
        yield LiveBytes(op.op_index, op.type, op.arena, figure)
