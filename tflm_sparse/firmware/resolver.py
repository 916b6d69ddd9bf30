"""The calls that register a model's operators with a MicroMutableOpResolver."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tflm_sparse.model import Model, Op, Operator, TensorType, support
from tflm_sparse.packed import OP_NAME

# Where the method is not "Add" and the operator's name in title case, or its name less "Signal".
_METHODS = {
    "BATCH_MATMUL": "BatchMatMul",
    "CUMSUM": "CumSum",
    "PADV2": "PadV2",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
    "TFLM_DECODE": "Decode",
    "TFLite_Detection_PostProcess": "DetectionPostprocess",
    "ethos-u": "EthosU",
}
# Every supported TFLM has int8-only registrations of these, which link about half the code.
_INT8_REGISTRATIONS = {
    Op.ADD,
    Op.AVERAGE_POOL_2D,
    Op.CONV_2D,
    Op.DEPTHWISE_CONV_2D,
    Op.FULLY_CONNECTED,
    Op.MAX_POOL_2D,
    Op.SOFTMAX,
}


@dataclass(frozen=True)
class Resolver:
    calls: tuple[str, ...]
    """C++ expressions on a variable named `resolver`."""
    foreign: tuple[str, ...]
    """Custom operators that the firmware must register itself."""

    @property
    def slots(self) -> int:
        return max(1, len(self.calls) + len(self.foreign))


def resolver_for(model: Model) -> Resolver:
    groups = defaultdict(list)
    for operator in model.operators:
        groups[operator.name].append(operator)
    calls = {name: _call(groups[name]) for name in sorted(groups)}
    return Resolver(
        tuple(call for call in calls.values() if call),
        tuple(name for name, call in calls.items() if not call),
    )


def resource_variables(model: Model) -> int:
    """How many the interpreter must be given room for."""
    handles = [operator.options for operator in model.operators if operator.code == Op.VAR_HANDLE]
    return len({(getattr(h, "container", None), getattr(h, "sharedName", None)) for h in handles})


def _call(operators: Sequence[Operator]) -> str | None:
    code, name = operators[0].code, operators[0].name
    if name == OP_NAME:
        return "tflm_sparse::AddOps(resolver)"
    if code == Op.CUSTOM and name not in (*support.CUSTOM, *_METHODS):
        return None
    regular = name.title().replace("_", "") if name.isupper() else name.removeprefix("Signal")
    method = _METHODS.get(name, regular)
    int8 = code in _INT8_REGISTRATIONS and all(map(_is_int8, operators))
    return f"resolver.Add{method}({f'Register_{name}_INT8()' if int8 else ''})"


def _is_int8(operator: Operator) -> bool:
    tensors = [*operator.inputs[:2], *operator.outputs]
    return all(tensor and tensor.type == TensorType.INT8 for tensor in tensors)
