"""A model's flash, arena and cycles on a target, as a whole and by operator.

Nothing here runs a compiler or an emulator, so the figures are the same on every machine.
"""

from dataclasses import dataclass

from tflm_sparse import packed
from tflm_sparse.budgets.flash import bytes_by_operator
from tflm_sparse.compiler import load
from tflm_sparse.model import Model, Operator
from tflm_sparse.ops.layers import KINDS, Kind
from tflm_sparse.targets import costs
from tflm_sparse.targets.arena import Arena
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.registrations import INT8_ONLY


@dataclass(frozen=True)
class OperatorUsage:
    subgraph: int
    op_index: int
    type: str
    """The builtin's name, also where a packed operator has replaced it."""
    flash: int
    arena: int
    """The tensors that are live while it runs, and its scratch."""
    cycles: int


@dataclass(frozen=True)
class Footprint:
    model_bytes: int
    """Measured. Every other figure is estimated."""
    kernel_code_bytes: int
    """The sparse kernels that the model links."""
    stock_code_freed_bytes: int
    """The stock kernels that its dense equivalent links, and it does not."""
    arena_bytes: int
    kernel_stack_bytes: int
    """The most that a sparse kernel adds to the stack."""
    operators: tuple[OperatorUsage, ...]

    @property
    def flash_bytes(self) -> int:
        return self.model_bytes + self.kernel_code_bytes

    @property
    def cycles(self) -> int:
        return sum(operator.cycles for operator in self.operators)


def footprint(model: Model, file_bytes: int, target: Target) -> Footprint:
    """That of a model as it was read from a file of `file_bytes`, converted or not."""
    arena, flash = Arena(model, target), bytes_by_operator(model)
    operators, features = [], load.features(model, target=target)
    for number, subgraph in enumerate(model.subgraphs):
        for index, operator in enumerate(subgraph.operators):
            name, cycles = _name_and_cycles(operator, target)
            live = arena.live_bytes(operator) + arena.scratch_bytes(operator)
            operators.append(OperatorUsage(number, index, name, flash[operator], live, cycles))
    stock_kinds = {KINDS[operator.code] for operator in model.operators if operator.code in KINDS}
    dense_kinds = {kind for kind in Kind if any(usage.type == kind.name for usage in operators)}
    dense_code, code = (
        costs.registered_bytes(frozenset(kind.name + INT8_ONLY for kind in kinds), target)
        for kinds in (dense_kinds, stock_kinds)
    )
    return Footprint(
        model_bytes=file_bytes,
        kernel_code_bytes=costs.code_bytes(features, target),
        stock_code_freed_bytes=dense_code - code,
        arena_bytes=arena.size(),
        kernel_stack_bytes=costs.STACK_BYTES if features else 0,
        operators=tuple(operators),
    )


def _name_and_cycles(operator: Operator, target: Target) -> tuple[str, int]:
    blob = load.packed_blob(operator)
    if blob is None:
        return operator.name, costs.builtin_cycles(operator, target)
    layer, header = load.unpacked(operator), packed.read_header(blob)
    cycles = costs.packed_cycles(layer, header.encoding, target, header.scratch_bytes)
    return layer.kind.name, cycles
