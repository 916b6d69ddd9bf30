"""When TFLM holds each tensor live, counted in the steps of one inference."""

from tflm_sparse.errors import SparseError
from tflm_sparse.model import Model, Operator, Subgraph, Tensor

_MAX_DEPTH = 64
_MAX_STEPS = 100_000
_CALLS = (
    "thenSubgraphIndex",
    "elseSubgraphIndex",
    "initSubgraphIndex",
    "condSubgraphIndex",
    "bodySubgraphIndex",
)


def lifetimes(model: Model) -> dict[Tensor | Operator, tuple[int, int]]:
    """The first and last step of each tensor, and of each operator, that the main graph reaches."""
    lives: dict[Tensor | Operator, tuple[int, int]] = {}
    step = 0

    def mark(*items: Tensor | Operator | None) -> None:
        for item in items:
            if item is not None:
                lives[item] = lives.get(item, (step, step))[0], step

    def walk(subgraph: Subgraph, depth: int) -> None:
        nonlocal step
        if depth > _MAX_DEPTH or step > _MAX_STEPS:
            raise SparseError("The model's subgraphs call each other without end. It is damaged.")
        mark(*subgraph.inputs)
        for operator in subgraph.operators:
            step += 1
            mark(operator, *operator.outputs)
            for name in _CALLS:
                called = getattr(operator.options, name, -1)
                if 0 <= called < len(model.subgraphs):
                    step += 1
                    walk(model.subgraphs[called], depth + 1)
            mark(operator, *operator.inputs, *operator.outputs)
        mark(*subgraph.outputs)

    walk(model.subgraphs[0], 0)
    return lives
