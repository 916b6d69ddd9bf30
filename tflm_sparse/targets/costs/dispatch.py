"""What TFLM and our operator spend around a program, as benchmarks/fit_dispatch.py measures it."""

from pathlib import Path

from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.costs import prices
from tflm_sparse.targets.costs.builtin import kernel_cycles

PRICES = Path(__file__).with_name("dispatch.json")


def dispatch_cycles(target: Target) -> int:
    """Returns an estimate for one of our operators, with the waits of `target.flash`."""
    if target.timing is None:
        return 0
    return kernel_cycles({target.timing: 1}, prices.read(PRICES)["cycles"], target.flash)
