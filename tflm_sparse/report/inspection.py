"""What `inspect` reports. Cycles are estimates in the target's unit, and 0 if it has none."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tflm_sparse.base.choices import FORMAT_NAMES
from tflm_sparse.compiler.diagnose import Finding
from tflm_sparse.compiler.parts import PARTS
from tflm_sparse.compiler.plan import objective
from tflm_sparse.compiler.unhandled import UnhandledWeights
from tflm_sparse.packed.formats.matrix import Array
from tflm_sparse.report.advice import Advice
from tflm_sparse.report.conversion import ArenaBytes, Builtin, Flash, Images, PeakReport, Speed
from tflm_sparse.report.memory import LiveBytes
from tflm_sparse.report.pattern import Pattern
from tflm_sparse.targets.cores import Target

FORMATS = ("dense", "packed", *FORMAT_NAMES[1:])


@dataclass(frozen=True)
class Candidate:
    """One way to store a layer once its dead channels have gone."""

    format: str
    """The --format name; "dense" is the builtin operator, and "packed" ours with zeros kept."""
    label: str
    """The format with its parameters, such as "csr4" or "block 1x4"."""
    bytes: int
    """The estimated bytes in the file, of weights, indices, bias and scales."""
    cycles: int
    chosen: bool


@dataclass(frozen=True)
class LayerInspection:
    subgraph: int
    op_index: int
    type: str
    name: str
    """The name of the layer's output tensor."""
    shape: tuple[int, ...]
    zeros: float | None
    pattern: Pattern | None
    """The shape of its zeros, or None if the weights are not a constant that can be converted."""
    stored: str
    """Its format in the file that was inspected."""
    choice: str
    """Its format after `convert`."""
    reason: str
    dense_bytes: int
    bytes: int
    """The bytes of its constants and tables in the dense file, and after `convert`."""
    dense_cycles: int
    cycles: int
    candidates: tuple[Candidate, ...]
    weights: Array | None = field(repr=False, compare=False)

    @property
    def place(self) -> str:
        return f"{self.subgraph}:{self.op_index}" if self.subgraph else str(self.op_index)

    @property
    def runner_up(self) -> Candidate | None:
        """The format that the planner's objective ranks next, for this layer by itself."""
        others = [each for each in self.candidates if not each.chosen]
        return min(
            others, key=lambda c: objective.value(c.cycles, c.bytes, "balanced"), default=None
        )

    def candidate(self, format: str) -> Candidate | None:
        """The chosen variant of a format, or else its smallest."""
        variants = [each for each in self.candidates if each.format == format]
        return min(variants, key=lambda each: (not each.chosen, each.bytes), default=None)


@dataclass(frozen=True)
class Inspection:
    name: str
    target: Target
    converted_for: str | None
    """The --runtime whose form the file has already."""
    zeros: float | None
    layers: tuple[LayerInspection, ...]
    parts: Mapping[str, int]
    """Where the file's bytes go."""
    converted_parts: Mapping[str, int]
    """Where they would go after `convert`."""
    flash: Flash | None
    """This and the next seven are what `convert` would report: None or empty if it would refuse."""
    image: Images | None
    arena: ArenaBytes | None
    target_arena: ArenaBytes | None
    peak: PeakReport | None
    speed: Speed | None
    builtin: tuple[Builtin, ...]
    advice: tuple[Advice, ...]
    memory: tuple[LiveBytes, ...]
    """The live bytes at each operator, estimated for the target."""
    limits: tuple[str, ...]
    """Why the gain is not larger."""
    hazards: tuple[Finding, ...]
    html: Path | None
    unhandled: tuple[UnhandledWeights, ...] = ()
    """The weights that no command shrinks. `limits` names them too."""

    @property
    def formats(self) -> list[str]:
        """The formats that can hold at least one layer."""
        return [name for name in FORMATS if any(layer.candidate(name) for layer in self.layers)]

    @property
    def part_names(self) -> list[str]:
        return [part for part in PARTS if part in self.parts or part in self.converted_parts]
