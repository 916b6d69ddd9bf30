"""Groups of tensors that carry the same channels, and so must lose a channel together."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse import ops
from tflm_sparse.compiler.passes import editing
from tflm_sparse.model import Op, Operator, Subgraph, Tensor
from tflm_sparse.ops.layers import Kind, Layer

STORED_TYPES = "int8", "uint8", "int16"
"""The types of quantised activations."""


@dataclass(eq=False)
class Bundle:
    """What lies between the layers that write some channels and the layers that read them."""

    size: int
    channels: dict[Tensor, NDArray[Any]] = field(default_factory=dict)
    """The channel that is at each position on each tensor's last axis."""
    writers: list[Operator] = field(default_factory=list)
    carriers: list[Operator] = field(default_factory=list)
    """Operators that keep channels apart, such as pooling and depthwise, in running order."""
    readers: list[Operator] = field(default_factory=list)
    pinned: bool = False
    """Whether something depends on all of the channels, such as an output or a softmax."""


def find_bundles(subgraph: Subgraph, layers: dict[Operator, Layer]) -> list[Bundle]:
    """The bundles that may lose channels, in running order. Only `layers` may be rewritten."""
    bundles: dict[Tensor, Bundle] = {}
    for operator in subgraph.operators:
        layer = layers.get(operator)
        variables = [t for t in operator.inputs if t and not t.is_constant]
        known = [tensor for tensor in variables if tensor in bundles]
        if layer and layer.geometry.groups == 1:
            for tensor in known:
                bundles[tensor].readers.append(operator)
                bundles[tensor].pinned |= layer.geometry.channels % tensor.shape[-1] != 0
            output = operator.outputs[0]
            bundles[output] = Bundle(layer.rows, {output: np.arange(layer.rows)}, [operator])
        elif known and known == variables and _carry(operator, layer, known, bundles):
            bundles[known[0]].carriers.append(operator)
        else:
            for tensor in known:
                bundles[tensor].pinned = True

    fixed = editing.public(subgraph) | editing.unsteady(subgraph)
    fixed |= {t for op in subgraph.operators if _works_in_place(op) for t in op.tensors}
    for tensor, bundle in bundles.items():
        bundle.pinned |= tensor in fixed
    free = (bundle for bundle in dict.fromkeys(bundles.values()) if not bundle.pinned)
    return [bundle for bundle in free if {*bundle.readers} - {*bundle.writers}]


def _carry(
    operator: Operator, layer: Layer | None, sources: list[Tensor], bundles: dict[Tensor, Bundle]
) -> bool:
    """Add the operator's output to its inputs' bundle, if it keeps their channels apart."""
    source = sources[0]
    channels = bundles[source].channels[source]
    if len(operator.outputs) != 1 or not (output := operator.outputs[0]).shape:
        return False
    if not all(map(editing.is_simple, operator.outputs if layer else operator.tensors)):
        return False
    if output.type_name not in (*STORED_TYPES, "float32"):
        return False
    repeats, ragged = divmod(output.shape[-1], len(channels))
    if ragged or not repeats:
        return False
    if operator.code in ops.BINARY:
        aligned = all(np.array_equal(bundles[t].channels[t], channels) for t in sources)
        if repeats > 1 or not aligned or len({bundles[t].size for t in sources}) > 1:
            return False
        for tensor in sources:
            _merge(bundles[source], bundles[tensor], bundles)
    elif sources != operator.inputs[:1]:
        return False
    elif layer and layer.kind is Kind.DEPTHWISE_CONV_2D:
        channels = channels.repeat(repeats)
    elif operator.code == Op.RESHAPE:
        channels = np.tile(channels, repeats)
    elif repeats > 1 or not _spares_last_axis(operator, source):
        return False
    bundles[output] = bundles[source]
    bundles[output].channels[output] = channels
    return True


def _spares_last_axis(operator: Operator, source: Tensor) -> bool:
    argument = operator.input(1)
    if operator.code in ops.REDUCTIONS and argument:
        return not np.isin(argument.array, (-1, len(source.shape) - 1)).any()
    if operator.code == Op.PAD and argument:
        return len(operator.inputs) == 2 and not argument.array.ravel()[-2:].any()
    return operator.code in ops.POOLS | ops.RESHAPES | ops.UNARY | {Op.RESIZE_NEAREST_NEIGHBOR}


def _works_in_place(operator: Operator) -> bool:
    """Whether an offline plan overlaps an input with an output, which may rely on their sizes."""
    inputs, outputs = (
        [
            (t.arena_offset, t.arena_offset + t.nbytes)
            for t in side
            if t and t.arena_offset is not None
        ]
        for side in (operator.inputs, operator.outputs)
    )
    return any(a < d and c < b for a, b in inputs for c, d in outputs)


def _merge(first: Bundle, second: Bundle, bundles: dict[Tensor, Bundle]) -> None:
    """Merges two bundles. Neither's carriers read the other's, so they stay in running order."""
    if first is not second:
        other, bundle = sorted((first, second), key=lambda each: len(each.channels))
        bundle.channels |= other.channels
        bundle.writers += other.writers
        bundle.carriers += other.carriers
        bundle.readers += other.readers
        bundle.pinned |= other.pinned
        bundles.update(dict.fromkeys(other.channels, bundle))
