"""Drops the operators whose output is their input."""

import numpy as np

from tflm_sparse import ops
from tflm_sparse.compiler.passes import editing
from tflm_sparse.model import Operator, Subgraph, Tensor, TensorType, support

_COPIES = support.codes(
    "BROADCAST_TO CONCATENATION GATHER MIRROR_PAD PAD RESIZE_NEAREST_NEIGHBOR SLICE SPLIT SPLIT_V "
    "STRIDED_SLICE TRANSPOSE"
)
_WINDOW = "filterHeight", "filterWidth", "strideH", "strideW"


def drop_identities(subgraph: Subgraph) -> None:
    """Drops identities, but for those between two public tensors, and joins runs of reshapes."""
    _join_reshapes(subgraph)
    public, unsteady = editing.public(subgraph), editing.unsteady(subgraph)
    earliest: dict[Tensor, Tensor] = {}
    renamed: dict[Tensor, Tensor] = {}
    kept = []
    for operator in subgraph.operators:
        source = editing.only_source(operator)
        if (
            not source
            or unsteady.intersection(operator.tensors)
            or not _is_identity(operator, source)
        ):
            kept.append(operator)
            continue
        output, source = operator.outputs[0], earliest.get(source, source)
        if output not in public:
            earliest[output] = source
        elif source not in public and source not in renamed:
            # Whatever wrote the source now writes the public tensor.
            earliest[output], renamed[source] = source, output
        else:
            kept.append(operator)

    def final(tensor: Tensor) -> Tensor:
        tensor = earliest.get(tensor, tensor)
        return renamed.get(tensor, tensor)

    for operator in kept:
        operator.inputs = [tensor and final(tensor) for tensor in operator.inputs]
        operator.outputs = list(map(final, operator.outputs))
    subgraph.operators = kept


def _join_reshapes(subgraph: Subgraph) -> None:
    private, origins = editing.private(subgraph), dict[Tensor, Tensor]()
    unsteady = editing.unsteady(subgraph)
    for position, operator in enumerate(subgraph.operators):
        if operator.code in ops.RESHAPES and not unsteady.intersection(operator.tensors):
            source, output = operator.tensors[0], operator.outputs[0]
            if source in origins and source in private:
                source = origins[source]
                subgraph.operators[position] = editing.reshape(source, output, operator.index)
            origins[output] = source
    editing.sweep(subgraph, lambda operator: operator.code in ops.RESHAPES)


def _is_identity(operator: Operator, source: Tensor) -> bool:
    """Whether every stored value comes out unchanged, in its place and with its meaning."""
    output, code = operator.outputs[0], operator.code
    if source.shape != output.shape or not editing.same_numbers(source, output):
        return False
    if code in ops.RESHAPES:
        return True
    if code in ops.POOLS:
        plain = not getattr(operator.options, "fusedActivationFunction", 0)
        return plain and all(getattr(operator.options, name) == 1 for name in _WINDOW)
    if code in _COPIES and source is operator.input(support.data_position(code)):
        values = np.arange(source.size).reshape(source.shape)
    elif code in ops.UNARY | ops.BINARY and source.type in (TensorType.INT8, TensorType.INT16):
        if sum(t is source or t.size != 1 for t in operator.inputs if t) > 1:
            return False
        limits = np.iinfo(source.dtype)
        values = np.arange(limits.min, limits.max + 1).astype(source.dtype)
    else:
        return False
    inputs = [values if tensor is source else tensor and tensor.array for tensor in operator.inputs]
    results = ops.reference(operator, inputs)
    return results is not None and np.array_equal(results[0].ravel(), values.ravel())
