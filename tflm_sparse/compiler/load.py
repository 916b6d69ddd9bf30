"""Reads back what `convert` writes: any model as a dense one, and what its operators hold."""

from dataclasses import replace

from tflm_sparse import packed
from tflm_sparse.base.errors import SparseError
from tflm_sparse.compiler import passes
from tflm_sparse.model import (
    Model,
    Op,
    Operator,
    Source,
    Subgraph,
    TensorType,
    decode,
    read,
    support,
)
from tflm_sparse.ops.layers import KINDS, Kind, Layer, find, to_operator
from tflm_sparse.targets import loops
from tflm_sparse.targets.cores import DEFAULT_TARGET, TARGETS, Target, target_named, target_numbered

_TARGET_NOTE = "tflm_sparse.target"


def open_model(source: Source) -> Model:
    """The model with plain constants and builtin layers only."""
    return densified(read(source))


def densified(original: Model) -> Model:
    """As `open_model`, for a model that is read already. That one stays as it is."""
    model = original.copy()
    model.metadata = [entry for entry in model.metadata if entry[0] != _TARGET_NOTE]
    for subgraph in model.subgraphs:
        for operator in filter(is_packed, list(subgraph.operators)):
            layer, source = unpacked(operator), operator.inputs[0]
            assert source is not None
            subgraph.replace(operator, to_operator(layer, source, operator.outputs[0]))
    passes.normalise(model)
    return model


def is_packed(operator: Operator) -> bool:
    return operator.code == Op.CUSTOM and operator.custom_code == packed.OP_NAME


def is_layer(operator: Operator) -> bool:
    """Whether it is a Conv, depthwise or FullyConnected operator, builtin or packed."""
    return operator.code in KINDS or is_packed(operator)


def is_foreign(operator: Operator) -> bool:
    """Whether it is a custom operator that neither TFLM nor this project has."""
    return operator.code == Op.CUSTOM and operator.name not in (*support.CUSTOM, packed.OP_NAME)


def packed_blob(operator: Operator) -> bytes | None:
    """The packed tensor of one of our operators, or None for any other operator."""
    if not is_packed(operator):
        return None
    source, weights = operator.input(0), operator.input(1)
    if not source or not weights or len(operator.inputs) != 2 or len(operator.outputs) != 1:
        raise _damaged(operator, "it needs two inputs and one output")
    if not weights.is_constant or weights.type != TensorType.UINT8:
        raise _damaged(operator, "its packed weights are not a uint8 constant")
    return weights.array.tobytes()


def unpacked(operator: Operator) -> Layer:
    """The layer that one of our operators computes."""
    blob, source = packed_blob(operator), operator.input(0)
    assert blob is not None and source is not None
    ends = source, operator.outputs[0]
    try:
        layer = packed.unpack(blob, *(tensor.affine[0] for tensor in ends))
    except SparseError as error:
        raise SparseError(f"Op {operator.index} ({operator.name}): {error}") from None
    if layer.kind is Kind.DEPTHWISE_CONV_2D and layer.geometry.groups != layer.geometry.channels:
        raise _damaged(operator, "it is depthwise, but not with one group for each channel")
    # The kernels go by the header, and a builtin operator by its tensors. They have to agree.
    (site,) = find(Model([Subgraph([], [], [to_operator(layer, *ends)])]))
    if not site.layer or not _describes(packed.read_header(blob), site.layer):
        raise _damaged(operator, "its packed header does not match its tensors")
    return layer


def recorded_target(model: Model) -> Target | None:
    """What the model, as read, was converted for; None if it has no packed layer."""
    blob = next(filter(None, map(packed_blob, model.operators)), None)
    return target_numbered(packed.read_header(blob).target) if blob else None


def note_target(model: Model, target: Target) -> None:
    """Records in the metadata a target that is not the default, if no packed layer records it."""
    if target != DEFAULT_TARGET and not recorded_target(model):
        model.metadata = [*model.metadata, (_TARGET_NOTE, target.name.encode())]


def _noted_target(model: Model) -> Target | None:
    return TARGETS.get(dict(model.metadata).get(_TARGET_NOTE, b"").decode(errors="replace"))


def target_for(name: str | None, *models: Model) -> Target:
    """The named core, or else the first that a model was converted for, or else the default."""
    if name:
        return target_named(name)
    recorded = [*map(recorded_target, models), *map(_noted_target, models)]
    return next(filter(None, recorded), DEFAULT_TARGET)


def features(*models: Model, target: Target | None = None) -> frozenset[str]:
    """The kernel switches that the models' packed layers need, on `target` or on their own."""
    blobs = (packed_blob(operator) for model in models for operator in model.operators)
    return frozenset().union(*(loops.features(blob, target) for blob in blobs if blob))


def converted_for(model: Model) -> str | None:
    """The `--runtime` whose form the model has as read, or None for an ordinary one."""
    return next(filter(None, map(runtime_of, model.operators)), None)


def runtime_of(operator: Operator) -> str | None:
    """The `--runtime` in whose form this operator holds sparse weights, if it holds any."""
    if is_packed(operator):
        return "kernels"
    if any(tensor and tensor.sparsity is not None for tensor in operator.inputs):
        return "litert"
    return "stock" if operator.name == decode.NAME else None


def _describes(header: packed.Header, layer: Layer) -> bool:
    wanted = packed.make_header(layer, header.encoding, header.target, header.scratch_bytes)
    return header == replace(wanted, wide_rows=header.wide_rows)


def _damaged(operator: Operator, cause: str) -> SparseError:
    return SparseError(
        f"Op {operator.index} ({operator.name}) is damaged: {cause}. Convert the dense model again."
    )
