"""Changes the order of axes in a stretch of the graph, where fewer transposes then border it.

A region is a connected set of operators that work in any order of axes, such as ADD, slices and
concatenations. Turning one puts a TRANSPOSE on each edge, to cancel those that are there.
"""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tflm_sparse import ops
from tflm_sparse.compiler.passes import editing
from tflm_sparse.compiler.passes.editing import like, numbers, order_of, transpose
from tflm_sparse.compiler.passes.layouts import MOST_AXES
from tflm_sparse.model import Op, Operator, Subgraph, Tensor, TensorType, support

_Order = tuple[int, ...]

_BY_AXIS = {Op.PAD: (1,), Op.SLICE: (1, 2), Op.STRIDED_SLICE: (1, 2, 3)}
"""The positions of each operator's inputs that have an entry for each axis."""
_NAMING_AXES = {Op.SPLIT: 0, Op.SPLIT_V: 2, **dict.fromkeys(ops.REDUCTIONS, 1)}
"""The position of each operator's input that holds numbers of axes."""
_ALL_DATA = ops.BINARY | {Op.CONCATENATION}


def turn(subgraph: Subgraph) -> None:
    unsteady, public = editing.unsteady(subgraph), editing.public(subgraph)
    free = [
        op for op in subgraph.operators if _is_free(op) and not unsteady.intersection(op.tensors)
    ]
    makers, readers = subgraph.producers(), subgraph.readers()
    transposes = {op: order for op in subgraph.operators if (order := order_of(op))}
    replacements: dict[Operator, list[Operator]] = {}
    for region in _regions(free):
        members = set(region)
        tensors = dict.fromkeys(tensor for operator in region for tensor in _activations(operator))
        edges = [
            _Edge(t, members, makers.get(t), readers[t], t in public, transposes) for t in tensors
        ]
        plain = tuple(range(len(region[0].outputs[0].shape)))
        orders = dict.fromkeys([plain, *(order for edge in edges for order in edge.orders())])
        exact = [order for order in orders if all(_keeps_sums(op, order) for op in region)]
        best = min(exact, key=lambda order: sum(edge.moved_bytes(order) for edge in edges))
        if best != plain:
            replacements |= _turned(region, best)
            # A TRANSPOSE between two regions can cancel only once.
            for operator in (op for t in tensors for op in (makers.get(t), *readers[t]) if op):
                transposes.pop(operator, None)
    subgraph.operators = [new for op in subgraph.operators for new in replacements.get(op, [op])]
    editing.sweep(subgraph, lambda operator: operator.code == Op.TRANSPOSE)


def reduced_axes(operator: Operator) -> list[int] | None:
    source, axes = operator.tensors[:2]
    if not (axes.is_constant and axes.type == TensorType.INT32 and source.shape):
        return None
    return sorted(set((axes.array.ravel() % len(source.shape)).tolist()))


def sums_alike(reduction: Operator, new_axes: Sequence[int]) -> bool:
    """Whether it gives the same bits with its axes so renumbered. A float sum has an order."""
    return reduction.outputs[0].type != TensorType.FLOAT32 or list(new_axes) == sorted(new_axes)


class _Edge:
    """The orders of axes in which a tensor is made and needed. None is the region's own."""

    def __init__(
        self,
        tensor: Tensor,
        members: set[Operator],
        maker: Operator | None,
        readers: list[Operator],
        is_public: bool,
        transposes: dict[Operator, _Order],
    ) -> None:
        plain = tuple(range(len(tensor.shape)))
        self.tensor = tensor
        self.made = (
            None
            if maker in members
            else _inverse(transposes[maker])
            if maker in transposes
            else plain
        )
        outside = [op for op in readers if op not in members and op.code not in ops.REDUCTIONS]
        self.needed: list[_Order | None] = [transposes.get(op, plain) for op in outside]
        self.needed += [plain] * is_public + [None] * any(op in members for op in readers)

    def orders(self) -> Iterator[_Order]:
        return filter(None, (self.made, *self.needed))

    def moved_bytes(self, own: _Order) -> int:
        def effective(order: _Order | None) -> _Order:
            return tuple(axis for axis in order or own if self.tensor.shape[axis] > 1)

        return self.tensor.nbytes * len({*map(effective, self.needed)} - {effective(self.made)})


def _inverse(order: _Order) -> _Order:
    return tuple(np.argsort(order).tolist())


def _data(operator: Operator) -> list[Tensor]:
    if operator.code in _ALL_DATA:
        return [tensor for tensor in operator.inputs if tensor]
    return [operator.tensors[support.data_position(operator.code)]]


