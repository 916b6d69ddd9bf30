"""The calls that register a model's operators with a MicroMutableOpResolver."""

import re
from dataclasses import dataclass

from tflm_sparse.model import Model, Op, support
from tflm_sparse.model.tflite import names
from tflm_sparse.packed import OP_NAME
from tflm_sparse.targets.registrations import HAVE_INT8_ONLY, INT8_ONLY, registrations

# The methods that are not "Add" and the operator's name in title case, or its name less "Signal".
_METHODS = {
    "BATCH_MATMUL": "BatchMatMul",
    "CUMSUM": "CumSum",
    "PADV2": "PadV2",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
    "TFLM_DECODE": "Decode",
    "TFLite_Detection_PostProcess": "DetectionPostprocess",
    "ethos-u": "EthosU",
}
_BUILTINS = [names(Op)[code] for code in support.BUILTINS]


@dataclass(frozen=True)
class Resolver:
    calls: tuple[str, ...]
    """The registering calls, as C++ expressions on a variable named `resolver`."""
    foreign: tuple[str, ...]
    """Custom operators that the firmware must register itself."""
    keys: tuple[str, ...]
    """For each operator, the C++ argument with which FindOp() finds it."""

    @property
    def slots(self) -> int:
        return max(1, len(self.calls) + len(self.foreign))


def resolver_for(model: Model) -> Resolver:
    chosen = registrations(model.operators)
    calls = {name: registering_call(chosen[name]) for name in sorted(chosen)}
    return Resolver(
        tuple(call for call in calls.values() if call),
        tuple(name for name, call in calls.items() if not call),
        tuple(map(_key, calls)),
    )


def resource_variables(model: Model) -> int:
    """How many resource variables the interpreter must be given room for."""
    handles = [operator.options for operator in model.operators if operator.code == Op.VAR_HANDLE]
    return len({(getattr(h, "container", None), getattr(h, "sharedName", None)) for h in handles})


def registering_call(registration: str) -> str | None:
    """Returns the C++ that makes a registration, or None for an unknown custom operator."""
    name = registration.removesuffix(INT8_ONLY)
    if registration == OP_NAME:
        return "tflm_sparse::AddOps(resolver)"
    if name != registration and name not in HAVE_INT8_ONLY:
        return None
    if name not in (*_BUILTINS, *support.CUSTOM, *_METHODS):
        return None
    regular = name.title().replace("_", "") if name.isupper() else name.removeprefix("Signal")
    method = _METHODS.get(name, regular)
    return f"resolver.Add{method}({f'Register_{registration}()' if name != registration else ''})"


def _key(name: str) -> str:
    if name in _BUILTINS:
        return f"BuiltinOperator_{name}"
    data = name.encode(errors="surrogateescape")
    return '"' + re.sub(rb"\W", lambda byte: b"\\%03o" % ord(byte[0]), data).decode() + '"'
