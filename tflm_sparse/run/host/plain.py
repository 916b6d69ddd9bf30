"""Whole models where there is no TFLM: builtin operators in NumPy, and ours in the C library."""

from collections.abc import Sequence

import numpy as np

from tflm_sparse import ops
from tflm_sparse.compiler.opened import opened
from tflm_sparse.compiler.program import state
from tflm_sparse.model import Model, Op, Operator, Tensor
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Layer, reference
from tflm_sparse.run.host import child
from tflm_sparse.run.host.child import RunFailed
from tflm_sparse.run.host.programs import Values, run_program
from tflm_sparse.run.host.steps import Arrays, time_limit

_SLOWER = 10
"""NumPy may take this many times as long as TFLM."""


class Unknown(RunFailed):
    """The model has an operator whose exact result only TFLM knows."""


def run(model: Model, steps: Sequence[Arrays], watched: Sequence[Tensor] = ()) -> list[Arrays]:
    """The outputs, or any `watched` tensors, for each step's inputs. It runs in a child."""
    seconds = _SLOWER * time_limit(model, len(steps))
    return child.call(_run, model, steps, watched, seconds=seconds)


def _run(model: Model, steps: Sequence[Arrays], watched: Sequence[Tensor]) -> list[Arrays]:
    state.to_tensors(model)
    found = {site.operator: site.layer for site in layers.find(model)}
    values: Values = {t: t.array for t in model.tensors if t.is_constant}
    values |= {t: np.full(t.shape, t.affine[1], t.dtype) for t in model.tensors if t.is_variable}
    results = []
    for inputs in steps:
        values.update(zip(model.inputs, inputs, strict=True))
        for operator in model.subgraphs[0].operators:
            values |= _results(operator, found.get(operator), values)
        results.append([values[tensor] for tensor in watched or model.outputs])
    return results


def _results(operator: Operator, layer: Layer | None, values: Values) -> Values:
    if ours := opened(operator):
        return run_program(ours, {t: values[t] for t in operator.inputs if t})
    inputs = [values.get(tensor) if tensor else None for tensor in operator.inputs]
    if state.is_state(operator):
        variable, value = operator.tensors
        source, to = (variable, value) if operator.code == Op.READ_VARIABLE else (value, variable)
        return {to: values[source].reshape(to.shape)}
    if layer:
        output = operator.outputs[0]
        return {output: reference.run(layer, values[operator.tensors[0]]).reshape(output.shape)}
    if (outputs := ops.reference(operator, inputs, float_product=False)) is None:
        raise Unknown(
            f"only TFLM can run its {operator.name}, and it has no wheel for this machine"
        )
    return dict(zip(operator.outputs, outputs, strict=True))
