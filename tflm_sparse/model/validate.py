"""What a graph must satisfy before anything computes with it. TFLM itself checks little of this."""

from collections import Counter

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import decode, limits, shapes, support
from tflm_sparse.model.graph import Model, Operator, Subgraph, Tensor
from tflm_sparse.model.limits import damaged
from tflm_sparse.model.tflite import Op, TensorType, names


def validate(model: Model) -> None:
    if any(name == "COMPRESSION_METADATA" for name, _ in model.metadata):
        raise SparseError(
            "The model's weights are compressed with TFLM's look-up tables, by tensor number. "
            "Give the model from before that compression."
        )
    tensors, operators = model.tensors, model.operators
    for tensor in tensors:
        _check_tensor(tensor)
    constants = [t for op in operators for t in op.inputs if t and t.data and not t.sparsity]
    constants += [tensor for tensor in tensors if tensor.sparsity]
    constants += [t for op in operators if op.name == decode.NAME for t in op.outputs]
    decoded = sum(tensor.nbytes for tensor in constants)
    limits.require(decoded, limits.DECODED_BYTES, "bytes of decoded weights")
    _check_inputs(model)
    for subgraph in model.subgraphs:
        _check_flow(subgraph)
    for operator in operators:
        _check_operator(operator)
    costs: dict[int, int] = {}
    for number in range(len(model.subgraphs)):
        _check_calls(model, number, (), costs)


def _check_tensor(tensor: Tensor) -> None:
    label = f"tensor {tensor.index}"
    if tensor.type not in names(TensorType):
        raise damaged(f"{label} has the unknown type {tensor.type}")
    limits.require(len(tensor.shape), limits.RANK, f"dimensions in {label}")
    if not all(0 <= extent <= limits.TENSOR_BYTES for extent in tensor.shape):
        raise damaged(f"{label} has the shape {list(tensor.shape)}")
    limits.require(max(tensor.nbytes, tensor.size), limits.TENSOR_BYTES, f"bytes in {label}")
    if tensor.data is not None and tensor.sparsity is None and len(tensor.data) < tensor.nbytes:
        raise damaged(
            f"{label} needs {tensor.nbytes:,} bytes for its shape {list(tensor.shape)}, "
            f"and its buffer has {len(tensor.data):,}"
        )
    offset = tensor.arena_offset
    if offset is not None and not 0 <= offset <= limits.ARENA_OFFSET:
        raise damaged(f"its offline memory plan puts {label} at {offset:,}")


def _check_inputs(model: Model) -> None:
    """Raises if an input shares its buffer with a constant, which TFLM would overwrite."""
    holders = Counter(tensor.data for tensor in model.tensors if tensor.data)
    for tensor in model.inputs:
        if tensor.data and holders[tensor.data] > 1:
            raise damaged(f"its input, tensor {tensor.index}, would overwrite a constant")


def _check_flow(subgraph: Subgraph) -> None:
    """Raises if a constant is written, or a tensor is read before it has a value."""
    ready = set(subgraph.inputs)
    writes = Counter(tensor for operator in subgraph.operators for tensor in operator.outputs)
    expanders = [op for op in subgraph.operators if op.name in ("DENSIFY", decode.NAME)]
    expanded = {tensor for operator in expanders for tensor in operator.outputs}
    for tensor, count in writes.items():
        stored = tensor.sparsity or (tensor.data is not None and not tensor.is_variable)
        if stored or (count > 1 and tensor in expanded):
            raise damaged(f"tensor {tensor.index} is a constant, and is also written")
    for operator in subgraph.operators:
        for source in operator.inputs:
            if source and source not in ready and _needs_a_writer(source):
                raise damaged(f"{_label(operator)} reads tensor {source.index}, which has no data")
        ready.update(operator.outputs)
    for tensor in subgraph.outputs:
        if tensor not in ready and _needs_a_writer(tensor):
            raise damaged(f"nothing writes its output, tensor {tensor.index}")


def _needs_a_writer(tensor: Tensor) -> bool:
    held = tensor.data or tensor.sparsity or tensor.is_variable or tensor.arena_offset is not None
    return bool(tensor.nbytes) and not held


def _check_operator(operator: Operator) -> None:
    needed = support.BUILTINS.get(operator.code)
    if needed is not None:
        optional = operator.code == Op.UNIDIRECTIONAL_SEQUENCE_LSTM
        if len(operator.inputs) < needed or (None in operator.inputs[:needed] and not optional):
            raise damaged(f"{_label(operator)} lacks an input")
        if not (operator.outputs or operator.calls or operator.code == Op.ASSIGN_VARIABLE):
            raise damaged(f"{_label(operator)} has no output")
    if operator.code == Op.VAR_HANDLE and getattr(operator.options, "sharedName", None) is None:
        raise damaged(f"{_label(operator)} does not name its variable")
    if not shapes.fits(operator):
        inputs, outputs = (
            ", ".join(f"{tensor.type_name}{list(tensor.shape)}" for tensor in side[:4] if tensor)
            for side in (operator.inputs, operator.outputs)
        )
        raise SparseError(
            f"The tensors and options of {_label(operator)} do not fit each other: {inputs} -> "
            f"{outputs}. Export the model again, with a fixed input shape."
        )


def _check_calls(model: Model, number: int, callers: tuple[int, ...], costs: dict[int, int]) -> int:
    """How many operators TFLM's planner visits. Raises on recursion, which would hang it."""
    if not 0 <= number < len(model.subgraphs) or number in callers:
        raise damaged(f"it calls subgraph {number}, which is missing or calls itself")
    limits.require(len(callers), limits.CALL_DEPTH, "nested subgraph calls")
    if number not in costs:
        operators = model.subgraphs[number].operators
        costs[number] = len(operators) + sum(
            _check_calls(model, called, (*callers, number), costs)
            for operator in operators
            for called in operator.calls
        )
        limits.require(costs[number], limits.OPERATORS, "operators, counting each call")
    return costs[number]


def _label(operator: Operator) -> str:
    return f"operator {operator.index} ({operator.name})"
