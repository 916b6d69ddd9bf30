"""What one inference takes, gives and costs."""

from typing import Any

from numpy.typing import NDArray

from tflm_sparse.base.errors import SparseError
from tflm_sparse.compiler.opened import is_packed, opened
from tflm_sparse.model import Model, Operator
from tflm_sparse.packed.record import LayerRecord

Arrays = list[NDArray[Any]]
"""One array for each of a model's inputs, or outputs."""

_SLOWEST_RATE = 2e7  # multiplies a second; the reference kernels do many times as many
_GRACE_SECONDS = 5


def work(model: Model) -> int:
    """The multiplies in one inference, roughly, and rather too many than too few."""
    total = 0
    for operator in model.operators:
        if is_packed(operator):
            total += _packed_work(operator)
            continue
        weights = operator.input(1)
        for output in operator.outputs:
            channels = max(output.shape[-1:] or (1,)) or 1
            total += output.size * (1 + (weights.size // channels if weights else 0))
    return total


def _packed_work(operator: Operator) -> int:
    try:
        ours = opened(operator)
        records = ours.records if ours else []
    except SparseError:
        return 0  # Prepare refuses it.
    headers = [record.header for record in records if isinstance(record, LayerRecord)]
    multiplies = sum(h.geometry.pixels * h.rows * h.columns for h in headers)
    return multiplies + sum(record.shape.output.size for record in records)


def time_limit(model: Model, steps: int) -> float:
    """The CPU seconds after which a run counts as hung."""
    return _GRACE_SECONDS + steps * work(model) / _SLOWEST_RATE
