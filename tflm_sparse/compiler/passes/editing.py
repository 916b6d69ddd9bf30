"""What the passes that add and drop operators share."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from tflm_sparse.model import Op, Operator, Subgraph, Tensor, schema
from tflm_sparse.model.tflite import DTYPES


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


def is_simple(tensor: Tensor) -> bool:
    """Whether it holds plain numbers with at most one scale, so that any part of it does too."""
    scales = tensor.quantization
    return tensor.type in DTYPES and (scales is None or scales.scale.size <= 1)


def same_numbers(first: Tensor, second: Tensor) -> bool:
    """Whether a stored value means the same in both."""
    simple = is_simple(first) and is_simple(second)
    return simple and (first.type, first.affine) == (second.type, second.affine)


def numbers(values: ArrayLike) -> Tensor:
    return Tensor.constant(np.asarray(values, np.int32))


def like(tensor: Tensor, shape: Iterable[int]) -> Tensor:
    """A new activation with the tensor's type and scales."""
    return Tensor(tuple(map(int, shape)), tensor.type, tensor.quantization)


def reshape(source: Tensor, target: Tensor) -> Operator:
    return Operator(Op.RESHAPE, [source, numbers(target.shape)], [target])


def transpose(source: Tensor, order: Sequence[int], target: Tensor) -> Operator:
    return Operator(Op.TRANSPOSE, [source, numbers(order)], [target], schema.TransposeOptionsT())


def sweep(subgraph: Subgraph, may_go: Callable[[Operator], bool]) -> None:
    """Drops each operator that may go, if nothing reads what it writes."""
    needed, kept = public(subgraph) | unsteady(subgraph), []
    for operator in reversed(subgraph.operators):
        if not may_go(operator) or needed.intersection(operator.outputs):
            needed.update(filter(None, operator.inputs))
            kept.append(operator)
    subgraph.operators = kept[::-1]
