"""A model's flash, arena and cycles on a target, as a whole and by operator.

Nothing here runs a compiler or an emulator, so the figures are the same on every machine.
"""

from collections import Counter
from dataclasses import dataclass

from tflm_sparse.compiler import load, origin
from tflm_sparse.compiler.load import Seen
from tflm_sparse.compiler.parts import bytes_by_operator
from tflm_sparse.compiler.product import follows_product
from tflm_sparse.compiler.program import state
from tflm_sparse.compiler.program.pricing import Priced
from tflm_sparse.model import Model, Operator
from tflm_sparse.targets import costs
from tflm_sparse.targets.arena import Arena
from tflm_sparse.targets.cores import Target


@dataclass(frozen=True)
class OperatorUsage:
    subgraph: int
    op_index: int
    """The operator's index in the dense file."""
    type: str
    """The builtin's name, also where our kernels run it."""
    flash: int
    arena: int
    """The bytes of the tensors that are live while it runs, and of its scratch."""
    cycles: int
    dense_cycles: int
    """The stock kernel's cycles for the operator as it now is."""
    is_ours: bool


@dataclass(frozen=True)
class Image:
    """The flash of a firmware that runs the model and does nothing else."""

    model: int
    """The file's bytes, which are measured. The other parts are estimated."""
    kernels: int
    stock_kernels: int
    interpreter: int
    """The interpreter's code, with the C library and the start-up code."""
    total: int

    @staticmethod
    def of(model: int, kernels: int, stock_kernels: int, interpreter: int) -> "Image":
        parts = model, kernels, stock_kernels, interpreter
        return Image(*parts, sum(parts))


@dataclass(frozen=True)
class Footprint:
    model_bytes: int
    """The file's bytes, which are measured. Every other figure is estimated."""
    kernel_code_bytes: int
    """The code of those of our kernels that the model links."""
    stock_code_freed_bytes: int
    """The code of the stock kernels that only the model's dense equivalent links."""
    arena_bytes: int
    kernel_stack_bytes: int
    """The most that our kernels add to the stack."""
    operators: tuple[OperatorUsage, ...]
    image: Image
    dense_image: Image
    """`dense_image` and `dense_cycles` are those of the user's original file on stock TFLM."""
    dense_cycles: int

    @property
    def flash_bytes(self) -> int:
        return self.model_bytes + self.kernel_code_bytes

    @property
    def cycles(self) -> int:
        return sum(operator.cycles for operator in self.operators)


def footprint(model: Model, file_bytes: int, target: Target, seen: Seen | None = None) -> Footprint:
    """The footprint of a model, converted or not, as read from a file of `file_bytes`."""
    seen = seen or load.seen_through(model)
    arena, flash = Arena(seen.stored, target), bytes_by_operator(seen)
    cycles: Counter[Operator] = Counter()
    needs: Counter[Operator] = Counter()
    features: set[str] = set()
    for each in seen.opened:
        priced, roles = Priced(each, target), each.outline.roles
        features |= priced.features()
        live = arena.live_bytes(each.operator) + arena.scratch_bytes(each.operator)
        for role, step_cycles in zip(roles, priced.cycles(), strict=True):
            cycles[role.operator] += step_cycles
            needs[role.operator] = max(needs[role.operator], role.need or live)
        cycles.update({role.operator: costs.dispatch_cycles(target) for role in roles[:1]})

    def usage(subgraph: int, op: Operator) -> OperatorUsage:
        stock, is_ours = costs.builtin_cycles(op, target), op in seen.packed
        live = needs[op] if is_ours else arena.live_bytes(op) + arena.scratch_bytes(op)
        own = cycles[op] if is_ours and target.timing else stock
        return OperatorUsage(subgraph, op.index or 0, op.name, flash[op], live, own, stock, is_ours)

    graphs = enumerate(seen.model.subgraphs)
    operators = tuple(usage(number, op) for number, graph in graphs for op in graph.operators)
    noted, interpreter = origin.origin_of(model), costs.interpreter_bytes(target)
    dense_code = costs.stock_code_bytes(state.with_handles(seen.model.operators), target)
    stock_code = costs.stock_code_bytes(seen.stored.operators, target, follows_product(seen))
    kernels = costs.code_bytes(features, target)
    return Footprint(
        model_bytes=file_bytes,
        kernel_code_bytes=kernels,
        stock_code_freed_bytes=dense_code - stock_code,
        arena_bytes=arena.size(),
        kernel_stack_bytes=costs.STACK_BYTES if features else 0,
        operators=operators,
        image=Image.of(file_bytes, kernels, stock_code, interpreter),
        dense_image=Image.of(noted.file_bytes if noted else file_bytes, 0, dense_code, interpreter),
        dense_cycles=sum(op.dense_cycles for op in operators)
        + (noted.saved_on(target) if noted else 0),
    )
