"""Which layers are pruned, and why the others are spared."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import Model, Operator, Tensor
from tflm_sparse.ops.layers import Kind, Layer, Site, find
from tflm_sparse.pruning import operators
from tflm_sparse.pruning.patterns import CHANNEL, Pattern

_SMALL_SHARE = 0.02
"""A first or last layer with less of the weights costs more accuracy than it saves bytes."""
_FIXED = _NESTED, _SHARED = "not in the main subgraph", "shares its weights"


@dataclass(frozen=True, eq=False)
class Part:
    """A Conv or FullyConnected layer, whose weights count towards the model's sparsity."""

    site: Site
    layer: Layer
    pinned: float | None
    """The sparsity that the user set for it."""
    spared: str
    """Why it is left as it is, if it is."""

    @property
    def operator(self) -> Operator:
        return self.site.operator

    @property
    def source(self) -> Tensor:
        return self.operator.tensors[0]

    @cached_property
    def zeros(self) -> float:
        return self.layer.zeros

    @property
    def is_editable(self) -> bool:
        return self.spared not in _FIXED


def parts(model: Model, pattern: Pattern, pinned: Mapping[int, float]) -> list[Part]:
    sites = [site for site in find(model) if site.kind is not Kind.DEPTHWISE_CONV_2D]
    layers = {site: site.layer for site in sites if site.layer}
    if not layers:
        reasons = "".join(f" ({reason})" for reason in dict.fromkeys(s.reason for s in sites))
        raise SparseError(
            f"The model has no Conv or FullyConnected layer that can be pruned{reasons}. "
            "Give an int8, int16x8 or float32 model."
        )
    small = _SMALL_SHARE * sum(layer.weights.size for layer in layers.values())
    uses = model.reads()
    first, last = _ends(model, {site.operator for site in layers})

    def spared(site: Site, layer: Layer) -> str:
        if site.subgraph:
            return _NESTED
        if uses[site.operator.tensors[1].data] > 1:
            return _SHARED
        if not pattern.capacity(layer.weights.shape):
            return f"too small for {pattern.name}"
        if site.op_index in pinned:
            return ""
        if site.operator in last and pattern is CHANNEL:
            return "its channels are the outputs"
        if site.operator in first | last and layer.weights.size < small:
            return f"small {'first' if site.operator in first else 'last'} layer"
        return ""

    found = [
        Part(site, layer, pin, spared(site, layer))
        for site, layer in layers.items()
        for pin in [None if site.subgraph else pinned.get(site.op_index)]
    ]
    prunable = [part.site.op_index for part in found if not part.spared]
    if unknown := pinned.keys() - prunable:
        raise SparseError(
            f"Op {min(unknown)} is not a Conv or FullyConnected layer that can be pruned. "
            "`tflm-sparse inspect` numbers the layers."
        )
    return found


def _ends(model: Model, layers: set[Operator]) -> tuple[set[Operator], set[Operator]]:
    """The layers with no layer before them, and those with none after them."""
    first, inner = set(), set()
    nearest: dict[Tensor, set[Operator]] = {}
    for operator in model.subgraphs[0].operators:
        before = set().union(*(nearest.get(t, ()) for t in operators.operands(operator)))
        if operator in layers:
            inner |= before
            first |= set() if before else {operator}
        nearest |= dict.fromkeys(operator.outputs, {operator} if operator in layers else before)
    return first, layers - inner
