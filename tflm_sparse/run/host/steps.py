"""What one inference takes, gives and costs."""

from typing import Any

from numpy.typing import NDArray

from tflm_sparse.model import Model

Arrays = list[NDArray[Any]]
"""One array for each of a model's inputs, or outputs."""

_SLOWEST_RATE = 2e7  # multiplies a second; the reference kernels do many times as many
_GRACE_SECONDS = 5


def work(model: Model) -> int:
    """Roughly, and rather too many than too few, the multiplies in one inference."""
    total = 0
    for operator in model.operators:
        weights = operator.input(1)
        for output in operator.outputs:
            channels = max(output.shape[-1:] or (1,)) or 1
            total += output.size * (1 + (weights.size // channels if weights else 0))
    return total


def time_limit(model: Model, steps: int) -> float:
    """The CPU seconds after which a run counts as hung."""
    return _GRACE_SECONDS + steps * work(model) / _SLOWEST_RATE
