"""The known answers behind an exported self-test. custom_ops/self_test/ is the device's side.

They come from the builtin operators that a model stands for, and never from our own kernels.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntFlag
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse import ops
from tflm_sparse.base.errors import SparseError
from tflm_sparse.compiler import load
from tflm_sparse.compiler.opened import Opened
from tflm_sparse.compiler.product import depends_on_product
from tflm_sparse.model import Model, Op, Operator, Tensor, TensorType
from tflm_sparse.model.tflite import DTYPES
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import reference
from tflm_sparse.packed.record import LayerRecord
from tflm_sparse.run import host
from tflm_sparse.run.host.programs import Values
from tflm_sparse.run.parity.inputs import has_state

_INFERENCES, _INFERENCES_WITH_STATE = 2, 6
_MOST_SEEDS = 6
_SIGNALS = TensorType.INT8, TensorType.UINT8, TensorType.INT16


class Flag(IntFlag):
    """The bits of tfs_probe.flags."""

    KNOWN = 1
    FLOATS = 2
    OF_PRODUCT = 4
    AT_END = 8
    STOCK = 16
    LAYER = 32
    OUTPUT = 64
    REFILL = 128


@dataclass(frozen=True)
class Probe:
    operator: Operator | None
    tensor: Tensor | None
    flags: Flag

    @property
    def blamed(self) -> Operator | None:
        """The operator to name if the tensor is wrong."""
        return self.operator if Flag.KNOWN in self.flags else None


@dataclass(frozen=True)
class Answers:
    probes: Sequence[Probe] = ()
    digests: Sequence[Sequence[int]] = ((),)
    """The digest of each probe, for each inference."""
    seed: int = 0
    float_product: bool = False
    """Whether the answers are those of the older TFLM, where the generations differ."""
    not_run: Sequence[str] = ()
    """The names of the operators that have no answers because this machine cannot run them."""

    def count(self, flags: Flag) -> int:
        """Returns how many probes have answers and these flags."""
        return sum(flags | Flag.KNOWN in probe.flags for probe in self.probes)


def answers_for(seen: load.Seen, standalone: bool) -> Answers:
    """The self-test's answers. Raises SparseError if the model cannot run on this machine.

    The seed is one on which both generations of TFLM agree, if any of a few is.
    """
    model = seen.model
    opaque = host.cannot_run(model)
    lost = [tensor for operator in opaque for tensor in operator.outputs]
    refilled = [
        tensor
        for operator in opaque
        for tensor in operator.outputs
        if operator not in seen.packed and tensor.type in (*_SIGNALS, TensorType.FLOAT32)
    ]
    for seed in range(_MOST_SEEDS):
        runs = _trace(model, seed, refilled, opaque)
        disputed = _disputed(model, runs)
        if not disputed:
            break
    unknown = _downstream(model, _rounded_to_integers(model) | {*lost} - {*refilled})
    of_product = _downstream(model, {*disputed})

    def answered(probe: Probe) -> Probe:
        tensor = probe.tensor
        is_float = tensor is not None and tensor.type == TensorType.FLOAT32
        if tensor in refilled and probe.operator:
            return replace(probe, flags=Flag.REFILL | Flag.FLOATS * is_float)
        if tensor is None or tensor in unknown or tensor in refilled or tensor not in runs[0]:
            return probe
        if is_float and not all(np.isfinite(run[tensor]).all() for run in runs):
            return probe
        flags = Flag.KNOWN | Flag.FLOATS * is_float | Flag.OF_PRODUCT * (tensor in of_product)
        return replace(probe, flags=probe.flags | flags)

    probes = [*map(answered, _probes(seen, standalone))]
    digests = [
        [digest(run[p.tensor]) if p.tensor and Flag.KNOWN in p.flags else 0 for p in probes]
        for run in runs
    ]
    return Answers(
        probes, digests, seed, any(disputed.values()), sorted({op.name for op in opaque})
    )


def fill_of(tensor: Tensor) -> str:
    """Returns the tfs_fill for an input."""
    if tensor.type == TensorType.FLOAT32:
        return "TFS_FILL_FLOATS"
    return "TFS_FILL_BYTES" if tensor.type in _SIGNALS else "TFS_FILL_ZEROS"


def digest(values: NDArray[Any]) -> int:
    """Returns the sum of the bytes, or the bits of the floats' sum, each weighted by its place."""
    if values.dtype == np.float32:
        weights = ((_noise(0, values.size) >> 24) - 127.5) / 128
        return int(np.float32(values.ravel() @ weights).view(np.uint32))
    return int(np.frombuffer(values.tobytes(), np.uint8) @ (_noise(0, values.nbytes) | 1))


def _noise(start: int, count: int) -> NDArray[np.uint32]:
    mixed = np.arange(start, start + count, dtype=np.uint32) * np.uint32(0x9E3779B1)
    return (mixed ^ mixed >> 15) * np.uint32(0x2C1B3C6D)


