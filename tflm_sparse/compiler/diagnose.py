"""Why TFLM cannot run a model, and what it would misread without a word."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from tflm_sparse.compiler import load
from tflm_sparse.model import Activation, Model, Op, Operator, Quirk, Tensor, TensorType, support
from tflm_sparse.model.tflite import DTYPES
from tflm_sparse.ops import layers


@dataclass(frozen=True)
class Finding:
    cause: str
    remedy: str
    serious: bool = True
    """Whether TFLM refuses the model or gives other outputs than were meant."""

    @property
    def cured(self) -> bool:
        """Whether it is a misreading that no file written by this tool suffers."""
        return self.remedy == _REWRITE

    @property
    def registrable(self) -> bool:
        """Whether it is a custom operator, for which the firmware can bring a kernel."""
        return self.remedy == _REGISTER

    def __str__(self) -> str:
        return f"{self.cause}. {self.remedy}."


_Makers = dict[Tensor, Operator]
_Check = Callable[[Operator, _Makers], Iterator[Finding]]

_FULL_INT8 = (
    "Convert the model again with a representative_dataset and "
    "target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]"
)
_NO_SPARSITY = "Convert the model again without Optimize.EXPERIMENTAL_SPARSITY"
_REWRITE = "`tflm-sparse convert` and `densify` write a file that TFLM reads correctly"
_REGISTER = "Register your own kernel in the firmware"
_OWN_DILATION = (
    "Export the model with a fixed batch size, and put a PAD before that operator in place of its "
    "own padding"
)
_OTHER_MATRICES = support.codes("BATCH_MATMUL SVDF TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM")
_UINT8 = Finding("The model is quantised to uint8, which TFLM does not run", _FULL_INT8)
_QUIRKS = {
    Quirk.OFFSET_BUFFERS: Finding(
        "Weights are stored by offset after the flatbuffer, where stock TFLM does not look: "
        "it runs this file and returns garbage",
        _REWRITE,
    ),
    Quirk.MISALIGNED_BUFFERS: Finding(
        "Some buffers are not 16-byte aligned, as the schema asks and some vector kernels need",
        "`tflm-sparse convert` aligns them",
        serious=False,
    ),
    Quirk.EMPTY_BUFFER_VECTORS: Finding(
        "Some buffers have an empty data vector, which TFLM accepts and LiteRT does not",
        "`tflm-sparse convert` drops them",
        serious=False,
    ),
    Quirk.NO_IDENTIFIER: Finding(
        "The file lacks the TFL3 identifier, which TFLM ignores and LiteRT needs",
        "`tflm-sparse convert` adds it",
        serious=False,
    ),
}


def obstacles(model: Model, own_kernels: bool = False) -> list[Finding]:
    """Why TFLM cannot run a normalised model correctly, even with this tool's operator.

    With `own_kernels`, the firmware is trusted to register whatever custom operators there are.
    """

    def check(operator: Operator, makers: _Makers) -> Iterator[Finding]:
        yield from _missing_operator(operator)
        yield from _unsupported_layer(operator, makers)
        if cause := _wrong_space_to_batch(operator):
            yield Finding(f"{cause}, so TFLM gets it wrong", _OWN_DILATION)

    return [
        found for found in _by_operator(model, check) if not (own_kernels and found.registrable)
    ]


def hazards(model: Model) -> list[Finding]:
    """What runtimes misread, refuse or waste in a file as it was read, before any pass."""
    findings = [finding for quirk, finding in _QUIRKS.items() if quirk in model.quirks]
    findings += _by_operator(model, _misread_operator) + _folded_obstacles(model)
    public = {tensor for s in model.signatures for _, tensor in s.inputs + s.outputs}
    spare = [t for subgraph in model.subgraphs for t in subgraph.spare_tensors if t not in public]
    if any(tensor.data is None and tensor.nbytes for tensor in spare):
        cause = "Tensors that no operator uses still take arena"
        findings.append(Finding(cause, "`tflm-sparse convert` drops them", serious=False))
    if any(tensor.arena_offset is not None for tensor in model.tensors):
        cause = (
            "The offline memory plan goes by position, so a tool that renumbers tensors breaks it"
        )
        findings.append(Finding(cause, "`tflm-sparse` renumbers the plan with them", serious=False))
    return findings


def per_channel_hazards(model: Model) -> list[Finding]:
    """The builtin FullyConnected layers that only a recent TFLM computes correctly."""

    def check(operator: Operator, _: _Makers) -> Iterator[Finding]:
        if is_per_channel_fc(operator):
            yield Finding(
                "TFLM from early 2024 or before silently applies the first scale of a per-channel "
                "FULLY_CONNECTED to every channel",
                "Build the firmware with a later TFLM",
            )

    return _by_operator(model, check)


def is_per_channel_fc(operator: Operator) -> bool:
    weights = operator.input(1) if operator.code == Op.FULLY_CONNECTED else None
    return bool(weights and weights.quantization and weights.quantization.scale.size > 1)


def _by_operator(model: Model, check: _Check) -> list[Finding]:
    """One finding for each cause, which lists the operators that have it."""
    places: dict[Finding, list[int]] = defaultdict(list)
    for subgraph in model.subgraphs:
        makers = subgraph.producers()
        for position, operator in enumerate(subgraph.operators):
            for found in check(operator, makers):
                places[found].append(position if operator.index is None else operator.index)
    return [
        replace(found, cause=f"{found.cause} ({listed_ops(ops)})") for found, ops in places.items()
    ]


def listed_ops(indices: Sequence[int]) -> str:
    more = f" and {len(indices) - 3} more" if len(indices) > 3 else ""
    return f"op{'s' * (len(indices) > 1)} {', '.join(map(str, indices[:3]))}{more}"


def _missing_operator(operator: Operator) -> Iterator[Finding]:
    name, source = operator.name, operator.input(support.data_position(operator.code))
    if name == "ethos-u":
        yield Finding(
            "Vela has compiled the model for Ethos-U, so its weights are in a command stream",
            "Give the model from before Vela; the NPU compresses zeros itself",
        )
    elif operator.code == Op.CUSTOM and name.startswith("Flex"):
        yield Finding(
            f"TFLM cannot run the TensorFlow operator {name}",
            "Convert the model again without SELECT_TF_OPS",
        )
    elif load.is_foreign(operator):
        yield Finding(f"TFLM lacks the custom operator {name}", _REGISTER)
    elif operator.code != Op.CUSTOM and operator.code not in support.BUILTINS:
        yield Finding(f"TFLM has no {name} kernel", "Replace that operator in the source model")
    elif operator.code == Op.DEQUANTIZE and source and source.type == TensorType.FLOAT16:
        yield Finding("The weights are float16, which TFLM cannot dequantise", _FULL_INT8)
    elif source and (types := support.TYPES.get(operator.code)) and source.type_name not in types:
        if source.type == TensorType.UINT8:
            yield _UINT8
        else:
            yield Finding(
                f"TFLM has no {name} kernel for {source.type_name}",
                f"Give that operator {' or '.join(types)} inputs, or replace it",
            )
    elif operator.code in _OTHER_MATRICES:
        weights = next((t for t in operator.inputs if t and t.type == TensorType.INT8), None)
        if weights and operator.outputs[0].type == TensorType.FLOAT32:
            yield _dynamic_range(weights)


def _wrong_space_to_batch(operator: Operator) -> str | None:
    if operator.code != Op.SPACE_TO_BATCH_ND:
        return None
    source, block, pads = operator.tensors[:3]
    if not all(tensor.is_constant and tensor.type in DTYPES for tensor in (block, pads)):
        return None
    batch = math.prod([*source.shape[:1], *block.array.ravel().tolist()])
    if operator.outputs[0].shape[:1] != (batch,):
        return "The file gives SPACE_TO_BATCH_ND too small a batch"
    if pads.array.any():
        return "SPACE_TO_BATCH_ND pads with a value that it never sets"
    return None


def _folded_obstacles(model: Model) -> list[Finding]:
    """The operators that TFLM lacks or gets wrong, and that normalising folds away."""

    def causes(operator: Operator) -> list[str]:
        if cause := _wrong_space_to_batch(operator):
            return [f"{cause}, so stock TFLM gets a dilated layer wrong"]
        is_builtin = operator.code not in (Op.CUSTOM, Op.DENSIFY)
        return [finding.cause for finding in _missing_operator(operator) if is_builtin]

    if not any(map(causes, model.operators)):
        return []
    left = {(operator.code, operator.index) for operator in load.densified(model).operators}

    def check(operator: Operator, _: _Makers) -> Iterator[Finding]:
        if (operator.code, operator.index) not in left:
            yield from (Finding(cause, _REWRITE) for cause in causes(operator))

    return _by_operator(model, check)


def _dynamic_range(weights: Tensor) -> Finding:
    return Finding(
        f"The model is dynamic-range quantised, with {weights.type_name} weights on float32 "
        "inputs, which TFLM does not run",
        _FULL_INT8,
    )


def _refused_int4(operator: Operator) -> str:
    if operator.tensors[0].type == TensorType.INT16:
        return "Stock TFLM has no int16 kernel for int4 weights"
    return "Stock TFLM has no per-channel int4 FULLY_CONNECTED"


def _unsupported_layer(operator: Operator, makers: _Makers) -> Iterator[Finding]:
    source, weights, bias = (operator.input(position) for position in range(3))
    if operator.code not in layers.KINDS or source is None or weights is None:
        return
    kind = layers.KINDS[operator.code]
    precision = layers.PRECISIONS.get((source.type, weights.type))
    if layers.has_refused_int4(operator):
        yield Finding(_refused_int4(operator), "Quantise that layer to int8")
    elif source.type == TensorType.UINT8:
        yield _UINT8
    elif source.type == TensorType.FLOAT32 and precision is None:
        yield _dynamic_range(weights)
    elif precision is None:
        yield Finding(
            f"TFLM has no {source.type_name} kernel for {weights.type_name} weights", _FULL_INT8
        )
    elif bias and bias.type not in layers.bias_types(kind, precision):
        yield Finding(
            f"TFLM cannot use the {bias.type_name} bias of a layer with {source.type_name} inputs",
            _NO_SPARSITY if precision is layers.Precision.INT16X8 else _FULL_INT8,
        )


def _from_variable(weights: Tensor, makers: _Makers) -> bool:
    """Whether the weights are a few operators, such as a mask's MUL, away from a variable."""
    tensors = {weights}
    for _ in range(6):
        sources = [makers[tensor] for tensor in tensors if tensor in makers]
        if any(t.is_variable for t in tensors) or any(s.code == Op.READ_VARIABLE for s in sources):
            return True
        tensors = {tensor for source in sources for tensor in source.inputs if tensor}
    return False


