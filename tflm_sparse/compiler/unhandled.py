"""The weights that no command shrinks, such as those of an LSTM."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tflm_sparse.compiler.diagnose import listed_ops
from tflm_sparse.model import Model, Tensor, TensorType, support
from tflm_sparse.model.tflite import DTYPES
from tflm_sparse.ops import layers

_WITHOUT_WEIGHTS = support.BROADCASTING | support.codes("ASSIGN_VARIABLE CONCATENATION")
"""The operators whose constants are grids, offsets or a state's first value."""


@dataclass(frozen=True)
class UnhandledWeights:
    """The weights of one type of operator that neither `convert` nor `prune` touches."""

    operator: str
    op_indices: tuple[int, ...]
    bytes: int
    zeros: float | None
    """The share of zero weights, or None if NumPy has no type for some, as for int4."""

    def __str__(self) -> str:
        zeros = "" if self.zeros is None else f", {self.zeros:.0%} zeros"
        return (
            f"The weights of {self.operator} ({listed_ops(self.op_indices)}) are neither "
            f"converted nor pruned: {self.bytes:,} B{zeros}."
        )


def unhandled_weights(model: Model) -> list[UnhandledWeights]:
    """The matrices of a normalised model that no command shrinks, largest group first.

    Weights that operators share count once.
    """
    handled = {site.operator for site in layers.find(model) if site.layer}
    groups: dict[str, dict[bytes, Tensor]] = defaultdict(dict)
    places: dict[str, list[int]] = defaultdict(list)
    for position, operator in enumerate(model.operators):
        if operator in handled or operator.code in _WITHOUT_WEIGHTS:
            continue
        if found := {t.data: t for t in operator.inputs if t and t.data and _is_matrix(t)}:
            groups[operator.name] |= found
            places[operator.name].append(position if operator.index is None else operator.index)
    results = []
    for name, group in groups.items():
        tensors, zeros = group.values(), None
        if all(tensor.type in DTYPES for tensor in tensors):
            kept = sum(int(np.count_nonzero(tensor.array)) for tensor in tensors)
            zeros = 1 - kept / sum(tensor.size for tensor in tensors)
        size = sum(tensor.nbytes for tensor in tensors)
        results.append(UnhandledWeights(name, tuple(places[name]), size, zeros))
    return sorted(results, key=lambda weights: -weights.bytes)


def _is_matrix(tensor: Tensor) -> bool:
    holds_indices = tensor.type in (TensorType.INT32, TensorType.INT64)
    return tensor.is_constant and len(tensor.shape) > 1 and tensor.size > 1 and not holds_indices
