"""The least and greatest stored value of each element, for the proof in `symbols`.

They hold for both generations of TFLM. For floats and for integers of over 16 bits, the bounds are
either both zero, or say nothing.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse import ops
from tflm_sparse.model import Op, Operator, Tensor, TensorType
from tflm_sparse.ops.layers import Layer, arithmetic

Array = NDArray[Any]
Extent = tuple[Array, Array]

_GENERATIONS = False, True
_EXTREME_AT_CORNERS = {Op.ADD, Op.SUB, Op.MUL, Op.MINIMUM, Op.MAXIMUM}
_TABULATED = TensorType.INT8, TensorType.UINT8, TensorType.INT16


def settled(tensor: Tensor, extent: Extent | None) -> Extent:
    """The extent in the tensor's type, or that of the whole type if it is not known."""
    if tensor.type in _TABULATED:
        limits = np.iinfo(tensor.dtype)
        low, high = extent or (np.array(limits.min), np.array(limits.max))
        return low.astype(tensor.dtype), high.astype(tensor.dtype)
    zero = extent is not None and (extent[0] == 0) & (extent[1] == 0)
    high = np.where(zero, np.float32(0), np.finfo(np.float32).max)
    return -high, high


def every_value(tensor: Tensor) -> Array:
    limits = np.iinfo(tensor.dtype)
    return np.arange(limits.min, limits.max + 1).astype(tensor.dtype)


def _results(operator: Operator, cases: Sequence[Sequence[Any]]) -> Array | None:
    """The output for each case of inputs and each generation of TFLM, stacked."""
    if operator.tensors[0].type not in (*_TABULATED, TensorType.FLOAT32):
        return None
    results = []
    for inputs, generation in product(cases, _GENERATIONS):
        if (outputs := ops.reference(operator, inputs, generation)) is None:
            return None
        results.append(outputs[0])
    return np.stack(results)


def tables(operator: Operator, source: Tensor) -> Array | None:
    """Each generation's output for every value of the one input that is not a scalar."""
    if source.type not in _TABULATED:
        return None
    values = every_value(source)
    inputs = [values if tensor is source else tensor and tensor.array for tensor in operator.inputs]
    results = _results(operator, [inputs])
    return None if results is None else results.reshape(len(_GENERATIONS), -1)


def of_tables(tables: Array, low: Array, high: Array) -> Extent:
    """The tables' output bounds: exact for a constant or a monotonic table, and never too tight."""
    first, last = (_compact(end).astype(np.int32) - np.iinfo(end.dtype).min for end in (low, high))

    def bound(outer: np.ufunc, inner: np.ufunc) -> Array:
        table = outer.reduce(tables)
        up_to, down_to = outer.accumulate(table), outer.accumulate(table[::-1])[::-1]
        between = inner(up_to[last], down_to[first])
        return np.asarray(np.where(first == last, table[first], between))

    return bound(np.minimum, np.maximum), bound(np.maximum, np.minimum)


def of_elementwise(operator: Operator, extents: list[Extent]) -> Extent | None:
    output = operator.outputs[0]
    ends = [(_compact(low), _compact(high)) for low, high in extents]
    if operator.code in _EXTREME_AT_CORNERS:
        cases, constant = list(product(*ends)), np.True_
    else:
        constant = np.all(np.broadcast_arrays(*(low == high for low, high in ends)), axis=0)
        cases = [tuple(np.where(low == high, low, 0) for low, high in ends)]
    if (results := _results(operator, cases)) is None:
        return None
    shape = np.broadcast_shapes(*(array.shape for pair in ends for array in pair))
    results = results.reshape(len(results), *np.broadcast_shapes(*(a.shape for a in cases[0])))
    least, greatest = settled(output, None)
    low, high = (
        np.where(constant, results.min(0), least),
        np.where(constant, results.max(0), greatest),
    )
    return np.broadcast_to(low, shape), np.broadcast_to(high, shape)


def of_gathering(operator: Operator, low: Array, high: Array) -> Extent | None:
    """The output bounds of a pool or a reduction, which never falls when an input rises."""
    arguments = [tensor and tensor.array for tensor in operator.inputs[1:]]
    results = _results(operator, [[end, *arguments] for end in (low, high)])
    return None if results is None else (results.min(axis=0), results.max(axis=0))


def of_layer(layer: Layer, low: Array, high: Array) -> Extent:
    """Each row's output bounds, from the least and greatest value that each column can meet."""
    geometry, scales = layer.geometry, layer.quantization
    centre = scales.input_zero_point if scales else 0
    least = low.reshape(-1, geometry.channels).min(axis=0).astype(np.float64) - centre
    greatest = high.reshape(-1, geometry.channels).max(axis=0).astype(np.float64) - centre
    if geometry.taps_inside < geometry.pixels * geometry.kernel[0] * geometry.kernel[1]:
        least, greatest = np.minimum(least, 0), np.maximum(greatest, 0)
    depth = geometry.channels // geometry.groups
    weights = layer.weights.reshape(geometry.groups, layer.rows // geometry.groups, -1, depth)

    def total(part: Array, values: Array) -> Array:
        columns = part.sum(axis=2, dtype=np.float64)
        return np.ravel(np.einsum("grc,gc->gr", columns, values.reshape(-1, depth)))

    if scales is None:
        silent = total(weights != 0, (least < greatest).astype(np.float64)) == 0
        value = np.clip(layer.bias, *arithmetic.activation_range(layer))
        return np.where(silent, value, -1), np.where(silent, value, 1)
    above, below = np.maximum(weights, 0), np.minimum(weights, 0)
    ends = (least, greatest), (greatest, least)
    sums = layer.bias + np.array([total(above, a) + total(below, b) for a, b in ends], np.int64)
    unsafe = arithmetic.overflows(layer, sums)
    results = np.concatenate(
        [arithmetic.requantize(layer, sums * ~unsafe, old) for old in _GENERATIONS]
    )
    limits = np.iinfo(results.dtype)
    return np.where(unsafe, limits.min, results.min(0)), np.where(
        unsafe, limits.max, results.max(0)
    )


def _compact(array: Array) -> Array:
    """The array with one element along each axis that it was broadcast on."""
    return array[(*(slice(None if step else 1) for step in array.strides), ...)]
