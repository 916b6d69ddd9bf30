"""Backpropagation in NumPy, through the activations that LiteRT computed.

It tells the fit which errors in a layer's output reach the logits. An operator without a rule
passes noise back, which only says that all errors in its inputs matter alike.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from tflm_sparse.model import Model, Op, Operator, Tensor
from tflm_sparse.ops.layers import Kind, Layer, find
from tflm_sparse.pruning import operators, real, windows
from tflm_sparse.pruning.real import Array

Stored = dict[Tensor, Array]
_Rule = Callable[[list[Array], Stored], list[Array]]
"""A rule maps the gradients of an operator's outputs to those of its leading operands."""

_SLOPES: dict[int, Callable[[Array, Array], Array]] = {
    Op.LOGISTIC: lambda x, y: y * (1 - y),
    Op.TANH: lambda x, y: 1 - y * y,
    Op.HARD_SWISH: lambda x, y: np.where(abs(x) < 3, x / 3 + 0.5, x > 0),
    Op.LEAKY_RELU: lambda x, y: np.divide(y, x, out=np.ones_like(x), where=x < 0),
}


class Backward:
    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self._rng, self.logits = rng, operators.logits(model)
        layers = {site.operator: site.layer for site in find(model)}
        self._steps = [
            (operator, self._rule(operator, layers.get(operator)))
            for operator in reversed(operators.ancestors(model.subgraphs[0], self.logits))
            if _flowing(operator)
        ]
        self.tensors = [t for op, _ in self._steps for t in (*_flowing(op), *op.outputs)]
        """The tensors whose stored values a call needs."""

    def __call__(self, stored: Stored) -> Iterator[tuple[Operator, Array]]:
        """The gradient of a random mix of logits, at each operator's output before it saturates."""
        pending = {tensor: self._noise(tensor) for tensor in self.logits}
        for operator, rule in self._steps:
            if pending.keys().isdisjoint(operator.outputs):
                continue
            above = [pending.pop(t) if t in pending else _zeros(t) for t in operator.outputs]
            if operator.code not in operators.MOVES:
                above[0] = above[0] * _unsaturated(operator, stored[operator.outputs[0]])
            yield operator, above[0]
            for tensor, below in zip(
                operators.operands(operator), rule(above, stored), strict=False
            ):
                below = below.reshape(tensor.shape)
                pending[tensor] = pending[tensor] + below if tensor in pending else below

    def _rule(self, operator: Operator, layer: Layer | None) -> _Rule:
        code = operator.code
        if layer:
            return partial(_layer, layer, real.weights(layer))
        if code in operators.COPIES:
            return lambda above, _: above
        if code in operators.MOVES and operators.is_static(operator):
            return partial(_move, operator, operators.origins(operator))
        if code in (Op.MEAN, Op.SUM, Op.REDUCE_MAX) and operators.is_static(operator):
            return partial(_reduction, operator)
        if code in (Op.AVERAGE_POOL_2D, Op.MAX_POOL_2D):
            return partial(_pool, operator)
        if code in (Op.ADD, Op.SUB, Op.MUL):
            return partial(_binary, operator)
        if code in _SLOPES:
            return partial(_unary, operator)
        return lambda above, _: [
            self._noise(t) * above[0].std() for t in operators.operands(operator)
        ]

    def _noise(self, tensor: Tensor) -> Array:
        return self._rng.standard_normal(tensor.shape, np.float32)


def _flowing(operator: Operator) -> list[Tensor]:
    """The operands that are computed anew for each sample."""
    return [t for t in operators.operands(operator) if t.data is None and not t.is_variable]


def _zeros(tensor: Tensor) -> Array:
    return np.zeros(tensor.shape, np.float32)


def _real(tensor: Tensor, stored: Stored) -> Array:
    return real.values(tensor.array if tensor.is_constant else stored[tensor], tensor)


def _unsaturated(operator: Operator, output: Array) -> Array:
    scale, zero_point = operator.outputs[0].affine
    low, high = (limit / scale + zero_point for limit in operators.limits(operator))
    if output.dtype.kind != "f":
        low, high = round(low), round(high)
    return (output > low) & (output < high)


def _layer(layer: Layer, weights: Array, above: list[Array], _: Stored) -> list[Array]:
    geometry, groups = layer.geometry, layer.geometry.groups
    taps = weights.reshape(groups, layer.rows // groups, *geometry.kernel, -1)
    gradient = above[0].reshape(geometry.pixels, groups, -1)
    shape = geometry.batches, *geometry.output, geometry.channels

    def tap(y: int, x: int) -> Array:
        if layer.kind is Kind.DEPTHWISE_CONV_2D and layer.rows == groups:
            return np.reshape(gradient[..., 0] * taps[:, 0, y, x, 0].copy(), shape)
        return np.reshape((gradient.swapaxes(0, 1) @ taps[:, :, y, x]).swapaxes(0, 1), shape)

    return [windows.scatter(tap, geometry)]


def _move(operator: Operator, origins: list[Array], above: list[Array], _: Stored) -> list[Array]:
    ends = np.cumsum([1, *(tensor.size for tensor in operators.operands(operator))])
    flat = np.zeros(ends[-1], np.float32)
    for origin, gradient in zip(origins, above, strict=True):
        np.add.at(flat, origin.ravel(), gradient.ravel())
    return np.split(flat, ends[:-1])[1:]


def _reduction(operator: Operator, above: list[Array], stored: Stored) -> list[Array]:
    source, axes = stored[operator.tensors[0]], operators.reduced_axes(operator)
    peaks = source.max(axes, keepdims=True)
    reached = source == peaks if operator.code == Op.REDUCE_MAX else np.ones(source.shape, bool)
    count = 1 if operator.code == Op.SUM else reached.sum(axes, np.float32, keepdims=True)
    return [above[0].reshape(peaks.shape) / count * reached]


def _pool(operator: Operator, above: list[Array], stored: Stored) -> list[Array]:
    geometry, source = operators.pool_geometry(operator), _real(operator.tensors[0], stored)
    taps = windows.gather(source, geometry, -np.inf)
    is_max = operator.code == Op.MAX_POOL_2D
    reached = taps == taps.max((3, 4), keepdims=True) if is_max else taps > -np.inf
    share = above[0] / reached.sum((3, 4), np.float32)
    return [windows.scatter(lambda y, x: share * reached[:, :, :, y, x], geometry)]


def _binary(operator: Operator, above: list[Array], stored: Stored) -> list[Array]:
    pair, gradient = operator.tensors[:2], above[0]
    if operator.code == Op.MUL:
        both = [gradient * _real(other, stored) for other in reversed(pair)]
    else:
        both = [gradient, -gradient if operator.code == Op.SUB else gradient]
    return [_unbroadcast(full, tensor.shape) for full, tensor in zip(both, pair, strict=True)]


def _unbroadcast(gradient: Array, shape: tuple[int, ...]) -> Array:
    aligned = (1,) * (gradient.ndim - len(shape)) + shape
    return np.asarray(gradient.sum(tuple(i for i, length in enumerate(aligned) if length == 1)))


def _unary(operator: Operator, above: list[Array], stored: Stored) -> list[Array]:
    x, y = (_real(tensor, stored) for tensor in operator.tensors)
    return [above[0] * _SLOPES[operator.code](x, y)]
