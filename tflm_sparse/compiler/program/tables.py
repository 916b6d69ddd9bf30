"""Finds the groups of elementwise operators that depend on one 8-bit tensor alone."""

from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from tflm_sparse.model import Operator, Subgraph, Tensor, TensorType
from tflm_sparse.ops import tables

_LARGEST_GROUP = 16
_BYTES = (TensorType.INT8, TensorType.UINT8)


class Group(NamedTuple):
    operators: list[Operator]
    """The group in running order. Nothing else reads what any but the last one writes."""
    source: Tensor
    table: tables.Table


def find_groups(subgraph: Subgraph, public: Set[Tensor]) -> Iterator[Group]:
    """The largest groups, last first. None hides a `public` tensor."""
    order = {operator: place for place, operator in enumerate(subgraph.operators)}
    readers = subgraph.readers()
    makers = {
        tensor: operator
        for tensor, operator in subgraph.producers().items()
        if tables.is_elementwise(operator)
    }
    taken: set[Operator] = set()
    for result, last in reversed(makers.items()):
        if last in taken or result.type not in _BYTES:
            continue
        for members, source in reversed(list(_closed(last, makers, readers, public, order))):
            operators = sorted(members, key=order.__getitem__)
            if table := tables.merged(operators, source, result):
                taken.update(operators)
                yield Group(operators, source, table)
                break


def _closed(
    last: Operator,
    makers: Mapping[Tensor, Operator],
    readers: Mapping[Tensor, list[Operator]],
    public: Set[Tensor],
    order: Mapping[Operator, int],
) -> Iterator[tuple[set[Operator], Tensor]]:
    """Grows the group backwards, and yields it whenever it has a single 8-bit source."""
    members = {last}
    while len(members) <= _LARGEST_GROUP:
        made = {output for operator in members for output in operator.outputs}
        read = {t for operator in members for t in operator.inputs if t and not t.is_constant}
        sources = read - made
        if len(sources) == 1 and (source := sources.copy().pop()).type in _BYTES:
            yield set(members), source
        inner = [t for t in sources if t in makers and t not in public and members >= {*readers[t]}]
        if not inner:
            return
        members.add(max((makers[tensor] for tensor in inner), key=order.__getitem__))
