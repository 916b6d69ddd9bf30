"""Runs a graph on symbols, so that equal results mean equal computations.

An element that has one value for every input holds that value, as bounds on each element show.
Any other holds a 30-bit hash of how it is computed. A layer multiplies its real weights by those
numbers, so a zero weight, a constant that moved into the bias, or columns in another order leave
the sum as it was, and any other change alters it but for one chance in a billion.

Nothing here knows what a pass did, or shares its reasoning. Floats are taken to be finite, and the
only float constant that bounds can show is zero.
"""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tflm_sparse import ops
from tflm_sparse.compiler.passes import bounds
from tflm_sparse.model import Op, Operator, Subgraph, Tensor, TensorType, support
from tflm_sparse.model.tflite import DTYPES
from tflm_sparse.ops.layers import Layer, arithmetic, reference

Array = NDArray[Any]

_JOINS = Op.CONCATENATION, Op.PACK
_COPIES = support.codes(
    "BROADCAST_TO CONCATENATION DEPTH_TO_SPACE GATHER MIRROR_PAD PACK PAD RESIZE_NEAREST_NEIGHBOR "
    "REVERSE_V2 SLICE SPACE_TO_DEPTH SPLIT SPLIT_V STRIDED_SLICE TRANSPOSE UNPACK"
)
_EFFECTS = support.codes("ASSIGN_VARIABLE CALL_ONCE IF READ_VARIABLE WHILE")


@dataclass(frozen=True)
class _Fact:
    """The symbol and the bounds of each element of a tensor."""

    symbols: Array
    low: Array
    high: Array


class Trace:
    """The symbols of one inference of a subgraph."""

    def __init__(self, subgraph: Subgraph, layers: dict[Operator, Layer]) -> None:
        self.effects = 0
        """A hash of what is done, in order, to variables and by operators that may have state."""
        self._facts: dict[Tensor, _Fact] = {}
        self._inputs, self._unwritten = set(subgraph.inputs), 0
        for tensor in subgraph.inputs:
            self._facts[tensor] = self._given(tensor)
        with np.errstate(all="ignore"):
            for operator in subgraph.operators:
                self._run(operator, layers.get(operator))

    def symbols(self, tensor: Tensor) -> Array:
        return self._fact(tensor).symbols

    def extent(self, tensor: Tensor) -> bounds.Extent:
        return self._fact(tensor).low, self._fact(tensor).high

    def _given(self, tensor: Tensor) -> _Fact:
        self._unwritten += 1
        return _unknown(tensor, _key("given", self._unwritten))

    def _fact(self, tensor: Tensor) -> _Fact:
        if tensor not in self._facts:
            self._facts[tensor] = _constant(tensor) if tensor.is_constant else self._given(tensor)
        return self._facts[tensor]

    def _run(self, operator: Operator, layer: Layer | None) -> None:
        variables = [tensor for tensor in operator.tensors if tensor.is_variable]
        has_effect = variables or operator.code in _EFFECTS or operator.code not in support.BUILTINS
        facts = None if has_effect else self._understood(operator, layer)
        if facts is None:
            inputs = [t and (_describe(t), self._content(t)) for t in operator.inputs]
            shapes = [tensor.shape for tensor in operator.tensors]
            key = _key(_settings(operator), inputs, shapes, self.effects if has_effect else 0)
            self.effects = key if has_effect else self.effects
            for number, tensor in enumerate((*operator.outputs, *variables)):
                self._facts[tensor] = _unknown(tensor, _key(key, number))
        else:
            self._facts.update(zip(operator.outputs, facts, strict=True))

    def _content(self, tensor: Tensor) -> int:
        if tensor.is_constant and tensor.data and tensor not in self._inputs:
            return _key(tensor.data[: tensor.nbytes or None])
        return _key(self.symbols(tensor).astype(np.int32).tobytes())

    def _understood(self, operator: Operator, layer: Layer | None) -> list[_Fact] | None:
        """The facts of the outputs, or None if every output may depend on all of the inputs."""
        code = operator.code
        if not operator.outputs or not all(t.size for t in operator.tensors[:1] + operator.outputs):
            return None
        if code in _JOINS or code in ops.BINARY:
            data = [tensor for tensor in operator.inputs if tensor]
        else:
            data = operator.tensors[support.data_position(code) :][:1]
        if not (layer or all(tensor.type in DTYPES for tensor in operator.tensors)):
            return None
        if any(tensor.data and tensor in self._inputs for tensor in operator.tensors):
            return None
        facts, output = {tensor: self._fact(tensor) for tensor in data}, operator.outputs[0]
        first = facts[data[0]]
        if code in ops.RESHAPES:
            return [_Fact(*(array.reshape(output.shape) for array in vars(first).values()))]
        if layer:
            return [_through_layer(layer, first, output)]
        if any(t and t not in facts and not t.is_constant for t in operator.inputs):
            return None
        if code in _COPIES:
            return _copied(operator, facts)
        if code in ops.UNARY | ops.BINARY:
            in_place = np.broadcast_shapes(*(tensor.shape for tensor in data)) == output.shape
            return [_elementwise(operator, facts)] if in_place else None
        if code in ops.POOLS | ops.REDUCTIONS and data[0].shape:
            return [_gathered(operator, first)]
        return None


