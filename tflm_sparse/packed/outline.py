"""The builtin operators that a program stands for, in the few bytes that its records do not hold.

    outline  = count operator... role...              a role for each step
    operator = code index options count input... count output...
    role     = operator need count value...

Everything is a varint, but for scales. A tensor is 0 for none, one of the program's spaces, or the
next free number followed by its description. A layer lists only its first input, and in place of
options has its step and whether that step's record has the image's axes swapped.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntFlag

from tflm_sparse import ops
from tflm_sparse.base.errors import DamagedOperator, SparseError
from tflm_sparse.model import Activation, Operator, Scales, Tensor, support
from tflm_sparse.ops.layers import KINDS, Geometry, Kind, Layer, to_operator
from tflm_sparse.packed.program import MAX_SPACE_BYTES, Program, damaged
from tflm_sparse.packed.tensor import unpack
from tflm_sparse.packed.varints import Reader, Writer

_WITHOUT_OPTIONS = support.ACCESSES


class _Has(IntFlag):
    SCALE = 1
    DATA = 2
    POOLED_DATA = 4
    NAME = 8


@dataclass(frozen=True)
class Role:
    """What a step stands for."""

    operator: Operator
    """The operator that the step is reported as."""
    need: int
    """The bytes of the arena that are in use while it runs."""
    values: Sequence[Tensor]
    """The step's inputs and then its output, if all are whole tensors of the operators."""


@dataclass(frozen=True, eq=False)
class Outline:
    operators: Sequence[Operator]
    """The operators in running order. Each has its `index` in the dense file."""
    roles: Sequence[Role]
    layers: Mapping[int, Layer] = field(default_factory=dict)
    """The layer of each step whose record is one. Only an outline that was read has them."""


def turned(g: Geometry) -> Geometry:
    """The geometry with its axes swapped, which changes nothing if the image is one pixel wide."""
    names = "input", "output", "kernel", "stride", "dilation", "padding"
    return replace(g, **{name: getattr(g, name)[::-1] for name in names})


def write_outline(
    outline: Outline,
    spaces: Sequence[Tensor],
    pooled: Mapping[bytes, int],
    turned_layers: set[Operator],
) -> bytes:
    """The outline's bytes. `pooled` has the offsets of constants that the program holds anyway."""
    out, numbers = Writer(), {tensor: number for number, tensor in enumerate(spaces, 1)}
    steps = {role.operator: number for number, role in enumerate(outline.roles)}

    def tensors(listed: Sequence[Tensor | None]) -> None:
        out.count(len(listed))
        for tensor in listed:
            is_new = tensor is not None and tensor not in numbers
            out.count(numbers.setdefault(tensor, len(numbers) + 1) if tensor else 0)
            if tensor and is_new:
                _write_tensor(out, tensor, pooled)

    out.count(len(outline.operators))
    index = 0
    for operator in outline.operators:
        out.count(operator.code)
        out.signed((operator.index or 0) - index)
        index = operator.index or 0
        if operator.code in KINDS:
            out.count(2 * steps[operator] + (operator in turned_layers))
        else:
            _write_options(out, operator)
        tensors(operator.inputs[:1] if operator.code in KINDS else operator.inputs)
        tensors(operator.outputs)
    places = {operator: place for place, operator in enumerate(outline.operators)}
    for role in outline.roles:
        out.count(places[role.operator], role.need)
        tensors(role.values if all(value in numbers for value in role.values) else ())
    return bytes(out.data)


def read_outline(program: Program, spaces: Sequence[Tensor]) -> Outline:
    """The outline, whose operators use `spaces`, which are the program's tensors, and new ones."""
    try:
        return _read(program, [None, *spaces])
    except (IndexError, KeyError, TypeError, ValueError, ZeroDivisionError, OverflowError) as error:
        raise damaged("its outline cannot be read") from error


