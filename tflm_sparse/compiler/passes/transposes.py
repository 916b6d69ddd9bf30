"""Cancels and merges TRANSPOSE operators, and moves the rest into reductions and weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse import ops
from tflm_sparse.compiler.passes import editing, layouts, regions
from tflm_sparse.compiler.passes.editing import like, numbers, order_of
from tflm_sparse.compiler.passes.identities import drop_identities
from tflm_sparse.compiler.passes.layouts import Layout
from tflm_sparse.model import Model, Op, Operator, Subgraph, Tensor
from tflm_sparse.ops.layers import Layer, store


@dataclass(frozen=True)
class _View:
    """A tensor as the elements of an earlier one."""

    base: Tensor
    layout: Layout
    index: int | None = None
    """The index of the latest TRANSPOSE on the way."""
    private: bool = True
    """Whether nothing else reads the tensors on the way, so that they go if this one does."""


def cancel_transposes(model: Model) -> bool:
    """Rewrites the model to an equivalent one, and returns whether that moves fewer bytes."""
    before, layers = _moved_bytes(model), editing.own_layers(model)
    if not before:
        return False
    for subgraph in model.subgraphs:
        for step in (regions.turn, _into_reductions):
            _merge(subgraph)
            step(subgraph)
        _merge(subgraph)
        _into_weights(subgraph, layers)
        drop_identities(subgraph)
    return _moved_bytes(model) < before


def _moved_bytes(model: Model) -> int:
    return sum(op.outputs[0].nbytes for op in model.operators if op.code == Op.TRANSPOSE)


def _is_move(operator: Operator) -> bool:
    return operator.code == Op.TRANSPOSE or operator.code in ops.RESHAPES


def _merge(subgraph: Subgraph) -> None:
    """Makes each run of transposes and reshapes one walk, and does equal walks once.

    A function of one value in the run goes before it, unless it widens the values.
    """
    private, unsteady = editing.private(subgraph), editing.unsteady(subgraph)
    views: dict[Tensor, _View] = {}
    walked: dict[tuple[Tensor, Layout], Tensor] = {}

    def rewritten(operator: Operator, source: Tensor, output: Tensor) -> list[Operator]:
        fresh = _View(source, layouts.in_order(source))
        view = views.get(source, fresh)
        alone = view.private and (source in private or view is fresh)
        if operator.code in ops.UNARY:
            if len(view.layout) < 2 or not alone or output.nbytes > source.nbytes:
                return [operator]
            if not editing.can_transpose(output):
                return [operator]
            early = like(output, view.base.shape)
            views[output] = _View(early, view.layout, view.index)
            hoisted = replace(operator, inputs=[view.base], outputs=[early])
            return [hoisted, *layouts.moves(early, view.layout, output, view.index)]
        if not editing.same_numbers(source, output):
            return [operator]
        if operator.code in ops.RESHAPES:
            views[output] = replace(view, private=alone)
            return [operator]
        return walk(operator, view, alone) or walk(operator, fresh, True) or [operator]

    def walk(operator: Operator, start: _View, alone: bool) -> list[Operator]:
        """A TRANSPOSE as one walk from the base of its input's view, or nothing if it is none."""
        source, output, order = operator.tensors[0], operator.outputs[0], order_of(operator)
        layout = layouts.transposed(start.layout, source.shape, order) if order else None
        if layout is None or len(layout) > layouts.MOST_AXES:
            return []
        twin = walked.setdefault((start.base, layout), output) if len(layout) > 1 else output
        views[output] = _View(start.base, layout, operator.index, alone and twin is output)
        if twin is not output:
            return [editing.reshape(twin, output, operator.index)]
        if len(layout) < 2 or len(start.layout) > 1:
            return layouts.moves(start.base, layout, output, operator.index)
        return [operator]

    operators = []
    for operator in subgraph.operators:
        source = operator.input(0)
        suits = _is_move(operator) or operator.code in ops.UNARY
        if (
            suits
            and source
            and _is_plain(operator, source)
            and not unsteady.intersection(operator.tensors)
        ):
            operators += rewritten(operator, source, operator.outputs[0])
        else:
            operators.append(operator)
    subgraph.operators = operators
    editing.sweep(subgraph, _is_move)
    drop_identities(subgraph)


