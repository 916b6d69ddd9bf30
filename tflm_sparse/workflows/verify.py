"""`verify`: does a converted model compute what the dense one does?"""

from dataclasses import dataclass

from tflm_sparse import diagnose, load, samples
from tflm_sparse.errors import SparseError
from tflm_sparse.files import StrPath
from tflm_sparse.layers import KINDS
from tflm_sparse.model import Model, Operator, Source, read
from tflm_sparse.parity import Parity, compare


@dataclass(frozen=True)
class Verification:
    passed: bool
    parity: Parity


def verify(dense: Source, sparse: Source, data: StrPath | None = None) -> Verification:
    """Compares the models layer by layer and as a whole, also on the samples in `data`.

    A difference is a result, whose `parity.mismatch` names the first layer that has one. The
    models may come in either order.
    """
    first, candidate = sorted([read(dense), read(sparse)], key=_how_converted)
    reference = load.densified(first)
    parity = compare(reference, candidate, samples.for_model(data, reference))
    if not (parity.mismatch or parity.layers or parity.inputs):
        causes = " ".join(map(str, diagnose.obstacles(reference))) or f"{parity.not_run}."
        raise SparseError(f"Neither the whole model nor any of its layers could be run. {causes}")
    return Verification(parity.mismatch is None, parity)


def _how_converted(model: Model) -> tuple[int, bool]:
    """Sorts first the model that still has its dead channels, or else the ordinary one."""
    channels = sum(sum(op.outputs[0].shape[-1:]) for op in model.operators if _is_layer(op))
    return -channels, load.converted_for(model) is not None


def _is_layer(operator: Operator) -> bool:
    return bool(operator.outputs) and (operator.code in KINDS or load.is_packed(operator))
