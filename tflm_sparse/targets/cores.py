"""The cores that a model can be tuned for."""

from dataclasses import dataclass
from typing import Literal

from tflm_sparse.base.errors import require_choice

Family = Literal["portable", "dsp", "helium"]


@dataclass(frozen=True)
class Target:
    name: str
    code: int
    """Stored in converted models, so it never changes."""
    family: Family
    """Which of the inner loops in custom_ops/kernels the core runs."""
    timing: str | None
    """The core whose timing stands for this one, or None if nothing is known of its speed."""
    unit: Literal["cycles", "instructions"] = "cycles"


TARGETS = {
    target.name: target
    for target in (
        Target("generic", 0, "portable", None),
        Target("cortex-m0plus", 1, "portable", "cortex-m0plus", "instructions"),
        Target("cortex-m3", 2, "portable", "cortex-m3", "instructions"),
        Target("cortex-m4", 3, "dsp", "cortex-m4"),
        Target("cortex-m7", 4, "dsp", "cortex-m4"),
        Target("cortex-m33", 5, "dsp", "cortex-m4"),
        Target("cortex-m55", 6, "helium", "cortex-m55"),
    )
}
DEFAULT_TARGET = TARGETS["cortex-m4"]


def target_named(name: str) -> Target:
    require_choice("target", name, TARGETS)
    return TARGETS[name]
