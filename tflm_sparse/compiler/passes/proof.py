"""Proves that a rewritten model computes what the dense one does, for every input.

It needs only the two models, so it serves for whichever release or setting made the rewrite.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tflm_sparse.compiler.passes.symbols import Trace
from tflm_sparse.model import Model, Operator, Subgraph
from tflm_sparse.ops import layers


@dataclass(frozen=True)
class Difference:
    cause: str
    operator: Operator | None = None
    """The first of the dense model's layers at which the difference shows, if there is one."""
    subgraph: int = 0


class Proof:
    """Compares normalised models with one dense model, which must not change meanwhile."""

    def __init__(self, dense: Model) -> None:
        self._dense = dense

    @cached_property
    def _traces(self) -> list[Trace]:
        return _traces(self._dense)

    def difference(self, other: Model) -> Difference | None:
        """How `other` differs, or None if outputs and state always match, up to float sum order."""
        if _outline(self._dense) != _outline(other):
            return Difference("the inputs, outputs or numbers of layers differ")
        graphs = zip(
            self._dense.subgraphs, other.subgraphs, self._traces, _traces(other), strict=True
        )
        for number, (first, second, expected, found) in enumerate(graphs):
            outputs = zip(first.outputs, second.outputs, strict=True)
            if expected.effects == found.effects and all(
                np.array_equal(expected.symbols(a), found.symbols(b)) for a, b in outputs
            ):
                continue
            for wanted, got in zip(_layers(first), _layers(second), strict=True):
                symbols = found.symbols(got.outputs[0])
                if not np.isin(symbols, expected.symbols(wanted.outputs[0])).all():
                    return Difference("it computes other values than it did", wanted, number)
            return Difference("an output or a variable is computed differently", None, number)
        return None


def _traces(model: Model) -> list[Trace]:
    found = {site.operator: site.layer for site in layers.find(model) if site.layer}
    return [Trace(subgraph, found) for subgraph in model.subgraphs]


def _layers(subgraph: Subgraph) -> list[Operator]:
    return [operator for operator in subgraph.operators if operator.code in layers.KINDS]


def _outline(model: Model) -> object:
    return [
        (
            [[(t.shape, t.type, t.affine) for t in side] for side in (graph.inputs, graph.outputs)],
            [operator.code for operator in _layers(graph)],
        )
        for graph in model.subgraphs
    ]
