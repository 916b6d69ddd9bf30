"""A converted model's packed operators, and what flows into them."""

from collections.abc import Sequence
from dataclasses import dataclass

from tflm_sparse.compiler import load
from tflm_sparse.model import Model, Operator, write
from tflm_sparse.ops.layers import Layer
from tflm_sparse.run import host


@dataclass(frozen=True, eq=False)
class PackedOp:
    subgraph: int
    op_index: int
    operator: Operator
    blob: bytes
    layer: Layer


def packed_ops(model: Model) -> list[PackedOp]:
    return [
        PackedOp(number, index, operator, blob, load.unpacked(operator))
        for number, subgraph in enumerate(model.subgraphs)
        for index, operator in enumerate(subgraph.operators)
        if (blob := load.packed_blob(operator)) is not None
    ]


def inputs_of(model: Model, op_indices: Sequence[int], inputs: host.Arrays) -> host.Arrays:
    """What these operators of the main subgraph read when TFLM runs the model on `inputs`."""
    main = model.subgraphs[0]
    numbers = {tensor: number for number, tensor in enumerate(main.tensors)}
    sources = [numbers[main.operators[index].tensors[0]] for index in op_indices]
    return host.activations(write(model), inputs, sources) if sources else []