def _activations(operator: Operator) -> list[Tensor]:
    return [tensor for tensor in (*_data(operator), *operator.outputs) if not tensor.is_constant]


def _is_free(operator: Operator) -> bool:
    """Whether the operator can be restated for any order of axes."""
    code, options = operator.code, operator.options
    if code not in ops.UNARY | _ALL_DATA and code not in _BY_AXIS and code not in _NAMING_AXES:
        return False
    if not all(t.size and editing.is_simple(t) for t in operator.tensors):
        return False
    rank, data = len(operator.outputs[0].shape), _data(operator)
    arguments = [tensor for tensor in operator.inputs if tensor and tensor not in data]
    if any(getattr(options, name, 0) for name in ("shrinkAxisMask", "newAxisMask", "ellipsisMask")):
        return False
    return (
        1 < rank <= MOST_AXES
        and all(len(t.shape) == rank and editing.can_transpose(t) for t in _activations(operator))
        and all(len(tensor.shape) <= rank for tensor in data)
        and all(tensor.is_constant and tensor.type == TensorType.INT32 for tensor in arguments)
        and all(operator.tensors[i].shape[:1] == (rank,) for i in _BY_AXIS.get(code, ()))
        and (code not in ops.UNARY or data[0].shape == operator.outputs[0].shape)
        and (code not in ops.REDUCTIONS or getattr(options, "keepDims", False))
        and (code not in (Op.CONCATENATION, Op.STRIDED_SLICE) or options is not None)
    )


def _keeps_sums(operator: Operator, order: _Order) -> bool:
    axes = reduced_axes(operator) if operator.code in ops.REDUCTIONS else None
    return sums_alike(operator, [order.index(axis) for axis in axes or ()])


def _regions(operators: list[Operator]) -> list[list[Operator]]:
    """The connected sets, each in running order."""
    users = defaultdict(list)
    for operator in operators:
        for tensor in _activations(operator):
            users[tensor].append(operator)
    found: dict[Operator, list[Operator]] = {}
    regions = []
    for operator in operators:
        if operator not in found:
            regions.append(found.setdefault(operator, []))
            pending = [operator]
            while pending:
                for near in (op for t in _activations(pending.pop()) for op in users.pop(t, ())):
                    if near not in found:
                        found[near] = regions[-1]
                        pending.append(near)
        found[operator].append(operator)
    return regions


def _turned(region: list[Operator], order: _Order) -> dict[Operator, list[Operator]]:
    """Each operator on transposed twins of its tensors, with the transposes that it needs."""
    twins: dict[Tensor, Tensor] = {}
    result = {}
    for operator in region:
        before, inputs, data = [], list(operator.inputs), _data(operator)
        for tensor in (*data, *operator.outputs):
            if tensor not in twins:
                twins[tensor] = _twin(tensor, order)
                if tensor in data and not tensor.is_constant:
                    before.append(transpose(tensor, order, twins[tensor]))
        inputs = [twins[t] if t in data and t else t for t in inputs]
        for position in _BY_AXIS.get(operator.code, ()):
            inputs[position] = numbers(operator.tensors[position].array[list(order)])
        if (at := _NAMING_AXES.get(operator.code)) is not None:
            inputs[at] = numbers(np.take(_inverse(order), operator.tensors[at].array))
        outputs = [twins[tensor] for tensor in operator.outputs]
        after = [transpose(twins[t], _inverse(order), t) for t in operator.outputs]
        turned = replace(
            operator, inputs=inputs, outputs=outputs, options=_options(operator, order)
        )
        result[operator] = [*before, turned, *after]
    return result


def _twin(tensor: Tensor, order: _Order) -> Tensor:
    if not tensor.is_constant:
        return like(tensor, (tensor.shape[axis] for axis in order))
    if tensor.size == 1 and len(tensor.shape) < len(order):
        return tensor
    shape = (1,) * (len(order) - len(tensor.shape)) + tensor.shape
    return Tensor.constant(tensor.array.reshape(shape).transpose(order), tensor.quantization)


def _options(operator: Operator, order: _Order) -> object:
    options = copy.copy(operator.options)
    if operator.code == Op.CONCATENATION:
        options.axis = order.index(options.axis % len(order))
    for name in ("beginMask", "endMask") if operator.code == Op.STRIDED_SLICE else ():
        mask = getattr(options, name)
        setattr(options, name, sum((mask >> axis & 1) << new for new, axis in enumerate(order)))
    return options
