"""The shape of a layer's zeros."""

from dataclasses import dataclass

import numpy as np

from tflm_sparse.model import Tensor, TensorType
from tflm_sparse.model.tflite import DTYPES
from tflm_sparse.ops.layers import Layer
from tflm_sparse.packed.formats import Matrix, patterns

_FEW_ZEROS = 0.1


@dataclass(frozen=True)
class Pattern:
    structure: str
    """The structure: "unpruned", "channels", "unstructured", or such as "block 1x4" or "2:4"."""
    empty_rows: int
    """How many output channels have only zero weights."""
    unread_channels: int
    """How many input channels have only zero weights."""
    removed_rows: int
    """How many output channels are dead, so that `convert` removes them."""
    row_nonzeros: tuple[int, int, int]
    """The fewest, the median and the most non-zeros in a row."""


def tensor_zeros(weights: Tensor | None) -> float | None:
    """The share of zeros in any plain constant, also one of a type that cannot be converted."""
    readable = (*DTYPES, TensorType.INT4)
    if not (weights and weights.is_constant and weights.size and weights.type in readable):
        return None
    scales = weights.quantization
    zero = scales.zero_point[0] if scales and scales.zero_point.size else 0
    return float((weights.array == zero).mean())


def describe(layer: Layer, shrunk: Layer) -> Pattern:
    """The pattern of a layer's zeros. `shrunk` is the same layer without its dead channels."""
    mask, g = layer.weights != 0, layer.geometry
    counts = mask.sum(axis=1)
    by_channel = mask.reshape(g.groups, -1, g.channels // g.groups)
    return Pattern(
        structure=_structure(layer, shrunk),
        empty_rows=int((counts == 0).sum()),
        unread_channels=int((~by_channel.any(axis=1)).sum()),
        removed_rows=layer.rows - shrunk.rows,
        row_nonzeros=(int(counts.min()), int(np.median(counts)), int(counts.max())),
    )


def _structure(layer: Layer, shrunk: Layer) -> str:
    if shrunk.zeros < _FEW_ZEROS:
        return "unpruned" if layer.zeros < _FEW_ZEROS else "channels"
    matrix = Matrix(shrunk.weights)
    if blocks := patterns.pruned_blocks(matrix):
        return "block {}x{}".format(*blocks[0])
    n_of_m = patterns.pruned_n_of_m(matrix)
    return "{}:{}".format(*n_of_m) if n_of_m else "unstructured"
