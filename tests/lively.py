"""Builds a graph while stock TFLM runs each new operator on samples, and fits scales to them."""

from dataclasses import replace

import numpy as np
from builders import random_layer, run_steps

from tflm_sparse.model import (
    Activation,
    Model,
    Op,
    Operator,
    Scales,
    Subgraph,
    Tensor,
    TensorType,
    schema,
)
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Kind, Precision, Quantization

_SAMPLES = 6
_TYPES = {precision: types[0] for types, precision in layers.PRECISIONS.items()}
_ACTIVATIONS = [Activation.NONE, Activation.RELU, Activation.RELU6] * 3 + [Activation.RELU_N1_TO_1]
_PRUNING = [
    *[{"zeros": 0.0}] * 5,
    *({"zeros": share} for share in (0.5, 0.7, 0.8, 0.9)),
    {"zeros": 0.6, "block": (1, 4)},
    {"zeros": 0.6, "block": (4, 1)},
    {"nm": (2, 4)},
]


def draw(tensor, rng):
    """Noise over the whole range, or around a level for each channel, which pooling keeps."""
    values = rng.uniform(-1, 1, tensor.shape)
    if rng.random() < 0.6:
        values = 0.5 * values + rng.uniform(-0.6, 0.6, tensor.shape[-1:])
    if tensor.dtype.kind == "f":
        return np.asarray(values, tensor.dtype)
    limits = np.iinfo(tensor.dtype)
    return np.asarray(np.clip(np.rint(values * -limits.min), limits.min, limits.max), tensor.dtype)


def _stored(real, tensor):
    if tensor.dtype.kind == "f":
        return np.asarray(real, tensor.dtype)
    (scale, zero_point), limits = tensor.affine, np.iinfo(tensor.dtype)
    steps = np.rint(np.divide(real, scale)) + zero_point
    return np.asarray(np.clip(steps, limits.min, limits.max), tensor.dtype)


