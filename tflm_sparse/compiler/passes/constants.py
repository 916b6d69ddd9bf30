"""Works out, once, whatever has the same value on every inference.

That covers the SHAPE chains of Keras's Flatten, weights behind TRANSPOSE or a mask, and the
variables that pruning wrappers leave. `ops.reference` does the arithmetic, and declines whatever
depends on a machine's C library.
"""

from dataclasses import dataclass, field
from typing import Any

from tflm_sparse import ops
from tflm_sparse.compiler.passes import editing
from tflm_sparse.model import Model, Op, Operator, Subgraph, Tensor, limits, support
from tflm_sparse.model.tflite import DTYPES
from tflm_sparse.model.validate import validate
from tflm_sparse.ops.layers import KINDS

_SMALL_BYTES = 128
_Name = tuple[Any, Any]


@dataclass(frozen=True)
class _Value:
    data: bytes
    source_bytes: int = field(compare=False)
    """The bytes of the constants that it comes from. A value that is much larger stays computed."""


_State = dict[_Name, _Value]


def fold_constants(model: Model) -> None:
    """Folds what is constant, but for layers and any DEQUANTIZE that expands weights."""
    main, *others = model.subgraphs
    count, settled = len(model.operators), _settled(model)
    _fold(main, _evaluate(main, None) | settled)
    for subgraph in others:
        _fold(subgraph, _evaluate(subgraph, None))
    if settled:
        _drop_unread_variables(model)
    if len(model.operators) < count:
        validate(model)  # Only now can a computed parameter be seen not to fit.


def _evaluate(subgraph: Subgraph, state: _State | None) -> dict[Tensor, _Value]:
    """The known outputs of one inference, which updates `state`. None leaves variables out."""
    unsteady, names = editing.unsteady(subgraph), subgraph.handles()
    known: dict[Tensor, _Value] = {}
    spent = 0

    def value(tensor: Tensor | None) -> _Value | None:
        if tensor and tensor.is_constant and tensor.data and tensor.type in DTYPES:
            return (
                None if tensor in unsteady else _Value(tensor.data[: tensor.nbytes], tensor.nbytes)
            )
        return known.get(tensor) if tensor else None

    for operator in subgraph.operators:
        results: list[_Value] = []
        if operator.code in support.ACCESSES and state is not None:
            name = names[operator.tensors[0]]
            if operator.code == Op.READ_VARIABLE:
                results = [state[name]] if name in state else []
            elif assigned := value(operator.input(1)):
                state[name] = assigned
            else:
                state.pop(name, None)
        elif spent + sum(t.nbytes for t in operator.outputs) <= limits.DECODED_BYTES:
            results = _compute(operator, list(map(value, operator.inputs)))
        for tensor, result in zip(operator.outputs, results, strict=False):
            spent += len(result.data)
            if (
                len(result.data) == tensor.nbytes > 0
                and tensor.type in DTYPES
                and tensor not in unsteady
            ):
                known[tensor] = result
    return known


def _compute(operator: Operator, values: list[_Value | None]) -> list[_Value]:
    if operator.code in KINDS or operator.code not in support.BUILTINS:
        return []
    if not all(tensor.type in DTYPES for tensor in operator.outputs):
        return []
    arrays = [
        Tensor(tensor.shape, tensor.type, data=value.data).array if tensor and value else None
        for tensor, value in zip(operator.inputs, values, strict=True)
    ]
    results = ops.reference(operator, arrays) or []
    if [array.dtype for array in results] != [tensor.dtype for tensor in operator.outputs]:
        return []
    sources = sum(value.source_bytes for value in values if value)
    return [_Value(array.tobytes(), sources) for array in results]


def _fold(subgraph: Subgraph, known: dict[Tensor, _Value]) -> None:
    public = editing.public(subgraph)
    folded = {
        tensor
        for tensor, value in known.items()
        if tensor not in public and tensor.nbytes <= value.source_bytes + _SMALL_BYTES
    }
    kept = []
    for operator in subgraph.operators:
        if operator.outputs and folded.issuperset(operator.outputs):
            for tensor in operator.outputs:
                tensor.data, tensor.arena_offset = known[tensor].data, None
        else:
            kept.append(operator)
    if len(kept) < len(subgraph.operators):
        subgraph.operators = kept
        editing.sweep(
            subgraph, lambda op: op.code == Op.READ_VARIABLE or any(t in known for t in op.outputs)
        )


def _has_plain_variables(model: Model) -> bool:
    """Whether a first CALL_ONCE sets the variables up, and all else names the one that it uses."""
    if len(model.subgraphs) != 2 or any(signature.subgraph for signature in model.signatures):
        return False
    uses = [op for op in model.operators if op.calls or op.code in support.ACCESSES]
    if not uses or (uses[0].code, uses[0].calls) != (Op.CALL_ONCE, [1]):
        return False
    for subgraph in model.subgraphs:
        handles, readers = subgraph.handles(), subgraph.readers()
        if any(op.code not in support.ACCESSES for handle in handles for op in readers[handle]):
            return False
        if handles.keys() & (editing.public(subgraph) | editing.unsteady(subgraph)):
            return False
    handles = model.subgraphs[0].handles() | model.subgraphs[1].handles()
    return uses[0] in model.subgraphs[0].operators and all(
        op.input(0) in handles for op in uses[1:]
    )


def _settled(model: Model) -> dict[Tensor, _Value]:
    """What the main subgraph's tensors always hold, if that follows from variables' first values.

    Pruning wrappers mask their weights again on each inference. Once the second inference leaves
    the variables as the first did, every later one repeats the second.
    """
    if not _has_plain_variables(model):
        return {}
    (main, setup), state = model.subgraphs, _State()
    _evaluate(setup, state)
    first, after_first = _evaluate(main, state), dict(state)
    second = _evaluate(main, state)
    if not state or state != after_first:
        return {}
    return {tensor: value for tensor, value in second.items() if first.get(tensor) == value}


def _drop_unread_variables(model: Model) -> None:
    main, setup = model.subgraphs
    names = main.handles() | setup.handles()
    read = {names[op.tensors[0]] for op in model.operators if op.code == Op.READ_VARIABLE}

    def may_go(operator: Operator) -> bool:
        if operator.code == Op.ASSIGN_VARIABLE:
            return names[operator.tensors[0]] not in read
        return bool(operator.code == Op.VAR_HANDLE)

    for subgraph in model.subgraphs:
        editing.sweep(subgraph, may_go)
    if not setup.operators:
        main.operators = [operator for operator in main.operators if not operator.calls]
        model.subgraphs = [main]
