"""Removes the channels that nothing reads or that are constant, without changing any output."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.compiler.passes.bundles import BINARY, Bundle, find_bundles
from tflm_sparse.compiler.passes.ranges import Range, channel_ranges, overflows, reads_padding
from tflm_sparse.model import Model, Op, Operator, Subgraph, Tensor
from tflm_sparse.ops.layers import Layer, find, store
from tflm_sparse.packed.formats import Matrix, patterns
from tflm_sparse.targets.arena import Arena

_Layers = dict[Operator, Layer]
_Mask = NDArray[np.bool_]

_FEWEST_CHANNELS = 2
"""With one scale left, TFLM would take a per-channel layer for a per-tensor one."""
_NEARLY_DENSE = 0.8


@dataclass(frozen=True, eq=False)
class Span:
    """One removal, as two stand-alone models that must give equal outputs for any inputs."""

    op_indices: tuple[int, ...]
    before: Model
    after: Model
    channels: int
    weights: int


def remove_dead_channels(model: Model) -> list[Span]:
    """Shrink the model's layers, but never grow its arena. No operator is added or dropped.

    TFLM's greedy planner can need more room for smaller tensors: two that differ by a channel no
    longer take turns in one place. If that happens, each removal has to fit by itself.
    """
    trial = model.copy()
    if not _sweep(trial, None):
        return []
    arena = Arena(model, None).size()
    return _sweep(model, None if Arena(trial, None).size() <= arena else arena)


def _sweep(model: Model, arena: int | None) -> list[Span]:
    sites = find(model)
    # Shrinking one user of shared weights would put a second copy into the file.
    uses = model.reads()
    layers = {
        site.operator: site.layer
        for site in sites
        if site.layer and uses[site.operator.tensors[1].data] == 1
    }
    spans = []
    for subgraph in model.subgraphs:
        bundles = find_bundles(subgraph, layers)
        pending = dict.fromkeys(bundles)
        while pending:
            del pending[bundle := next(iter(pending))]
            ranges = channel_ranges(bundle, layers)
            live = _live_channels(bundle, layers, ranges)
            if not live.all() and (arena is None or _arena_with(live, bundle, model) <= arena):
                spans.append(_shrink(subgraph, live, bundle, layers, ranges))
                # Writers that lost rows may have empty columns now, and readers empty rows.
                changed = {*bundle.writers, *bundle.readers}
                pending |= {b: None for b in bundles if changed & {*b.writers, *b.readers}}
    return spans


def _arena_with(live: _Mask, bundle: Bundle, model: Model) -> int:
    shapes = {tensor: tensor.shape for tensor in bundle.channels}
    for tensor, channels in bundle.channels.items():
        tensor.shape = (*tensor.shape[:-1], int(live[channels].sum()))
    size = Arena(model, None).size()
    for tensor, shape in shapes.items():
        tensor.shape = shape
    return size


def _shrink(
    subgraph: Subgraph, live: _Mask, bundle: Bundle, layers: _Layers, ranges: dict[Tensor, Range]
) -> Span:
    members = {*bundle.writers, *bundle.carriers, *bundle.readers}
    operators = [operator for operator in subgraph.operators if operator in members]
    results = [op.outputs[0] for op in bundle.readers if op.outputs[0] not in bundle.channels]
    before = _stand_alone(operators, results)
    weights = sum(layers[op].weights.size for op in operators if op in layers)

    _keep_only(live, bundle, layers, ranges)
    for operator in operators:
        if operator in layers:
            store(layers[operator], operator)
            weights -= layers[operator].weights.size

    indices = (subgraph.operators.index(op) if op.index is None else op.index for op in operators)
    after = _stand_alone(operators, results)
    return Span(tuple(indices), before, after, int((~live).sum()), weights)


def _live_channels(bundle: Bundle, layers: _Layers, ranges: dict[Tensor, Range]) -> _Mask:
    live = np.zeros(bundle.size, bool)
    for operator in bundle.readers:
        source = operator.tensors[0]
        live[bundle.channels[source][_needed(layers[operator], ranges[source])]] = True
    live[np.flatnonzero(~live)[: max(_FEWEST_CHANNELS - int(live.sum()), 0)]] = True
    if live.all():
        return live
    groups = np.arange(bundle.size) // _pattern_width(bundle, layers)
    return np.isin(groups, groups[live])


def _pattern_width(bundle: Bundle, layers: _Layers) -> int:
    """How many neighbouring channels must go together, so as not to shear blocks or N:M groups."""
    heights = (_pattern(layers[operator].weights)[0] for operator in bundle.writers)
    widths = (_pattern(layers[operator].weights)[1] for operator in bundle.readers)
    return math.lcm(*heights, *widths)


def _pattern(weights: NDArray[Any]) -> tuple[int, int]:
    """The rows and columns of the groups in which the weights were pruned."""
    matrix = Matrix(weights)
    rows, columns = (np.count_nonzero(matrix.mask.any(axis)) for axis in (1, 0))
    if matrix.nonzeros >= _NEARLY_DENSE * rows * columns:
        return 1, 1  # Any pattern is that of the dead channels themselves.
    if n_of_m := patterns.pruned_n_of_m(matrix):
        return 1, n_of_m[1]
    return next(iter(patterns.pruned_blocks(matrix)), (1, 1))


def _needed(reader: Layer, source: Range) -> _Mask:
    """The positions on the input's last axis that the reader cannot do without."""
    low, high = source
    used = (reader.weights != 0).reshape(reader.rows, -1, len(low))
    foldable = (low == 0) & (high == 0)
    # Padding counts as zero, so any other constant adds less at the borders than inside.
    if reader.quantization and not reads_padding(reader) and (low == high).any():
        foldable |= (low == high) & ~used[overflows(reader)].any(axis=(0, 1))
    return np.asarray(used.any(axis=(0, 1)) & ~foldable)


