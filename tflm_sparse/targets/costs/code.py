"""The flash that our kernels link."""

from collections.abc import Iterable

from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.costs import layers
from tflm_sparse.targets.costs.records import record_code_bytes
from tflm_sparse.targets.costs.runner import runner_code_bytes


def code_bytes(features: Iterable[str], target: Target, checks: bool = True) -> int:
    """An estimate of the flash that a build with these switches links.

    Without `checks` it leaves out the validators and the TFLM operator, as a standalone build does.
    """
    switches = frozenset(features)
    parts = layers.code_bytes, record_code_bytes, runner_code_bytes
    return sum(part(switches, target, checks) for part in parts)
