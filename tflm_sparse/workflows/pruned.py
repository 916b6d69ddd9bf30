"""What `prune` reports."""

from dataclasses import dataclass, field
from pathlib import Path

from tflm_sparse.pruning.accuracy import Accuracy


@dataclass(frozen=True)
class PrunedLayer:
    """One Conv, depthwise or FullyConnected operator."""

    op_index: int
    subgraph: int
    type: str
    shape: tuple[int, ...]
    """Of the weights."""
    zeros_before: float | None
    zeros: float | None
    """None where the operator cannot be read as a layer."""
    spared: str
    """Why it was not pruned; empty if it was."""


@dataclass(frozen=True)
class Pruned:
    passed: bool
    missed: tuple[str, ...]
    """The goals that could not be met. The figures are then those of the closest result."""
    output: Path | None
    """None if nothing was written."""
    method: str
    """One of "magnitude", "refit" and "distilled"."""
    pattern: str
    zeros_before: float
    zeros: float
    """The share of zeros in all Conv and FullyConnected weights."""
    layers: tuple[PrunedLayer, ...]
    flash: int | None
    """With `max_flash`, the converted model and its sparse kernels, in bytes."""
    held_out: Accuracy | None
    """On calibration samples that no step learnt from."""
    evaluation: Accuracy | None
    warnings: tuple[str, ...]
    data: bytes = field(repr=False)
    """The pruned model, an ordinary dense one."""
