"""Which layers are rounded to four bits."""

from collections.abc import Sequence

from tflm_sparse.model import Operator
from tflm_sparse.ops.layers import Layer
from tflm_sparse.pruning import real
from tflm_sparse.pruning.progress import Track
from tflm_sparse.pruning.recipe import Method
from tflm_sparse.pruning.scope import Part

_FEWEST_WEIGHTS = 1000
_SENSITIVE = 6
"""A layer keeps eight bits if rounding each weight does this many times the average harm."""


def candidates(parts: Sequence[Part]) -> list[Part]:
    """The layers with eight-bit weights that are neither spared nor tiny, and may have fewer."""
    return [
        part
        for part in parts
        if not part.spared and part.pinned != 0 and part.layer.weights.size >= _FEWEST_WEIGHTS
        if real.bits(part.layer) == 8 and _has_room(part.layer)
    ]


def four_bit_layers(parts: Sequence[Part], method: Method, track: Track) -> frozenset[Operator]:
    """The candidates that are not sensitive. They hold at least five sixths of the weights."""
    harms = {part: method.rounding_harm(part) for part in track(candidates(parts), "Choosing bits")}
    average = sum(harms.values()) / max(sum(part.layer.weights.size for part in harms), 1)
    return frozenset(
        part.operator
        for part, harm in harms.items()
        if harm <= _SENSITIVE * average * part.layer.weights.size
    )


def _has_room(layer: Layer) -> bool:
    """Whether its scales may grow as much as four bits need."""
    return bool(abs(real.weights(layer)).max() <= real.LARGEST_NIBBLE * real.largest_scale(layer))
