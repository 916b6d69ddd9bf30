"""What the passes share."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tflm_sparse.model import Model, Op, Operator, Subgraph, Tensor, TensorType, schema, support
from tflm_sparse.model.tflite import DTYPES
from tflm_sparse.ops.layers import Layer, find
from tflm_sparse.packed.formats import Matrix, patterns

_NEARLY_DENSE = 0.8


def public(subgraph: Subgraph) -> set[Tensor]:
    """The tensors that a caller can see, which no pass may change or drop."""
    return {*subgraph.inputs, *subgraph.outputs, *subgraph.spare_tensors}


def unsteady(subgraph: Subgraph) -> set[Tensor]:
    """The tensors that can hold more than one value during an inference, or one from the last."""
    writes, early = Counter(subgraph.inputs), set()
    for operator in subgraph.operators:
        early |= {t for t in operator.inputs if t and t.data is None and t not in writes}
        writes.update(operator.outputs)
    fed = {tensor for tensor in subgraph.inputs if tensor.data is not None}
    return early | fed | {t for t in subgraph.tensors if t.is_variable or writes[t] > 1}


def private(subgraph: Subgraph) -> set[Tensor]:
    """The tensors that only pass from one operator to one other."""
    readers, fixed = subgraph.readers(), public(subgraph) | unsteady(subgraph)
    return {t for t in subgraph.producers() if len(readers[t]) == 1 and t not in fixed}


def is_simple(tensor: Tensor) -> bool:
    """Whether it holds plain numbers with at most one scale, so that any part of it does too."""
    scales = tensor.quantization
    return tensor.type in DTYPES and (scales is None or scales.scale.size <= 1)


def can_transpose(tensor: Tensor) -> bool:
    return tensor.type_name in support.TYPES[Op.TRANSPOSE]


def same_numbers(first: Tensor, second: Tensor) -> bool:
    """Whether a stored value means the same in both."""
    simple = is_simple(first) and is_simple(second)
    return simple and (first.type, first.affine) == (second.type, second.affine)


def numbers(values: ArrayLike) -> Tensor:
    return Tensor.constant(np.asarray(values, np.int32))


def like(tensor: Tensor, shape: Iterable[int]) -> Tensor:
    """A new activation with the tensor's type and scales."""
    return Tensor(tuple(map(int, shape)), tensor.type, tensor.quantization)


def reshape(source: Tensor, target: Tensor, index: int | None = None) -> Operator:
    return Operator(Op.RESHAPE, [source, numbers(target.shape)], [target], index=index)


def transpose(
    source: Tensor, order: Sequence[int], target: Tensor, index: int | None = None
) -> Operator:
    options = schema.TransposeOptionsT()
    return Operator(Op.TRANSPOSE, [source, numbers(order)], [target], options, index=index)


def order_of(operator: Operator) -> tuple[int, ...] | None:
    """The axes of a TRANSPOSE, if it is one and they are constant."""
    order = operator.input(1) if operator.code == Op.TRANSPOSE else None
    if not (order and order.is_constant and order.type == TensorType.INT32 and order.size):
        return None
    return tuple((order.array.ravel() % order.size).tolist())


def only_source(operator: Operator) -> Tensor | None:
    """The input of an operator that has one output, if all its other inputs are plain constants."""
    sources = {t for t in operator.inputs if t and not (t.is_constant and t.type in DTYPES)}
    return sources.pop() if len(sources) == len(operator.outputs) == 1 else None


def own_layers(model: Model) -> dict[Operator, Layer]:
    """The layers that may be rewritten. For shared weights, that would store a second copy."""
    uses = model.reads()
    return {
        site.operator: site.layer
        for site in find(model)
        if site.layer and uses[site.operator.tensors[1].data] == 1
    }


def with_rows(layer: Layer, rows: NDArray[Any]) -> Layer:
    """The layer with the output channels that a mask or a list of numbers picks."""
    quantization = layer.quantization
    if quantization and quantization.weight_scales.size > 1:
        quantization = replace(quantization, weight_scales=quantization.weight_scales[rows])
    weights, bias = layer.weights[rows], layer.bias[rows]
    return replace(layer, weights=weights, bias=bias, quantization=quantization)


def pattern(weights: NDArray[Any]) -> tuple[int, int]:
    """The rows and columns of the groups in which the weights were pruned."""
    matrix = Matrix(weights)
    rows, columns = (np.count_nonzero(matrix.mask.any(axis)) for axis in (1, 0))
    if matrix.nonzeros >= _NEARLY_DENSE * rows * columns:
        return 1, 1  # Any pattern is that of the dead channels themselves.
    if n_of_m := patterns.pruned_n_of_m(matrix):
        return 1, n_of_m[1]
    return next(iter(patterns.pruned_blocks(matrix)), (1, 1))


def sweep(subgraph: Subgraph, may_go: Callable[[Operator], bool]) -> None:
    """Drops each operator that may go, if nothing reads what it writes."""
    needed, kept = public(subgraph) | unsteady(subgraph), []
    for operator in reversed(subgraph.operators):
        if not may_go(operator) or needed.intersection(operator.outputs):
            needed.update(filter(None, operator.inputs))
            kept.append(operator)
    subgraph.operators = kept[::-1]
