"""Compares what two operators hold. That finds the errors which no input is likely to show."""

from dataclasses import replace

import numpy as np

from tflm_sparse import ops
from tflm_sparse.model import Model, Operator, Subgraph, Tensor
from tflm_sparse.ops.layers import Layer
from tflm_sparse.ops.layers.arithmetic import activation_range, multipliers


def layer_difference(dense: Layer, other: Layer) -> str | None:
    if _outline(dense) != _outline(other):
        return "its shape, type, geometry or activation differs"
    if len(wrong := np.argwhere(dense.weights != other.weights)):
        row, column = wrong[0]
        return f"{len(wrong):,} of its weights differ, first at row {row}, column {column}"
    if len(rows := np.flatnonzero(dense.bias != other.bias)):
        return f"its bias differs, first at row {rows[0]}"
    if dense.quantization is not None:
        for float_product in (False, True):
            pairs = zip(*(multipliers(x, float_product) for x in (dense, other)), strict=True)
            if any(np.any(a != b) for a, b in pairs):
                return "its scales differ"
    return None


def operator_difference(dense: Operator, other: Operator) -> str | None:
    """How an operator that conversion should leave alone has changed, or None if it has not."""
    if dense.name != other.name:
        return f"it has become {other.name}"
    if ops.settings(dense) != ops.settings(other):
        return "its options differ"
    if list(map(_content, dense.tensors)) != list(map(_content, other.tensors)):
        return "its tensors or constants differ"
    return None


def feeders(operator: Operator, producers: dict[Tensor, Operator]) -> list[Operator]:
    """The operators that make a layer's weights and bias, in the order in which they run."""
    found: list[Operator] = []
    pending = operator.inputs[1:]
    while pending:
        tensor = pending.pop()
        if tensor in producers and producers[tensor] not in found:
            found.append(producers[tensor])
            pending += producers[tensor].inputs
    return sorted(found, key=lambda feeder: feeder.index or 0)


def isolate(operator: Operator, producers: dict[Tensor, Operator]) -> Model:
    """A model of one layer as the file has it, with any operator that expands its weights."""
    source, *constants = operator.inputs
    assert source is not None
    fed = replace(source, data=None, is_variable=False)
    operators = [*feeders(operator, producers), replace(operator, inputs=[fed, *constants])]
    model = Model([Subgraph([fed], operator.outputs, operators)]).copy()
    model.drop_offline_plan()
    return model


def _outline(layer: Layer) -> object:
    scales = layer.quantization
    offsets = scales and (
        scales.input_zero_point,
        scales.output_zero_point,
        scales.int64_sums,
    )
    shape = layer.kind, layer.precision, layer.weights.shape, layer.geometry
    return shape, offsets, activation_range(layer)


def _content(tensor: Tensor) -> object:
    if tensor.data is not None:
        return tensor.shape, tensor.type, tensor.data[: tensor.nbytes or None]
    scales = tensor.quantization
    affine = (scales.scale, scales.zero_point[:1]) if scales and scales.scale.size else ()
    return tensor.shape, tensor.type, [values.tobytes() for values in affine]