def _probes(seen: load.Seen, standalone: bool) -> Iterator[Probe]:
    """The tensors that the test looks at. With no interpreter, none is between operators."""
    ours = {each.operator: each for each in seen.opened}
    makers = seen.model.subgraphs[0].producers()
    for operator in seen.stored.subgraphs[0].operators:
        each = ours.get(operator)
        if each is None:
            flags = Flag(0) if operator.calls else Flag.STOCK
        elif each.is_lone_layer:
            flags = Flag.LAYER
        else:
            flags = Flag(0)
            yield from _step_probes(each)
        if not standalone:
            yield from (Probe(makers.get(tensor), tensor, flags) for tensor in operator.outputs)
    yield from (Probe(None, tensor, Flag.OUTPUT) for tensor in seen.model.outputs)


def _step_probes(opened: Opened) -> Iterator[Probe]:
    """A probe for each step. One that writes only part of a tensor shows in the next answer."""
    for role, record in zip(opened.outline.roles, opened.records, strict=True):
        flags = Flag.LAYER * isinstance(record, LayerRecord)
        flags |= Flag.AT_END * (not record.shape.output.stride)
        tensor = role.values[-1] if role.values else None
        if tensor and tensor.is_variable:
            tensor = role.values[0]  # Assigning only copies it.
        yield Probe(role.operator, tensor, Flag(flags))


def _trace(
    model: Model, seed: int, refilled: Sequence[Tensor], opaque: Sequence[Operator]
) -> list[Values]:
    """For each inference of the test, all that the main subgraph is given and makes.

    The `opaque` operators do not run. Their `refilled` outputs get noise, and the rest zeros.
    """
    main, fed = model.subgraphs[0], [*model.inputs, *refilled]
    blank = [t for operator in opaque for t in operator.outputs if t not in refilled]
    steps, position = [], seed
    for inference in range(_INFERENCES_WITH_STATE if has_state(model) else _INFERENCES):
        inputs = []
        for tensor in fed:
            count = tensor.size if tensor.type == TensorType.FLOAT32 else tensor.nbytes
            inputs.append(_input(tensor, _noise(position, count), extremes=inference % 2 == 1))
            position += count
        steps.append(inputs + [np.zeros(t.shape, DTYPES.get(t.type)) for t in blank])
    operators = [operator for operator in main.operators if operator not in opaque]
    main = replace(main, inputs=fed + blank, operators=operators)
    wanted = [t for t in main.producers() if t.type in DTYPES and t.size and not t.is_variable]
    traced = host.trace(replace(model, subgraphs=[main, *model.subgraphs[1:]]), steps, wanted)
    return [
        dict(zip((*main.inputs, *wanted), (*inputs, *found), strict=True))
        for inputs, found in zip(steps, traced, strict=True)
    ]


def _input(tensor: Tensor, noise: NDArray[np.uint32], extremes: bool) -> NDArray[Any]:
    values = (noise >> 24).astype(np.uint8).view(np.int8)
    if extremes:
        values = np.where(values < 0, -128, 127).astype(np.int8)
    if tensor.type == TensorType.FLOAT32:
        return (values / np.float32(128)).reshape(tensor.shape)
    if tensor.type not in DTYPES:
        raise SparseError(f"a {tensor.type_name} input cannot be made up")
    return (values * np.int8(tensor.type in _SIGNALS)).view(tensor.dtype).reshape(tensor.shape)


def _disputed(model: Model, runs: Sequence[Values]) -> Mapping[Tensor, bool]:
    """The outputs on which TFLM's generations differ in these runs, with True for the older's."""
    found = {site.operator: site.layer for site in layers.find(model)}
    disputed = {}
    for operator in model.subgraphs[0].operators:
        layer = found.get(operator)
        if not (depends_on_product(layer) if layer else operator.code in ops.UNARY | ops.BINARY):
            continue
        for run in runs:
            newer, older = (_result(operator, layer, run, product) for product in (False, True))
            if newer != older:
                disputed[operator.outputs[0]] = run[operator.outputs[0]].tobytes() == older
    return disputed


def _result(
    operator: Operator, layer: layers.Layer | None, run: Values, float_product: bool
) -> bytes | None:
    inputs = [(t.array if t.is_constant else run.get(t)) if t else None for t in operator.inputs]
    if layer and inputs[0] is not None:
        return reference.run(layer, inputs[0], float_product).tobytes()
    outputs = ops.reference(operator, inputs, float_product)
    return outputs[0].tobytes() if outputs else None


def _rounded_to_integers(model: Model) -> set[Tensor]:
    """The integers that are made from floats whose last bits may differ between machines."""
    rounding = {
        tensor
        for operator in model.subgraphs[0].operators
        if operator.code not in {Op.DEQUANTIZE, *ops.RESHAPES}
        for tensor in operator.outputs
        if tensor.type == TensorType.FLOAT32
    }
    return {t for t in _downstream(model, rounding) if t.type != TensorType.FLOAT32}


def _downstream(model: Model, tensors: set[Tensor]) -> set[Tensor]:
    """The tensors and all that depends on them, in later inferences too."""
    found, known = set(tensors), 0
    while len(found) > known:
        known = len(found)
        for operator in model.subgraphs[0].operators:
            if not found.isdisjoint(operator.inputs):
                assigns = operator.code == Op.ASSIGN_VARIABLE
                found.update(operator.tensors[:1] if assigns else operator.outputs)
    return found