def _read(program: Program, known: list[Tensor | None]) -> Outline:
    source = Reader(program.outline)

    def tensor() -> Tensor | None:
        number = source.count()
        if number == len(known):
            known.append(_read_tensor(source, program))
        return known[number]

    def tensors() -> list[Tensor | None]:
        return [tensor() for _ in range(source.count())]

    operators, index, found = [], 0, {}
    for _ in range(source.count()):
        code = source.count()
        index += source.signed()
        step = source.count() if code in KINDS else None
        options = _read_options(source, code) if step is None else None
        inputs, outputs = tensors(), tensors()
        operator = Operator(code, inputs, [output for output in outputs if output], options)
        if step is not None:
            record = program.item(program.steps[step // 2].record)
            try:
                layer = found[step // 2] = unpack(record, *(t.affine[0] for t in operator.tensors))
                if layer.activation > Activation.RELU6:
                    raise damaged("a layer's activation is unknown")
            except SparseError as error:
                raise DamagedOperator(index, operator.name, error) from None
            operator = _layer_operator(layer, bool(step % 2), *operator.tensors)
        operator.index = index
        operators.append(operator)
    roles = [
        Role(operators[source.count()], source.count(), [*filter(None, tensors())])
        for _ in program.steps
    ]
    return Outline(operators, roles, found)


def _layer_operator(layer: Layer, is_turned: bool, source: Tensor, output: Tensor) -> Operator:
    """The builtin operator. Its padding is worked out again, as the record's may include a PAD."""
    g = turned(layer.geometry) if is_turned else layer.geometry
    if layer.kind is not Kind.FULLY_CONNECTED:
        g = Geometry.over(source.shape, g.kernel, g.stride, g.dilation, g.same_padding, g.groups)
    return to_operator(replace(layer, geometry=g), source, output)


def _write_options(out: Writer, operator: Operator) -> None:
    """Writes the count of values, a mask of those that are floats, and then the values."""
    values = () if operator.code in _WITHOUT_OPTIONS else ops.options_of(operator)
    out.count(len(values))
    if values:
        out.count(sum(isinstance(value, float) << bit for bit, value in enumerate(values)))
    for value in values:
        out.real(value) if isinstance(value, float) else out.signed(value)


def _read_options(source: Reader, code: int) -> object:
    count = source.count()
    floats = source.count() if count else 0
    values = tuple(source.real() if floats >> bit & 1 else source.signed() for bit in range(count))
    return None if code in _WITHOUT_OPTIONS else ops.options_from(code, values)


def _write_tensor(out: Writer, tensor: Tensor, pooled: Mapping[bytes, int]) -> None:
    scales, data = tensor.quantization, tensor.data and tensor.data[: tensor.nbytes]
    has = _Has.SCALE * bool(scales and scales.scale.size) | _Has.NAME * bool(tensor.name)
    if data is not None:
        has |= _Has.POOLED_DATA if data in pooled else _Has.DATA
    out.count(tensor.type << 4 | has, len(tensor.shape), *tensor.shape)
    if scales and has & _Has.SCALE:
        out.real(float(scales.scale[0]))
        out.signed(int(scales.zero_point[:1].sum()))
    if data is not None:
        out.count(pooled[data]) if data in pooled else out.blob(data)
    if tensor.name:
        out.blob(tensor.name.encode(errors="surrogateescape"))


def _read_tensor(source: Reader, program: Program) -> Tensor:
    type_number, has = divmod(source.count(), 16)
    tensor = Tensor(tuple(source.count() for _ in range(source.count())), type_number)
    if max(tensor.shape, default=0) > MAX_SPACE_BYTES or tensor.size > MAX_SPACE_BYTES:
        raise damaged("its outline has a tensor that no program can address")
    if has & _Has.SCALE:
        tensor.quantization = Scales.of(source.real(), source.signed())
    if has & (_Has.DATA | _Has.POOLED_DATA):
        tensor.data = source.blob() if has & _Has.DATA else program.item(source.count())
    if has & _Has.NAME:
        tensor.name = source.blob().decode(errors="surrogateescape")
    return tensor
