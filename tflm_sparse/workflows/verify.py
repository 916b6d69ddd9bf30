"""`verify`: does a converted model compute what the dense one does?"""

from dataclasses import dataclass

from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.files import StrPath
from tflm_sparse.compiler import diagnose, load
from tflm_sparse.model import Model, Source, read
from tflm_sparse.ops.layers import KINDS
from tflm_sparse.run import samples
from tflm_sparse.run.host.library import library
from tflm_sparse.run.parity import Parity, compare


@dataclass(frozen=True)
class Verification:
    passed: bool
    parity: Parity


def verify(
    dense: Source, sparse: Source, data: StrPath | None = None, pixels: str | None = None
) -> Verification:
    """Compares the models layer by layer and as a whole, also on the samples in `data`.

    A difference is a result, whose `parity.mismatch` names the first layer that has one. The
    models may come in either order.
    """
    first, candidate = sorted([read(dense), read(sparse)], key=_how_converted)
    reference = load.densified(first)
    parity = compare(reference, candidate, samples.for_model(data, reference, pixels))
    if not (parity.mismatch or parity.layers or parity.inputs):
        causes = " ".join(map(str, diagnose.obstacles(reference)))
        if not causes:
            library()  # Where it was not built, this raises with the remedy.
            causes = f"The reason: {parity.not_run}."
        raise SparseError(f"Neither the whole model nor any of its layers could be run. {causes}")
    return Verification(parity.mismatch is None, parity)


def _how_converted(model: Model) -> tuple[int, bool]:
    """Sorts first the model that still has its dead channels, or else the ordinary one."""
    try:
        operators = load.seen_through(model).model.operators
    except SparseError:
        return 0, True  # The comparison says what is wrong with it.
    outputs = (op.outputs[0] for op in operators if op.code in KINDS)
    return -sum(sum(output.shape[-1:]) for output in outputs), load.converted_for(model) is not None
