"""The known answers behind an exported self-test. custom_ops/self_test/ is the device's side."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.base.errors import SparseError
from tflm_sparse.compiler import load
from tflm_sparse.model import Model, Tensor, TensorType
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import reference
from tflm_sparse.ops.layers.arithmetic import multipliers
from tflm_sparse.packed.record import LayerRecord
from tflm_sparse.run import host
from tflm_sparse.run.parity import FLOAT_TOLERANCE, stress

_MOST_VALUES = 1024
"""Of each output; a larger one is sampled evenly."""
_MOST_SEEDS = 16
_CHECKSUM_FACTOR = 0x01000193


@dataclass(frozen=True)
class LayerAnswer:
    op_index: int
    offset: int
    size: int
    signs: bytes
    phase: tuple[int, int]
    checksum: int


@dataclass(frozen=True)
class OutputAnswer:
    values: bytes
    count: int
    step: int
    element_bytes: int
    tolerance: float


def layer_answers(data: bytes, seen: load.Seen, arena_bytes: int) -> list[LayerAnswer]:
    """One for each integer layer that fits the arena whole. Floats have no checksum."""
    return [
        _layer_answer(data, each.outline.roles[step].operator.index or 0, record.blob, layer)
        for each in seen.opened
        for step, layer in each.outline.layers.items()
        if layer.quantization and isinstance(record := each.records[step], LayerRecord)
        if record.shape.inputs[0].size + record.shape.output.size + record.header.scratch_bytes + 32
        <= arena_bytes
    ]


def output_answers(model: Model) -> tuple[int, list[OutputAnswer]]:
    """A seed for the inputs, and the outputs that TFLM then gives on this machine.

    The seed is one on which both generations of TFLM's scale product agree.
    """
    dense = load.densified(model)
    sensitive = [
        (site.operator.tensors[0], site.layer)
        for site in layers.find(dense)
        if site.subgraph == 0 and site.layer and depends_on_product(site.layer)
    ]
    for seed in range(_MOST_SEEDS):
        inputs = [_noise(tensor, seed) for tensor in model.inputs]
        sources = host.activations(dense, inputs, [tensor for tensor, _ in sensitive])
        if all(
            np.array_equal(reference.run(layer, source), reference.run(layer, source, True))
            for (_, layer), source in zip(sensitive, sources, strict=True)
        ):
            return seed, [_output_answer(output) for output in host.run(model, [inputs])[0]]
    raise SparseError("they depend on whether TFLM is from before or after October 2026")


def follows_product(seen: load.Seen) -> bool:
    """Whether any of our operators gives other results on an older TFLM."""
    found = (layer for each in seen.opened for layer in each.outline.layers.values())
    others = (r for each in seen.opened for r in each.records if not isinstance(r, LayerRecord))
    return any(map(depends_on_product, found)) or any(record.follows_product for record in others)


def depends_on_product(layer: layers.Layer) -> bool:
    """Whether it matters if TFLM multiplies the layer's scales in float or in double."""
    if layer.quantization is None:
        return False
    return not np.array_equal(multipliers(layer), multipliers(layer, float_product=True))


def _layer_answer(data: bytes, op_index: int, blob: bytes, layer: layers.Layer) -> LayerAnswer:
    window = stress.pattern(layer)
    extremes = stress.extremes(layer, window)
    noise = stress.noise(extremes[0].nbytes).view(extremes[0].dtype)
    outputs = b"".join(host.run_packed(blob, values).tobytes() for values in (*extremes, noise))
    signs = np.packbits(window.signs, bitorder="little").tobytes()
    return LayerAnswer(
        op_index, data.index(blob), len(blob), signs, window.phase, _checksum(outputs)
    )


def _checksum(data: bytes) -> int:
    """`sum = sum * factor + byte` over `data`, modulo 2^32."""
    powers = np.full(len(data), _CHECKSUM_FACTOR, np.uint32)
    powers[0] = 1
    return int(np.frombuffer(data, np.uint8)[::-1] @ powers.cumprod(dtype=np.uint32))


def _noise(tensor: Tensor, seed: int) -> NDArray[Any]:
    if tensor.type == TensorType.FLOAT32:
        return (stress.noise(tensor.size, seed) / np.float32(128) - 1).reshape(tensor.shape)
    if tensor.type in (TensorType.INT8, TensorType.UINT8, TensorType.INT16):
        return stress.noise(tensor.nbytes, seed).view(tensor.dtype).reshape(tensor.shape)
    return np.zeros(tensor.shape, tensor.dtype)


def _output_answer(output: NDArray[Any]) -> OutputAnswer:
    step = output.size // _MOST_VALUES | 1  # odd, so that it does not keep to a few channels
    values = output.ravel()[::step]
    largest = np.abs(output[np.isfinite(output)]).max(initial=0) if output.dtype.kind == "f" else 0
    tolerance = FLOAT_TOLERANCE * float(largest)
    return OutputAnswer(values.tobytes(), values.size, step, values.itemsize, tolerance)
