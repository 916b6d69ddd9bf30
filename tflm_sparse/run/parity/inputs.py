"""Seeded inputs that make errors show."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import Model, Op, Tensor
from tflm_sparse.model.tflite import DTYPES
from tflm_sparse.ops.layers import Layer, activations
from tflm_sparse.ops.layers.arithmetic import activation_range
from tflm_sparse.run.host.steps import Arrays, work
from tflm_sparse.run.parity import stress

MOST_INPUT_VALUES = 1 << 25
_WORK_BUDGET = 5e7  # multiplies; cheap models and layers get more inputs, up to about this
_ENOUGH_OUTPUTS = 2048
_MOST_ROUNDS = 8
_MOST_STEPS = 16


def for_layer(layer: Layer) -> Arrays:
    """Rounds of noise that does not saturate the layer, of full-range noise, and of extremes.

    Saturated outputs would hide a wrong weight, and only the extremes, which follow the signs of
    the widest rows, would overflow an accumulator that is too narrow.
    """
    rng, (source, output) = np.random.default_rng(0), activations(layer)
    rounds = min(_ENOUGH_OUTPUTS // output.size, _WORK_BUDGET // layer.macs, _MOST_ROUNDS)
    amplitude, inputs = _gentle_amplitude(layer), []
    for rank in range(max(int(rounds), 1)):
        inputs.append(_noise(source, rng, amplitude))
        if layer.quantization is not None:
            inputs.append(_noise(source, rng))
            inputs += stress.extremes(layer, stress.pattern(layer, rank))
    return [values.reshape(source.shape) for values in inputs]


def for_model(model: Model, steps: int | None = None) -> list[Arrays]:
    """Noise for each step: full-range and gentle in turn. A model with state gets many steps."""
    if steps is None:
        affordable = int(np.clip(_WORK_BUDGET // max(work(model), 1), 2, _MOST_STEPS))
        steps = _MOST_STEPS if has_state(model) else affordable
    return for_tensors(model.inputs, steps)


def for_tensors(tensors: Sequence[Tensor], steps: int) -> list[Arrays]:
    rng = np.random.default_rng(0)
    return [
        [_noise(tensor, rng, share=0.25 if step % 2 else 1) for tensor in tensors]
        for step in range(steps)
    ]


def has_state(model: Model) -> bool:
    return any(tensor.is_variable for tensor in model.tensors) or any(
        operator.code in (Op.VAR_HANDLE, Op.CUSTOM) for operator in model.operators
    )


def _gentle_amplitude(layer: Layer) -> float:
    """The input amplitude at which a typical row's output spreads over part of its range."""
    gains = np.sqrt(np.einsum("ij,ij->i", layer.weights, layer.weights, dtype=np.float64))
    low, high = activation_range(layer)
    if (scales := layer.quantization) is None:
        span, least = min(high - low, 6.0), 0.0
    else:
        gains *= scales.weight_scales * scales.input_scale / scales.output_scale
        span, least = high - low, 1.0
    return max(span / 3 / float(np.median(gains[gains > 0])), least) if gains.any() else 1.0


def _noise(
    tensor: Tensor, rng: np.random.Generator, amplitude: float | None = None, share: float = 1
) -> NDArray[Any]:
    """Uniform noise within `amplitude` of the zero point, or else over a `share` of the range."""
    if tensor.type not in DTYPES or tensor.size > MOST_INPUT_VALUES:
        raise SparseError(
            f"a {tensor.type_name} input of {tensor.size:,} values cannot be made up: the limit "
            f"is {MOST_INPUT_VALUES:,} numbers"
        )
    dtype = tensor.dtype
    if dtype.kind in "fc":
        reach = amplitude or share
        return np.asarray(rng.uniform(-reach, reach, tensor.shape)).astype(dtype)
    if dtype.itemsize > 2 or dtype.kind == "b":  # an index, a count or a flag
        return np.asarray(rng.integers(0, 2, tensor.shape)).astype(dtype)
    limits, scales = np.iinfo(dtype), tensor.quantization
    centre = np.clip(scales.zero_point[:1].sum() if scales else 0, limits.min, limits.max)
    reach = amplitude or share * (limits.max - limits.min)
    low, high = np.clip([centre - reach, centre + reach], limits.min, limits.max).astype(int)
    return np.asarray(rng.integers(low, high, tensor.shape, dtype, endpoint=True))
