"""Where a file's bytes go. What the file stores once counts once, for the first to use it."""

from collections import Counter
from collections.abc import Iterator

from tflm_sparse.compiler.load import Seen
from tflm_sparse.compiler.opened import is_packed
from tflm_sparse.model import Model, Op, Operator, Tensor, decode
from tflm_sparse.ops.layers import KINDS

PARTS = (
    "weights",
    "packed layers",
    "biases",
    "other constants",
    "quantisation tables",
    "names",
    "metadata and attachments",
    "graph and padding",
)


def bytes_by_part(model: Model, file_bytes: int) -> dict[str, int]:
    """The non-empty `PARTS` of a model as it was read. They add up to `file_bytes`."""
    parts: Counter[str] = Counter()
    for _, part, size in _pieces(model):
        parts[part] += size
    parts["names"] = sum(len(n.encode()) for n in {t.name for t in model.tensors} if n)
    metadata = [*(content for _, content in model.metadata), *model.unnamed_metadata]
    parts["metadata and attachments"] = sum(map(len, set(metadata))) + sum(
        entry.compress_size for entry, _ in model.attachments
    )
    parts["graph and padding"] = file_bytes - parts.total()
    return {part: parts[part] for part in PARTS if parts[part] > 0}


def bytes_by_operator(seen: Seen) -> Counter[Operator | None]:
    """The bytes of the constants, records and quantisation tables that each operator uses."""
    sizes: Counter[Operator | None] = Counter()
    for operator, _, size in _pieces(seen.stored):
        sizes[operator] += size
    for each in seen.opened:
        program, counted = each.program, set[int]()
        for step, role in zip(program.steps, each.outline.roles, strict=True):
            constants = (operand.offset for operand in step.inputs if not operand.space)
            items = {step.record, step.table or step.record, *constants} & program.starts - counted
            sizes[role.operator] += sum(len(program.item(offset)) for offset in items)
            counted |= items
    return sizes


def _pieces(model: Model) -> Iterator[tuple[Operator | None, str, int]]:
    seen: set[int] = set()

    def is_new(address: int) -> bool:
        new = address not in seen
        seen.add(address)
        return new

    uses: list[tuple[Operator | None, Tensor]] = [
        *((operator, tensor) for operator in model.operators for tensor in operator.tensors),
        *((None, tensor) for tensor in model.tensors),
    ]
    for operator, tensor in uses:
        if tensor.data and is_new(id(tensor.data)):
            yield operator, _role(operator, tensor), len(tensor.data)
        if scales := tensor.quantization:
            for vector in (scales.scale, scales.zero_point, scales.minimum, scales.maximum):
                # The reader's vectors are views of the file.
                if vector is not None and is_new(vector.ctypes.data):
                    yield operator, "quantisation tables", vector.nbytes


def _role(operator: Operator | None, constant: Tensor) -> str:
    if operator is None:
        return "other constants"
    if is_packed(operator):
        return "packed layers"
    if operator.code in KINDS:
        return "biases" if constant is operator.input(2) else "weights"
    expands = operator.code in (Op.DENSIFY, Op.DEQUANTIZE) or operator.name == decode.NAME
    return "weights" if expands else "other constants"
