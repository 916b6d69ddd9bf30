"""Units: one operator as records, with the neighbours whose work it has taken over."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace

from tflm_sparse import ops
from tflm_sparse.compiler.program import state
from tflm_sparse.compiler.program.tables import Group, find_groups
from tflm_sparse.model import Operator, Subgraph, Tensor, TensorType
from tflm_sparse.ops import copies
from tflm_sparse.ops.layers import KINDS, Geometry, Kind, Layer
from tflm_sparse.ops.record import Compute, Declined, Lowered, View
from tflm_sparse.ops.tables import Table
from tflm_sparse.packed.outline import turned
from tflm_sparse.packed.record import LayerRecord


@dataclass(frozen=True, eq=False)
class Fitted:
    """A layer as a program runs it."""

    layer: Layer
    source: Tensor
    padding: Operator | None
    """The PAD that has become part of its geometry."""
    is_turned: bool


@dataclass(eq=False)
class Unit:
    main: Operator
    operators: list[Operator]
    """The operators that the unit stands for, in running order."""
    lowered: Lowered = field(default_factory=list)
    """What the unit is lowered to, which is empty if it stays builtin."""
    table: Table | None = None
    """The table to apply to what the last record writes."""
    reason: str = ""
    """Why it stays builtin."""
    is_turned: bool = False
    """Whether it is a layer whose record has the image's axes swapped."""


def fit(layer: Layer, operator: Operator, padding: Operator | None) -> Fitted:
    """Folds in a PAD that only this layer reads, and lays an image one pixel wide on its side."""
    g, source = layer.geometry, operator.tensors[0]
    edges = copies.spatial_padding(padding) if padding else None
    if padding and edges and layer.kind is not Kind.FULLY_CONNECTED:
        source, (top, left) = padding.tensors[0], (before for before, _ in edges)
        sides = source.shape[1], source.shape[2]
        g = replace(g, input=sides, padding=(g.padding[0] + top, g.padding[1] + left))
    else:
        padding = None
    is_turned = _is_column(g)
    return Fitted(
        replace(layer, geometry=turned(g) if is_turned else g), source, padding, is_turned
    )


def unshare_paddings(subgraph: Subgraph, public: Set[Tensor]) -> None:
    """Gives each layer a PAD of its own, where only layers read one, so that each can fold it."""
    readers, operators = subgraph.readers(), []
    for operator in subgraph.operators:
        operators.append(operator)
        padded = operator.outputs[0] if copies.spatial_padding(operator) else None
        if padded is None or padded in public:
            continue
        if all(op.code in KINDS and padded not in op.inputs[1:] for op in readers[padded]):
            for reader in readers[padded][1:]:
                reader.inputs[0] = own = replace(padded, index=None)
                operators.append(replace(operator, inputs=list(operator.inputs), outputs=[own]))
    subgraph.operators = operators


def sole_feeders(subgraph: Subgraph, public: Set[Tensor]) -> dict[Operator, Operator]:
    """The operator that makes each operator's first input for it alone, where one does."""
    readers = subgraph.readers()
    return {
        readers[tensor][0]: maker
        for tensor, maker in subgraph.producers().items()
        if len(readers[tensor]) == 1 and tensor not in public
        if readers[tensor][0].inputs.count(tensor) == 1 and readers[tensor][0].inputs[0] is tensor
    }


def find_units(
    subgraph: Subgraph, records: Mapping[Operator, tuple[Fitted, LayerRecord]], public: Set[Tensor]
) -> list[Unit]:
    """Every operator in one unit, in an order in which they can run. Other layers stay builtin."""
    groups = {group.operators[-1]: group for group in find_groups(subgraph, public)}
    absorbed = {operator for group in groups.values() for operator in group.operators[:-1]}
    absorbed |= {fitted.padding for fitted, _ in records.values() if fitted.padding}
    readers, exact = subgraph.readers(), _behind_integers(subgraph)
    units: list[Unit] = []
    makers: dict[Tensor, Unit] = {}
    for operator in subgraph.operators:
        if operator in absorbed:
            continue
        if group := groups.get(operator):
            is_private = group.source not in public and {*readers[group.source]} <= {
                *group.operators
            }
            if is_private and group.source in makers and _absorb(makers[group.source], group):
                continue
            unit = _table_unit(group)
        elif operator in records:
            fitted, record = records[operator]
            compute = Compute(record, [fitted.source], operator.outputs[0])
            unit = Unit(operator, [*filter(None, [fitted.padding]), operator], [compute])
            unit.is_turned = fitted.is_turned
        else:
            unit = _plain_unit(operator, may_round=exact.isdisjoint(operator.outputs))
        units.append(unit)
        makers.update(dict.fromkeys(operator.outputs, unit))
    return units


def _is_column(g: Geometry) -> bool:
    return g.input[1] == g.output[1] == g.kernel[1] == 1 < g.input[0] and not g.padding[1]


def _table_unit(group: Group) -> Unit:
    operators, source, table = group
    result = operators[-1].outputs[0]
    item = View(source, result) if table.is_identity else Compute(table, [source], result)
    return Unit(operators[-1], operators, [item])


def _behind_integers(subgraph: Subgraph) -> set[Tensor]:
    """The tensors that an integer result depends on, so that even their last bits matter."""
    found: set[Tensor] = set()
    for operator in reversed(subgraph.operators):
        if any(t in found or t.type != TensorType.FLOAT32 for t in operator.outputs):
            found.update(filter(None, operator.inputs))
    return found


def _plain_unit(operator: Operator, may_round: bool) -> Unit:
    unit = Unit(operator, [operator])
    if state.is_state(operator):
        variable, value = operator.tensors
        ends = (value, variable) if value in operator.inputs else (variable, value)
        unit.lowered = [Compute(copies.contiguous(value.nbytes), [ends[0]], ends[1])]
    elif operator.code not in KINDS:
        try:
            unit.lowered = ops.lower(operator)
        except Declined as reason:
            unit.reason = str(reason)
    records = (item.record for item in unit.lowered if isinstance(item, Compute))
    if not (may_round or all(record.is_exact for record in records)):
        unit.lowered, unit.reason = [], "integer results depend on its last bits"
    return unit


def _absorb(unit: Unit, group: Group) -> bool:
    """Has the record that makes the group's source give the group's result, if it can."""
    last, table = unit.lowered[-1] if unit.lowered else None, group.table
    if not isinstance(last, Compute) or last.output is not group.source or unit.table:
        return False
    record = last.record
    if isinstance(record, LayerRecord) and (clamp := table.clamp):
        low, high = (min(max(limit, clamp[0]), clamp[1]) for limit in record.header.limits)
        record = record.with_header(replace(record.header, limits=(low, high)))
    elif not table.is_identity:
        unit.table = table
    unit.lowered[-1] = Compute(record, last.inputs, group.operators[-1].outputs[0])
    unit.operators += group.operators
    return True
