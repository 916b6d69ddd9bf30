"""When TFLM holds each tensor live, counted in the steps of one inference."""

from tflm_sparse.model import Model, Operator, Subgraph, Tensor


def lifetimes(model: Model) -> dict[Tensor | Operator, tuple[int, int]]:
    """The first and last step of each tensor, and of each operator, that the main graph reaches.

    Validation has bounded the calls between subgraphs.
    """
    lives: dict[Tensor | Operator, tuple[int, int]] = {}
    step = 0

    def mark(*items: Tensor | Operator | None) -> None:
        for item in items:
            if item is not None:
                lives[item] = lives.get(item, (step, step))[0], step

    def walk(subgraph: Subgraph) -> None:
        nonlocal step
        mark(*subgraph.inputs)
        for operator in subgraph.operators:
            step += 1
            mark(operator, *operator.outputs)
            for called in operator.calls:
                step += 1
                walk(model.subgraphs[called])
            mark(operator, *operator.inputs, *operator.outputs)
        mark(*subgraph.outputs)

    walk(model.subgraphs[0])
    return lives
