"""A model's graph as a differentiable Keras function of real values.

Every tensor gets one more leading axis, for the batch of training samples.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from keras import ops

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import Model, Op, Operator, Tensor
from tflm_sparse.ops.layers import Kind, Layer, find
from tflm_sparse.pruning import operators, real

Value = Any
"""A tensor of Keras's back end."""
Parameters = Mapping[Operator, tuple[Value, Value]]
"""Each layer's real weights, as a matrix, and its bias."""

_UNARY = {
    Op.ABS: ops.abs,
    Op.ELU: ops.elu,
    Op.EXP: ops.exp,
    Op.HARD_SWISH: ops.hard_swish,
    Op.LOG: ops.log,
    Op.LOG_SOFTMAX: ops.log_softmax,
    Op.LOGISTIC: ops.sigmoid,
    Op.NEG: ops.negative,
    Op.RSQRT: ops.rsqrt,
    Op.SQRT: ops.sqrt,
    Op.SQUARE: ops.square,
    Op.TANH: ops.tanh,
}
_BINARY = {
    Op.ADD: ops.add,
    Op.DIV: ops.divide,
    Op.MAXIMUM: ops.maximum,
    Op.MINIMUM: ops.minimum,
    Op.MUL: ops.multiply,
    Op.PRELU: lambda x, alpha: ops.where(x < 0, x * alpha, x),
    Op.SQUARED_DIFFERENCE: lambda a, b: ops.square(a - b),
    Op.SUB: ops.subtract,
}
_REDUCTIONS = {Op.MEAN: ops.mean, Op.REDUCE_MAX: ops.max, Op.REDUCE_MIN: ops.min, Op.SUM: ops.sum}
_POOLS = {Op.AVERAGE_POOL_2D: ops.average_pool, Op.MAX_POOL_2D: ops.max_pool}


class Network:
    """The part of a model that leads to its logits. Raises if it has an operator with no rule."""

    def __init__(self, model: Model) -> None:
        self.inputs, self.logits = model.inputs, operators.logits(model)
        self.operators = operators.ancestors(model.subgraphs[0], self.logits, shapes=False)
        sites = {site.operator: site.layer for site in find(model)}
        self.layers = {op: layer for op in self.operators if (layer := sites.get(op))}
        rules = {op: _rule(op) for op in self.operators if op not in self.layers}
        self._rules = {operator: rule for operator, rule in rules.items() if rule}
        if unknown := [f"{op.name} (op {op.index})" for op, rule in rules.items() if not rule]:
            raise SparseError(
                f"Distillation cannot rebuild {', '.join(unknown)}. Prune without --distill."
            )

    def __call__(self, batch: Sequence[Value], parameters: Parameters) -> dict[Tensor, Value]:
        values = dict(zip(self.inputs, batch, strict=True))

        def value(tensor: Tensor) -> Value:
            if tensor in values:
                return values[tensor]
            constant = real.values(tensor.array, tensor)[None]
            return ops.repeat(ops.convert_to_tensor(constant), batch[0].shape[0], axis=0)

        for operator in self.operators:
            if operator in self.layers:
                source = value(operator.tensors[0])
                results = [_layer(self.layers[operator], source, *parameters[operator])]
            else:
                results = self._rules[operator](*map(value, operators.operands(operator)))
            if operator.code not in operators.MOVES:
                results = [ops.clip(results[0], *operators.limits(operator))]
            for tensor, result in zip(operator.outputs, results, strict=True):
                values[tensor] = ops.reshape(result, (-1, *tensor.shape))
        return values


def _rule(operator: Operator) -> Callable[..., list[Value]] | None:
    """The function from an operator's operands to its outputs, in any shape, or None."""
    code, options = operator.code, operator.options
    if code in operators.COPIES:
        return lambda x: [x]
    if not operators.is_static(operator):
        return None
    if code in operators.MOVES:
        return partial(_move, operators.origins(operator))
    if code in _UNARY:
        return lambda x: [_UNARY[code](x)]
    if code == Op.SOFTMAX:
        return lambda x: [ops.softmax(x * options.beta)]
    if code == Op.LEAKY_RELU:
        return lambda x: [ops.leaky_relu(x, options.alpha)]
    if code in _BINARY:
        rank = len(operator.outputs[0].shape)
        return lambda *pair: [_BINARY[code](*(_with_rank(x, rank) for x in pair))]
    if code in _REDUCTIONS:
        axes = [axis + 1 for axis in operators.reduced_axes(operator)]
        return lambda x: [_REDUCTIONS[code](x, axes)]
    if code in _POOLS:
        g = operators.pool_geometry(operator)
        shape, padding = (-1, *g.input, g.channels), "same" if g.same_padding else "valid"
        return lambda x: [_POOLS[code](ops.reshape(x, shape), g.kernel, g.stride, padding)]
    return None


def _with_rank(x: Value, rank: int) -> Value:
    return ops.reshape(x, (-1, *(1,) * (rank + 1 - len(x.shape)), *x.shape[1:]))


def _move(origins: list[real.Array], *sources: Value) -> list[Value]:
    flat = ops.concatenate([ops.reshape(x, (x.shape[0], -1)) for x in sources], axis=1)
    return [ops.take(ops.pad(flat, [(0, 0), (1, 0)]), at.ravel(), axis=1) for at in origins]


def _layer(layer: Layer, x: Value, weights: Value, bias: Value) -> Value:
    g = layer.geometry
    if layer.kind is Kind.FULLY_CONNECTED:
        return ops.matmul(ops.reshape(x, (-1, layer.columns)), ops.transpose(weights)) + bias
    x = ops.reshape(x, (-1, *g.input, g.channels))
    kernel = ops.reshape(ops.transpose(weights), (*g.kernel, -1, layer.rows))
    steps = g.stride, "same" if g.same_padding else "valid", "channels_last", g.dilation
    if layer.kind is Kind.DEPTHWISE_CONV_2D:
        return (
            ops.depthwise_conv(x, ops.reshape(kernel, (*g.kernel, g.channels, -1)), *steps) + bias
        )
    groups = zip(ops.split(x, g.groups, 3), ops.split(kernel, g.groups, 3), strict=True)
    return ops.concatenate([ops.conv(*group, *steps) for group in groups], axis=3) + bias
