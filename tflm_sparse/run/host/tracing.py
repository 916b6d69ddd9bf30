"""What the tensors inside a model hold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse import ops
from tflm_sparse.compiler import load
from tflm_sparse.compiler.program import state
from tflm_sparse.model import Model, Op, Operator, Tensor, support
from tflm_sparse.model.tflite import DTYPES
from tflm_sparse.ops import layers
from tflm_sparse.run.host import plain, tflm, wheel
from tflm_sparse.run.host.steps import Arrays

_STARTS_FROM_THE_ARENA = "CIRCULAR_BUFFER"
OF_STATE = Op.CALL_ONCE, Op.VAR_HANDLE, *support.ACCESSES
"""The operators that keep a resource variable."""


def trace(model: Model, steps: Sequence[Arrays], tensors: Sequence[Tensor]) -> list[Arrays]:
    """Returns these tensors of the main subgraph for each step's inputs, by TFLM if it is here."""
    if not tensors:
        return [[] for _ in steps]
    main = replace(model.subgraphs[0], outputs=list(tensors))
    graph = replace(model, subgraphs=[main, *model.subgraphs[1:]], signatures=[]).copy()
    graph.drop_offline_plan()  # an offline plan would reuse their bytes
    state.to_resources(graph)
    return (tflm.run if wheel.available() else plain.run)(graph, steps)


def cannot_run(model: Model) -> list[Operator]:
    """Returns the operators of the main subgraph whose results `trace` cannot tell here."""
    found = {site.operator for site in layers.find(model) if site.layer}

    def is_known(operator: Operator) -> bool:
        if load.is_foreign(operator) or operator.name == _STARTS_FROM_THE_ARENA:
            return False
        if wheel.available() or operator in found or operator.code in OF_STATE:
            return True
        inputs = [_any_value(tensor) if tensor else None for tensor in operator.inputs]
        return ops.reference(operator, inputs, float_product=False) is not None

    return [operator for operator in model.subgraphs[0].operators if not is_known(operator)]


def _any_value(tensor: Tensor) -> NDArray[Any] | None:
    if tensor.type not in DTYPES:
        return None
    return tensor.array if tensor.is_constant else np.ones(tensor.shape, tensor.dtype)