def _keep_only(live: _Mask, bundle: Bundle, layers: _Layers, ranges: dict[Tensor, Range]) -> None:
    kept = {tensor: live[channels] for tensor, channels in bundle.channels.items()}
    for operator in bundle.readers:
        source = operator.tensors[0]
        layers[operator] = _drop_inputs(layers[operator], kept[source], ranges[source][0])
    for operator in bundle.writers + bundle.carriers:
        if operator in layers:
            layers[operator] = _drop_rows(layers[operator], kept[operator.outputs[0]])
        else:
            _drop_arguments(operator, kept[operator.outputs[0]])
    numbers = live.cumsum() - 1
    for tensor, mask in kept.items():
        bundle.channels[tensor] = numbers[bundle.channels[tensor][mask]]
        tensor.shape = (*tensor.shape[:-1], int(mask.sum()))
        if tensor.shape_signature:
            tensor.shape_signature = (*tensor.shape_signature[:-1], tensor.shape[-1])
    bundle.size = int(live.sum())


def _drop_inputs(layer: Layer, kept: _Mask, values: NDArray[Any]) -> Layer:
    """Each dropped input has either no weights, or a constant value that moves into the bias."""
    weights, bias = layer.weights.reshape(layer.rows, -1, len(kept)), layer.bias
    if layer.quantization:
        constants = values[~kept].astype(np.int64)
        bias = bias + weights[..., ~kept].sum(axis=1, dtype=np.int64) @ constants
    channels = layer.geometry.channels // len(kept) * int(kept.sum())
    return replace(
        layer,
        weights=weights[..., kept].reshape(layer.rows, -1),
        bias=bias,
        geometry=replace(layer.geometry, channels=channels),
    )


def _drop_rows(layer: Layer, kept: _Mask) -> Layer:
    geometry, quantization = layer.geometry, layer.quantization
    if geometry.groups > 1:
        channels = geometry.channels * int(kept.sum()) // len(kept)
        geometry = replace(geometry, channels=channels, groups=channels)
    if quantization and quantization.weight_scales.size > 1:
        quantization = replace(quantization, weight_scales=quantization.weight_scales[kept])
    weights, bias = layer.weights[kept], layer.bias[kept]
    return replace(layer, weights=weights, bias=bias, geometry=geometry, quantization=quantization)


def _drop_arguments(operator: Operator, kept: _Mask) -> None:
    """Shrink a constant with a value for each channel, or the shape that a reshape is given."""

    def shrunk(shape: NDArray[Any]) -> NDArray[Any]:
        return np.append(shape[:-1], np.minimum(shape[-1:], kept.sum())).astype(shape.dtype)

    for position, tensor in enumerate(operator.inputs):
        if tensor is None or not tensor.is_constant:
            continue
        if operator.code == Op.RESHAPE:
            values = shrunk(tensor.array.ravel())
        elif operator.code in BINARY and tensor.shape[-1:] == kept.shape:
            values = tensor.array[..., kept]
        else:
            continue
        operator.inputs[position] = replace(
            tensor, shape=values.shape, shape_signature=None, data=values.tobytes()
        )
    if getattr(operator.options, "newShape", None) is not None:
        operator.options.newShape = shrunk(np.asarray(operator.options.newShape, np.int32))


def _stand_alone(operators: list[Operator], outputs: list[Tensor]) -> Model:
    read = dict.fromkeys(t for op in operators for t in op.inputs if t and not t.is_constant)
    written = {tensor for operator in operators for tensor in operator.outputs}
    inputs = [tensor for tensor in read if tensor not in written]
    model = Model([Subgraph(inputs, outputs, operators)]).copy()
    for tensor in model.tensors:
        tensor.arena_offset, tensor.is_variable = None, False
    return model
