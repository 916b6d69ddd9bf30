"""Removes the channels that nothing reads or that are constant, without changing any output."""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse import ops
from tflm_sparse.compiler.passes import editing
from tflm_sparse.compiler.passes.bundles import Bundle, find_bundles
from tflm_sparse.compiler.passes.ranges import Range, channel_ranges, overflows, reads_padding
from tflm_sparse.model import Model, Op, Operator, Tensor
from tflm_sparse.ops.layers import Layer, store

_Layers = dict[Operator, Layer]
_Mask = NDArray[np.bool_]
_Fits = Callable[[Model], bool]

_FEWEST_CHANNELS = 2
"""With one scale left, TFLM would take a per-channel layer for a per-tensor one."""


def remove_dead_channels(model: Model, fits: _Fits | None = None) -> int:
    """Shrinks the model's layers, and returns the bytes of weights and biases that went.

    No operator is added or dropped. TFLM's greedy planner can need more room for smaller tensors:
    two that differ by a channel no longer take turns in one place. So if the whole result would
    fail `fits`, each removal has to pass it by itself.
    """
    if fits and not _sweep(trial := model.copy(), None):
        return 0
    return _sweep(model, None if not fits or fits(trial) else fits)


def _sweep(model: Model, fits: _Fits | None) -> int:
    layers, saved = editing.own_layers(model), 0
    for subgraph in model.subgraphs:
        pending = OrderedDict.fromkeys(find_bundles(subgraph, layers))
        touched = defaultdict(list)
        for bundle in pending:
            for operator in bundle.writers + bundle.readers:
                touched[operator].append(bundle)
        while pending:
            bundle, _ = pending.popitem(last=False)
            ranges = channel_ranges(bundle, layers)
            live = _live_channels(bundle, layers, ranges)
            if not live.all() and (not fits or _fits_with(live, bundle, model, fits)):
                saved += keep_channels(live, bundle, layers, ranges)
                # Writers that lost rows may have empty columns now, and readers empty rows.
                for operator in bundle.writers + bundle.readers:
                    pending.update(dict.fromkeys(touched[operator]))
    return saved


def _fits_with(live: _Mask, bundle: Bundle, model: Model, fits: _Fits) -> bool:
    shapes = {tensor: tensor.shape for tensor in bundle.channels}
    for tensor, channels in bundle.channels.items():
        tensor.shape = (*tensor.shape[:-1], int(live[channels].sum()))
    result = fits(model)
    for tensor, shape in shapes.items():
        tensor.shape = shape
    return result


def keep_channels(live: _Mask, bundle: Bundle, layers: _Layers, ranges: dict[Tensor, Range]) -> int:
    """Keeps the `live` channels and returns the bytes saved. Others must be unread or constant."""
    members = dict.fromkeys(bundle.writers + bundle.carriers + bundle.readers)
    _keep_only(live, bundle, layers, ranges)
    saved = 0
    for operator in (member for member in members if member in layers):
        before = [tensor for tensor in operator.inputs[1:] if tensor]
        store(layers[operator], operator)
        saved += sum(
            a.nbytes - b.nbytes for a, b in zip(before, operator.tensors[1:], strict=False)
        )
    return saved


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
    heights = (editing.pattern(layers[operator].weights)[0] for operator in bundle.writers)
    widths = (editing.pattern(layers[operator].weights)[1] for operator in bundle.readers)
    return math.lcm(*heights, *widths)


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
    """The layer with only the `kept` inputs. Constant values of the others move into its bias."""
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
    geometry = layer.geometry
    if geometry.groups > 1:
        channels = geometry.channels * int(kept.sum()) // len(kept)
        geometry = replace(geometry, channels=channels, groups=channels)
    return replace(editing.with_rows(layer, kept), geometry=geometry)


def _drop_arguments(operator: Operator, kept: _Mask) -> None:
    """Shrink a constant with a value for each channel, or the shape that a reshape is given."""

    def shrunk(shape: NDArray[Any]) -> NDArray[Any]:
        return np.append(shape[:-1], np.minimum(shape[-1:], kept.sum())).astype(shape.dtype)

    for position, tensor in enumerate(operator.inputs):
        if tensor is None or not tensor.is_constant:
            continue
        if operator.code == Op.RESHAPE:
            values = shrunk(tensor.array.ravel())
        elif operator.code in ops.BINARY and tensor.shape[-1:] == kept.shape:
            values = tensor.array[..., kept]
        else:
            continue
        operator.inputs[position] = replace(
            tensor, shape=values.shape, shape_signature=None, data=values.tobytes()
        )
    if getattr(operator.options, "newShape", None) is not None:
        operator.options.newShape = shrunk(np.asarray(operator.options.newShape, np.int32))