def _misread_operator(operator: Operator, makers: _Makers) -> Iterator[Finding]:
    if operator.code == Op.DENSIFY:
        yield Finding("Stock TFLM refuses this file, as it has no DENSIFY", _REWRITE)
    elif any(tensor and tensor.sparsity for tensor in operator.inputs):
        yield Finding(
            "Stock TFLM takes sparse weights for dense ones, and returns garbage", _REWRITE
        )

    source, weights, bias = (operator.input(position) for position in range(3))
    if operator.code not in layers.KINDS or source is None or weights is None:
        return
    maker = makers[weights].code if weights in makers else None
    converter_sparse = weights.sparsity or maker == Op.DENSIFY
    if (
        converter_sparse
        and source.type == TensorType.INT16
        and bias
        and bias.type != TensorType.INT64
    ):
        yield Finding(
            f"The converter's sparsity pass left an {bias.type_name} bias where int16x8 has "
            "int64, so outputs differ from the dense model's",
            _NO_SPARSITY,
        )
    if layers.has_refused_int4(operator):
        yield Finding(_refused_int4(operator), _REWRITE)
    if operator.code == Op.DEPTHWISE_CONV_2D and operator.inputs[2:] == [None]:
        yield Finding("Stock TFLM crashes on a depthwise layer whose bias is tensor -1", _REWRITE)
    if _from_variable(weights, makers):
        yield Finding(
            "The weights are still variables, as when pruning wrappers are left on the model, so "
            "they take arena and are worked out on each inference",
            "Call tfmot.sparsity.keras.strip_pruning before converting it",
            serious=False,
        )
    if maker == Op.DEQUANTIZE:
        cause = "DEQUANTIZE expands the weights to float32 in the arena on each inference"
        yield Finding(cause, _FULL_INT8, serious=False)
    activation = getattr(operator.options, "fusedActivationFunction", Activation.NONE)
    if activation in (Activation.TANH, Activation.SIGN_BIT):
        yield Finding(
            "TFLM accepts a fused TANH or SIGN_BIT, and applies nothing",
            "Make the activation an operator of its own",
        )
    scales = weights.quantization
    if weights.type in (TensorType.INT8, TensorType.INT4) and scales and scales.zero_point.any():
        yield Finding("TFLM's int8 kernels assume that the weights' zero point is 0", _FULL_INT8)
    if getattr(operator.options, "weightsFormat", 0):
        yield Finding("TFLM takes shuffled weights for plain ones", _FULL_INT8)