def _is_plain(operator: Operator, source: Tensor) -> bool:
    ends = source, *operator.outputs
    return (
        len(ends) == 2
        and not source.is_constant
        and all(t.size and editing.is_simple(t) for t in ends)
    )


def _into_reductions(subgraph: Subgraph) -> None:
    """Reduces first and transposes the result, where only reductions read a TRANSPOSE."""
    readers, public = subgraph.readers(), editing.public(subgraph)
    unsteady, operators = editing.unsteady(subgraph), []
    transposes: dict[Tensor, tuple[Tensor, tuple[int, ...]]] = {}
    for operator in subgraph.operators:
        found = transposes.get(operator.tensors[0]) if operator.code in ops.REDUCTIONS else None
        steady = not unsteady.intersection(operator.tensors)
        operators += (found and steady and _reduced_first(operator, *found)) or [operator]
        if steady and (order := order_of(last := operators[-1])):
            source, output = last.tensors[0], last.outputs[0]
            reduced = all(reader.code in ops.REDUCTIONS for reader in readers[output])
            if reduced and output not in public and editing.same_numbers(source, output):
                transposes[output] = source, order
    subgraph.operators = operators
    editing.sweep(subgraph, _is_move)


def _reduced_first(operator: Operator, base: Tensor, order: tuple[int, ...]) -> list[Operator]:
    axes, output = regions.reduced_axes(operator), operator.outputs[0]
    if axes is None or not regions.sums_alike(operator, [order[axis] for axis in axes]):
        return []
    gone, keeps = {order[axis] for axis in axes}, getattr(operator.options, "keepDims", False)
    left = [axis for axis in range(len(order)) if keeps or axis not in gone]
    early = like(output, (1 if axis in gone else base.shape[axis] for axis in left))
    rest = [left.index(axis) for axis in order if axis in left]
    if output.shape != tuple(early.shape[axis] for axis in rest):
        return []
    reduction = replace(operator, inputs=[base, numbers(sorted(gone))], outputs=[early])
    return [
        reduction,
        editing.transpose(early, rest, output) if rest else editing.reshape(early, output),
    ]


def _into_weights(subgraph: Subgraph, layers: dict[Operator, Layer]) -> None:
    """Reorders a FullyConnected layer's columns or rows in place of a TRANSPOSE next to it."""
    private, makers, readers = editing.private(subgraph), subgraph.producers(), subgraph.readers()

    def neighbour(operator: Operator, forwards: bool) -> Operator | None:
        """The next operator on that side that does more than pass each element on in its place."""
        while (tensor := operator.outputs[0] if forwards else operator.tensors[0]) in private:
            operator = readers[tensor][0] if forwards else makers[tensor]
            if forwards and operator.input(0) is not tensor:
                return None
            if operator.code not in ops.RESHAPES | ops.UNARY:
                return operator if operator.code == Op.FULLY_CONNECTED else None
        return None

    for position, operator in enumerate(subgraph.operators):
        order = order_of(operator)
        if not order or not _is_plain(operator, source := operator.tensors[0]):
            continue
        layout = layouts.transposed(layouts.in_order(source), source.shape, order)
        assert layout is not None
        for reorder in (_with_columns, _with_rows):
            near = neighbour(operator, forwards=reorder is _with_columns)
            if near in layers and (layer := reorder(layers[near], layouts.places(layout))):
                layers[near] = layer
                store(layer, near)
                target = operator.outputs[0]
                subgraph.operators[position] = editing.reshape(source, target, operator.index)
                break


def _within_batches(places: NDArray[Any], width: int) -> NDArray[Any] | None:
    """The places in the first batch, if every batch keeps its own elements in that same order."""
    batches = places.reshape(-1, width) - np.arange(0, len(places), width)[:, None]
    return batches[0] if (batches == batches[0]).all() and batches.max() < width else None


def _with_columns(layer: Layer, places: NDArray[Any]) -> Layer | None:
    """The layer with its columns reordered, or None if that reorders float sums or a pattern."""
    columns = _within_batches(places, layer.columns)
    if columns is None or layer.quantization is None or editing.pattern(layer.weights)[1] > 1:
        return None
    return replace(layer, weights=layer.weights[:, columns.argsort()])


def _with_rows(layer: Layer, places: NDArray[Any]) -> Layer | None:
    rows = _within_batches(places, layer.rows)
    if rows is None or editing.pattern(layer.weights)[0] > 1:
        return None
    return editing.with_rows(layer, rows)
