"""Turns resource variables into variable tensors, which a program can address, and back.

TFLM keeps both in the arena's tail, and Reset() fills both with their zero point. So they are the
same wherever the variable also starts that way, as those of streaming models do.
"""

from dataclasses import replace

import numpy as np

from tflm_sparse.model import Model, Op, Operator, Subgraph, Tensor, TensorType, schema
from tflm_sparse.model.support import ACCESSES


def is_state(operator: Operator) -> bool:
    """Whether it reads or assigns a variable tensor, as only a program can."""
    source = operator.input(0)
    return operator.code in ACCESSES and source is not None and source.is_variable


def to_tensors(model: Model) -> None:
    """Replaces every resource variable, or else none."""
    main, *others = model.subgraphs
    calls = [operator for operator in main.operators if operator.calls]
    handles = {t: name for graph in model.subgraphs for t, name in graph.handles().items()}
    starts = [operator for subgraph in others for operator in subgraph.operators]
    if not handles or len(others) > 1 or any(s.subgraph for s in model.signatures):
        return
    if any(call.code != Op.CALL_ONCE for call in calls) or not all(map(_only_clears, starts)):
        return
    uses = [op for op in model.operators if any(tensor in handles for tensor in op.inputs)]
    if any(op.code not in ACCESSES for op in uses) or handles.keys() & {*main.outputs}:
        return
    if any(op.code in ACCESSES and op.input(0) not in handles for op in model.operators):
        return
    values: dict[object, list[Tensor]] = {}
    for operator in sorted(uses, key=lambda operator: operator.code == Op.READ_VARIABLE):
        values.setdefault(handles[operator.tensors[0]], []).append(operator.tensors[1])
    assigned = {handles[op.tensors[0]] for op in uses if op.code == Op.ASSIGN_VARIABLE}
    if values.keys() != assigned or not all(map(_are_alike, values.values())):
        return
    variables = {
        name: Tensor(first.shape, first.type, first.quantization, is_variable=True)
        for name, (first, *_) in values.items()
    }
    for operator in uses:
        operator.inputs[0] = variables[handles[operator.tensors[0]]]
    main.operators = [op for op in main.operators if op.code not in (Op.CALL_ONCE, Op.VAR_HANDLE)]
    model.subgraphs = [main]


def to_resources(model: Model) -> None:
    """The inverse of `to_tensors`. The variables get new names."""
    main = model.subgraphs[0]
    uses = list(filter(is_state, main.operators))
    if not uses:
        return
    handles, start = {}, Subgraph([], [], [])
    for number, variable in enumerate(dict.fromkeys(op.tensors[0] for op in uses)):
        handles[variable], own = _handle(number), _handle(number)
        value = replace(variable, data=_cleared(variable), is_variable=False, index=None)
        start.operators += [own, Operator(Op.ASSIGN_VARIABLE, [own.outputs[0], value], [])]
    for operator in uses:
        operator.inputs[0] = handles[operator.tensors[0]].outputs[0]
    main.operators[:0] = [_call(len(model.subgraphs)), *handles.values()]
    model.subgraphs.append(start)


def renamed(model: Model) -> Model:
    """A copy whose variables are named and cleared as they are after `to_resources`."""
    model = model.copy()
    to_tensors(model)
    to_resources(model)
    return model


def with_handles(operators: list[Operator]) -> list[Operator]:
    """The operators, and those that TFLM needs beside them if any use state."""
    return [*operators, _handle(0), _call(0)] if any(map(is_state, operators)) else operators


def _call(subgraph: int) -> Operator:
    options = schema.CallOnceOptionsT()
    options.initSubgraphIndex = subgraph
    return Operator(Op.CALL_ONCE, [], [], options)


def _handle(number: int) -> Operator:
    options = schema.VarHandleOptionsT()
    options.container, options.sharedName = "", f"state_{number}"
    return Operator(Op.VAR_HANDLE, [], [Tensor((), TensorType.RESOURCE)], options)


def _cleared(tensor: Tensor) -> bytes:
    return np.full(tensor.nbytes, tensor.affine[1], np.int64).astype(np.uint8).tobytes()


def _only_clears(operator: Operator) -> bool:
    value = operator.input(1)
    if operator.code == Op.ASSIGN_VARIABLE and value and value.data is not None:
        return value.data[: value.nbytes] == _cleared(value)
    return bool(operator.code == Op.VAR_HANDLE)


def _are_alike(values: list[Tensor]) -> bool:
    """Whether all that one variable holds has one size and one zero point, which Reset() keeps."""
    kinds = {(value.nbytes, value.type, value.affine[1]) for value in values}
    size, kind, zero_point = kinds.pop()
    return not kinds and size > 0 and (kind == TensorType.INT8 or not zero_point)
