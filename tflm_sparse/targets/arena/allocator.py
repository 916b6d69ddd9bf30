"""The smallest arena in which TFLM's AllocateTensors() succeeds, worked out without running it.

An arena has a tail, which lasts as long as the interpreter, and a head. While the model runs, the
head holds tensors and scratch. Before that it holds temporaries, first those of each operator's
Prepare and then the memory planner's, and in a small model these can be the larger.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from tflm_sparse import packed
from tflm_sparse.base.rounding import round_up
from tflm_sparse.model import Model, Op, Operator, Tensor
from tflm_sparse.packed.program import is_program
from tflm_sparse.targets.arena.greedy import Buffer, planned_bytes
from tflm_sparse.targets.arena.lifetimes import lifetimes
from tflm_sparse.targets.arena.needs import Needs, packed_needs, stock_needs
from tflm_sparse.targets.cores import CMSIS_NN, Target

ALIGNMENT = 16
_SPARE_REQUESTS = 12
_PLANNER_BYTES_A_BUFFER = 40


@dataclass(frozen=True)
class _Structs:
    """The sizeof TFLM's own records."""

    pointer: int
    allocators: int
    tensor: int
    eval_tensor: int
    node: int
    quantization: int
    request: int
    allocation_info: int


_HOST = _Structs(8, 472, 64, 24, 64, 24, 16, 32)
# Tensors and nodes as without TF_LITE_STATIC_MEMORY, the larger layout, so that both builds fit.
_CORE = _Structs(4, 128, 64, 12, 44, 12, 12, 24)


class Arena:
    """A model's arena on a 32-bit `target`, or in the Python wheel's interpreter if that is None.

    A target whose stock library is not CMSIS-NN needs what TFLM's reference kernels do.
    """

    def __init__(self, model: Model, target: Target | None) -> None:
        self._structs = _CORE if target else _HOST
        self._model = model
        self._tensors = model.tensors
        self._lives = lifetimes(model)
        isa = target.isa if target and target.stock == CMSIS_NN else None
        self._needs = {
            operator: packed_needs(_granted_scratch(operator))
            if operator.name == packed.OP_NAME
            else stock_needs(operator, target is None, isa)
            for operator in model.operators
        }
        self._buffers = [
            Buffer(_aligned(tensor.nbytes), *self._lives.get(tensor, (-1, -1)), _offset(tensor))
            for tensor in self._tensors
            if tensor.data is None and tensor.nbytes
            if not tensor.is_variable or _offset(tensor) >= 0
        ]

    def size(self) -> int:
        structs, needs, tensors = self._structs, self._needs, len(self._tensors)

        tail = structs.allocators + 2 * structs.pointer * len(self._model.subgraphs)
        tail += tensors * structs.eval_tensor + len(needs) * structs.node
        tail += sum(round_up(need.options, 4) for need in needs.values())
        tail = _push(tail, (need.state for need in needs.values()))
        tail = _push(tail, self._resource_variables())

        peak, buffers = 0, list(self._buffers)
        requests = _SPARE_REQUESTS
        for operator, need in needs.items():
            tail = _push(tail, need.tables)
            peak = max(peak, tail + requests * structs.request + self._temporaries(need))
            requests += len(need.scratch)
            life = self._lives.get(operator, (-1, -1))
            buffers += [Buffer(_aligned(size), *life) for size in need.scratch]

        scratch_buffers = requests - _SPARE_REQUESTS
        tail += scratch_buffers * structs.pointer
        tail = _push(tail, (t.nbytes for t in self._tensors if t.is_variable and _offset(t) < 0))
        planner = requests * structs.request + len(self._model.subgraphs) * structs.pointer
        planner += (tensors + scratch_buffers) * structs.allocation_info
        planner = _aligned(planner) + len(buffers) * _PLANNER_BYTES_A_BUFFER
        peak = max(peak, _aligned(tail) + planner)

        for ends in (self._model.inputs, self._model.outputs):
            tail = _push(tail, [len(ends) * structs.pointer]) + sum(map(self._struct_bytes, ends))
        return _aligned(max(peak, tail + planned_bytes(buffers)))

    def live_bytes(self, operator: Operator) -> int:
        """The bytes of the tensors that are live while `operator` runs, its scratch apart."""
        first, last = self._lives.get(operator, (-1, -1))
        begun, ended = self._running_totals
        return begun[last] - ended[first] if first >= 0 else 0

    def scratch_bytes(self, operator: Operator) -> int:
        """The scratch that `operator` asks for as the model stands."""
        return sum(map(_aligned, self._needs[operator].scratch))

    @cached_property
    def _running_totals(self) -> tuple[list[int], list[int]]:
        """For each step, the bytes that have come to life by then, and that died before it."""
        steps = max((last for _, last in self._lives.values()), default=0) + 2
        begun, ended = [0] * steps, [0] * steps
        for buffer in self._buffers:
            if buffer.first >= 0:
                begun[buffer.first] += buffer.size
                ended[buffer.last + 1] += buffer.size
        return list(accumulate(begun)), list(accumulate(ended))

    def _struct_bytes(self, tensor: Tensor) -> int:
        """The bytes of a full TfLiteTensor, which has a copy of the zero points."""
        structs = self._structs
        channels = tensor.quantization.scale.size if tensor.quantization else 0
        zero_points = round_up(4 + 4 * channels, structs.pointer)
        return structs.tensor + (structs.quantization + zero_points if channels else 0)

    def _temporaries(self, need: Needs) -> int:
        return sum(map(self._struct_bytes, need.opened))

    def _resource_variables(self) -> list[int]:
        """The sizes of the table of resource variables, and of the largest value of each."""
        names = {}
        sizes: dict[object, int] = {}
        for operator in self._needs:
            if operator.code == Op.VAR_HANDLE and operator.outputs:
                names[operator.outputs[0]] = name = getattr(operator.options, "sharedName", None)
                sizes.setdefault(name, 0)
            elif operator.code == Op.ASSIGN_VARIABLE and len(operator.inputs) == 2:
                handle, value = operator.inputs
                if handle in names and value:
                    sizes[names[handle]] = max(sizes[names[handle]], value.nbytes)
        table = [ALIGNMENT, 5 * self._structs.pointer * len(sizes)] if sizes else []
        return [*table, *sizes.values()]


def _granted_scratch(operator: Operator) -> int:
    """The scratch of a lone layer, or 0 for a program, which has its own in its workspace."""
    constant = operator.inputs[-1] if operator.inputs else None
    blob = (constant and constant.data) or b""
    return 0 if is_program(blob) else packed.read_header(blob).scratch_bytes


def _offset(tensor: Tensor) -> int:
    return -1 if tensor.arena_offset is None else tensor.arena_offset


def _aligned(size: int) -> int:
    return round_up(size, ALIGNMENT)


def _push(tail: int, sizes: Iterable[int]) -> int:
    """The tail after aligned buffers of these sizes are added to it."""
    for size in sizes:
        if size:
            tail = _aligned(tail + size)
    return tail