class Lively:
    """`values` holds the samples of each activation, stacked on a first axis."""

    def __init__(self, seed, precision=Precision.INT8):
        self.rng, self.precision = np.random.default_rng(seed), precision
        self.type, self.quantised = _TYPES[precision], precision is not Precision.FLOAT32
        self.inputs, self.operators, self.setup, self.values = [], [], [], {}

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def model(self, outputs):
        graphs = [Subgraph(self.inputs, outputs, list(self.operators))]
        if self.setup:
            graphs[0].operators.insert(
                0, Operator(Op.CALL_ONCE, [], [], schema.CallOnceOptionsT(1))
            )
            graphs.append(Subgraph([], [], self.setup))
        for number, tensor in enumerate(graphs[0].tensors):
            tensor.name = f"graph/tensor_{number}"
        return Model(graphs)

    def attempt(self, block, x):
        """`block(x)`, or `x` if three tries give values that hardly follow the inputs."""
        parts = self.inputs, self.operators, self.setup, self.values
        for _ in range(3):
            self.inputs, self.operators, self.setup, self.values = (part.copy() for part in parts)
            samples = self.values[y := block(x)]
            if (samples != samples[0]).any(axis=0).mean() > 0.3 and len(np.unique(samples)) > 4:
                return y
        self.inputs, self.operators, self.setup, self.values = parts
        return x

    # Tensors

    def real(self, tensor):
        scale, zero_point = tensor.affine
        stored = tensor.array if tensor.is_constant else self.values[tensor]
        return np.asarray((stored.astype(np.float64) - zero_point) * scale, np.float32)

    def fit(self, real, type=None):
        """Scales that span about what these values do, with a zero point that is seldom round."""
        type = self.type if type is None else type
        if type == TensorType.FLOAT32:
            return None
        low, high = min(float(real.min()), 0), max(float(real.max()), 0)
        span = max(high - low, 0.05) * self.rng.uniform(0.9, 1.25)
        if type == TensorType.INT16:
            return Scales.of(max(-low, high, 0.05) * self.rng.uniform(0.9, 1.25) / 32767)
        zero_point = -128 - round(255 * low / span) + self.pick([0, 0, 0, 1, 3, 8, -5])
        return Scales.of(span / 255, np.clip(zero_point, -128, 127))

    def fixed(self, scale, zero_point):
        """The scales that TFLM demands of an output within -1..1, given those for int8."""
        demanded = {
            TensorType.INT8: Scales.of(scale, zero_point),
            TensorType.INT16: Scales.of(2**-15),
        }
        return demanded.get(self.type)

    def like(self, tensor, shape):
        return Tensor(tuple(map(int, shape)), tensor.type, tensor.quantization)

    def input(self, shape, type=None):
        type = self.type if type is None else type
        tensor = Tensor(
            tuple(map(int, shape)), type, self.fit(self.rng.uniform((-3, 1), (0, 4)), type)
        )
        self.values[tensor] = np.stack([draw(tensor, self.rng) for _ in range(_SAMPLES)])
        self.inputs.append(tensor)
        return tensor

    def constant(self, real, scales=None, type=None):
        type = self.type if type is None else type
        tensor = Tensor(np.shape(real), type, scales or self.fit(np.asarray(real), type))
        tensor.data = _stored(real, tensor).tobytes()
        return tensor

    def variable(self, like, shape):
        """A handle and what is read from it, which at first is a constant."""
        options = schema.VarHandleOptionsT(b"", f"state_{len(self.setup)}".encode())
        first, handle = (Tensor((), TensorType.RESOURCE) for _ in range(2))
        state = self.like(like, shape)
        rows = self.rng.integers(like.shape[1], size=shape[1])
        self.values[state] = np.roll(self.values[like], 1, axis=0)[:, :, rows]
        start = self.constant(self.real(state)[0] * self.chance(0.5), like.quantization)
        self.setup += [
            Operator(Op.VAR_HANDLE, [], [first], options),
            Operator(Op.ASSIGN_VARIABLE, [first, start], []),
        ]
        at = 0 if self.chance(0.5) else len(self.operators)
        self.operators[at:at] = [
            Operator(Op.VAR_HANDLE, [], [handle], options),
            Operator(Op.READ_VARIABLE, [handle], [state]),
        ]
        return handle, state

    def assign(self, handle, value):
        self.operators.append(Operator(Op.ASSIGN_VARIABLE, [handle, value], []))

    # Operators

    def emit(self, code, inputs, outputs, options=None):
        return self.append(Operator(code, list(inputs), outputs, options))

    def append(self, operator):
        self.values.update(zip(operator.outputs, _run(operator, self.values), strict=True))
        self.operators.append(operator)
        return operator.outputs

    def copy(self, code, inputs, shape, options=None):
        """The output of an operator that keeps its first input's scales."""
        return self.emit(code, inputs, [self.like(inputs[0], shape)], options)[0]

    def apply(self, code, inputs, shape=None, options=None, scales=None, type=None):
        """The output of an operator, with `scales` or else ones that fit it."""
        shape = inputs[0].shape if shape is None else shape
        output = Tensor(tuple(map(int, shape)), inputs[0].type if type is None else type, scales)
        if scales is None and output.type != TensorType.FLOAT32:
            operator = Operator(code, inputs, [output], options)
            real = self.real(inputs[0]) if code == Op.QUANTIZE else self.in_float(operator)
            output.quantization = self.fit(real, output.type)
        return self.emit(code, inputs, [output], options)[0]

    def alike(self, *tensors):
        """The tensors with one scale and zero point, requantised where that takes it."""
        if len({tensor.affine for tensor in tensors}) == 1:
            return list(tensors)
        scales = self.fit(np.concatenate([self.real(tensor).ravel() for tensor in tensors]))
        return [self.apply(Op.QUANTIZE, [tensor], scales=scales) for tensor in tensors]

    def in_float(self, operator):
        """The samples that the operator would give if nothing were quantised."""
        twins, values = {}, {}
        for tensor in operator.tensors:
            twins[tensor] = twin = Tensor(tensor.shape, TensorType.FLOAT32)
            if tensor.is_constant:
                twins[tensor] = (
                    Tensor.constant(self.real(tensor)) if tensor.quantization else tensor
                )
            elif tensor in self.values:
                values[twin] = self.real(tensor)
        inputs, outputs = ([twins[t] for t in side] for side in (operator.inputs, operator.outputs))
        return _run(replace(operator, inputs=inputs, outputs=outputs), values)[0]

    def layer(self, x, kind, activation=None, dead=None, **options):
        """A layer whose sums are centred and spread, as batch normalisation would leave them."""
        rng, flat = self.rng, kind is Kind.FULLY_CONNECTED
        place = (
            {"batches": x.size // x.shape[-1]}
            if flat
            else {"batches": x.shape[0], "size": x.shape[1:3]}
        )
        options |= place | {"channels": x.shape[-1], "bias": False}
        layer = random_layer(rng, kind, Precision.FLOAT32, zeros=0.0, **options)
        if layer.columns >= 16:
            layer = random_layer(rng, kind, Precision.FLOAT32, **self.pick(_PRUNING), **options)
        peak = 7 if self.chance(0.15) else 127
        weights = np.rint(layer.weights * (peak / max(np.abs(layer.weights).max(), 1e-9)))
        dead = layer.rows > 3 and (self.chance(0.15) if dead is None else dead)
        if dead:
            weights[rng.random(layer.rows) < 0.3] = 0
        if layer.geometry.groups == 1 and x.shape[-1] > 3 and self.chance(0.2):
            weights.reshape(layer.rows, -1, x.shape[-1])[..., rng.random(x.shape[-1]) < 0.3] = 0
        layer = replace(layer, weights=np.float32(weights))

        shape = layers.activations(layer)[1].shape
        output = Tensor((*x.shape[:-1], layer.rows) if flat else shape, x.type)
        sums = self.in_float(layers.to_operator(layer, x, output)).reshape(-1, layer.rows)
        # The floor keeps a layer from magnifying what is only its input's rounding.
        floor = 0.1 * np.abs(self.real(x)).mean() * peak + 0.01 * peak
        spread = np.maximum(sums.std(axis=0), floor)
        typical = np.sqrt((spread**2).mean())
        per_channel = not self.chance(0.6 if flat else 0.1)
        gain = rng.uniform(0.8, 1.6) / (np.sqrt(spread * typical) if per_channel else typical[None])
        has_bias = kind is Kind.DEPTHWISE_CONV_2D or not self.chance(0.1)
        offsets = rng.normal(0.2, 0.5, layer.rows) * (weights.any(axis=1) | self.chance(0.6))
        bias = (offsets - sums.mean(axis=0) * gain) * has_bias
        activation = self.pick(_ACTIVATIONS) if activation is None else activation
        if self.quantised:
            limits = {1: (0, None), 2: (-1, 1), 3: (0, 6)}.get(activation, (-np.inf, None))
            output.quantization = self.fit(np.clip(sums * gain + bias, *limits))
            wide = self.type == TensorType.INT16 and not (flat and has_bias and self.chance(0.3))
            quantization = Quantization(*x.affine, *output.affine, np.float32(gain), wide)
            bias = np.int64(np.rint(bias / (gain * x.affine[0])))
            if dead and has_bias and not wide and self.type == TensorType.INT8:
                bias[rng.integers(layer.rows)] = self.pick([-1, 1]) << 22  # always saturates
            weights = np.int8(weights)
        else:
            quantization, weights, bias = (
                None,
                np.float32(weights * gain[:, None]),
                np.float32(bias),
            )
        layer = layers.Layer(
            kind, self.precision, weights, bias, layer.geometry, activation, quantization
        )
        operator = layers.to_operator(layer, x, output)
        if not has_bias:
            del operator.inputs[2]
        return self.append(operator)[0]


def _run(operator, values):
    """The stacked samples of each output."""
    sources = [tensor for tensor in dict.fromkeys(operator.inputs) if not tensor.is_constant]
    steps = zip(*(values[tensor] for tensor in sources), strict=True)
    results = run_steps(Model([Subgraph(sources, operator.outputs, [operator])]), steps)
    return [np.stack(samples) for samples in zip(*results, strict=True)]