def _key(*parts: object) -> int:
    digest = hashlib.blake2b(digest_size=7)
    for part in parts:
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return int.from_bytes(digest.digest(), "little")


def _mix(key: ArrayLike, *parts: ArrayLike) -> Array:
    """A hash of whole numbers, element by element, that is far from any stored value."""
    state = np.array(key, np.int64, ndmin=1).view(np.uint64)
    for part in parts:
        state = state + np.asarray(part, np.int64).view(np.uint64)
        for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
            state *= np.uint64(factor)
            state ^= state >> np.uint64(31)
    state >>= np.uint64(34)
    return np.asarray(state.astype(np.int32) + (1 << 17))


def _describe(tensor: Tensor) -> object:
    """The type and the scales, without those of a bias, which kernels work out for themselves."""
    scales = tensor.quantization
    if not scales or tensor.type == TensorType.FLOAT32 or not scales.scale.size:
        return tensor.type
    if tensor.is_constant and tensor.type in (TensorType.INT32, TensorType.INT64):
        return tensor.type
    return tensor.type, scales.scale.tolist(), scales.zero_point[:1].tolist()


def _settings(operator: Operator) -> object:
    values = ops.settings(operator)
    return operator.name, values, operator.custom_options, list(map(_describe, operator.outputs))


def _fact(tensor: Tensor, symbols: Array, extent: bounds.Extent | None) -> _Fact:
    """The symbols, with its value in place of each element that the bounds show to be constant."""
    low, high = bounds.settled(tensor, extent)
    if (constant := low == high).any():
        symbols = np.where(constant, low, symbols.reshape(tensor.shape)).astype(np.int32)
    spread = (np.broadcast_to(array, tensor.shape) for array in (low, high))
    return _Fact(symbols.reshape(tensor.shape), *spread)


def _unknown(tensor: Tensor, key: int) -> _Fact:
    return _fact(tensor, _mix(key, np.arange(tensor.size)), None)


def _constant(tensor: Tensor) -> _Fact:
    is_float = tensor.type == TensorType.FLOAT32
    if not (is_float or (tensor.type in DTYPES and tensor.dtype.kind in "iub")):
        return _unknown(tensor, _key(tensor.data))
    values = tensor.array
    return _fact(tensor, _mix(0, values.view(np.int32) if is_float else values), (values, values))


def _through_layer(layer: Layer, source: _Fact, output: Tensor) -> _Fact:
    if (scales := layer.quantization) is None:
        # A float's four bytes stand in for it, and are all zero only where it is.
        planes = (layer.weights + np.float32(0)).view(np.int8).reshape(*layer.weights.shape, 4)
        sums = [
            reference.products(replace(layer, weights=planes[..., i]), source.symbols)
            for i in range(4)
        ]
        key = _mix(layer.activation, (layer.bias + np.float32(0)).view(np.int32))
    else:
        centred = source.symbols - scales.input_zero_point
        sums = [reference.products(layer, centred).astype(np.int64) + layer.bias]
        factors = (arithmetic.multipliers(layer, old) for old in (False, True))
        finish = (
            arithmetic.activation_range(layer),
            scales.output_zero_point,
            scales.int64_sums,
        )
        key = _mix(_key(finish), *(part for factor in factors for part in factor))
    return _fact(output, _mix(key, *sums), bounds.of_layer(layer, source.low, source.high))


def _copied(operator: Operator, facts: dict[Tensor, _Fact]) -> list[_Fact] | None:
    """The outputs of a copy: symbols and bounds move as values would. Padding is its own symbol."""
    parts = []
    for name in ("symbols", "low", "high"):
        inputs = [
            t and (getattr(facts[t], name) if t in facts else t.array) for t in operator.inputs
        ]
        if (results := ops.reference(operator, inputs)) is None:
            return None
        parts.append(results)
    return [_Fact(*arrays) for arrays in zip(*parts, strict=True)]


def _elementwise(operator: Operator, facts: dict[Tensor, _Fact]) -> _Fact:
    output, inputs = operator.outputs[0], [tensor for tensor in operator.inputs if tensor]
    # A tensor that is read twice counts twice, as it would under two names.
    varying = [tensor for tensor in inputs if not tensor.is_constant or tensor.size > 1]
    if len(varying) == 1 and (tables := bounds.tables(operator, varying[0])) is not None:
        source, fact = varying[0], facts[varying[0]]
        if source.type == output.type and (tables == bounds.every_value(source)).all():
            symbols = fact.symbols
        else:
            symbols = _mix(_key(tables.tobytes(), source.type, output.type), fact.symbols)
        return _fact(output, symbols, bounds.of_tables(tables, fact.low, fact.high))
    key = _key(_settings(operator), list(map(_describe, inputs)))
    symbols = _mix(key, *(facts[tensor].symbols for tensor in inputs))
    extents = [(t.array,) * 2 if t.is_constant else (facts[t].low, facts[t].high) for t in inputs]
    return _fact(output, symbols, bounds.of_elementwise(operator, extents))


def _gathered(operator: Operator, source: _Fact) -> _Fact:
    """The output of a pool, which keeps channels apart, or a reduction, which keeps other axes."""
    tensor, output, symbols = operator.tensors[0], operator.outputs[0], source.symbols
    key = _key(_settings(operator), _describe(tensor))
    if operator.code in ops.POOLS:
        options = operator.options
        window = options.filterHeight, options.filterWidth, options.strideH, options.strideW
        copies = window == (1, 1, 1, 1) and not options.fusedActivationFunction
        if copies and tensor.shape == output.shape:
            return source
        images = _mix(_key(tensor.shape[1:3]), symbols, _pixels(tensor)).sum(
            (1, 2), np.int64, keepdims=True
        )
        symbols = _mix(key, images, _pixels(output))
    else:
        axes = sorted({axis % len(tensor.shape) for axis in operator.tensors[1].array.flat})
        lines = np.moveaxis(symbols, axes, range(len(axes))).reshape(-1, output.size)
        ranks = np.arange(len(lines))[:, None] * (output.type == TensorType.FLOAT32)
        symbols = _mix(key, _mix(len(lines), lines, ranks).sum(axis=0, dtype=np.int64))
    return _fact(output, symbols, bounds.of_gathering(operator, source.low, source.high))


def _pixels(image: Tensor) -> Array:
    return np.arange(image.shape[1] * image.shape[2]).reshape(*image.shape[1:3], 1)
