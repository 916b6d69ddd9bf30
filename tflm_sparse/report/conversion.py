"""What `convert` reports."""

from dataclasses import dataclass, field
from pathlib import Path

from tflm_sparse.compiler.backends.stored import Stored
from tflm_sparse.compiler.conversion import Converted
from tflm_sparse.compiler.footprint import Footprint, Image
from tflm_sparse.compiler.plan import Plan
from tflm_sparse.compiler.program.fitting import Peak
from tflm_sparse.compiler.unhandled import UnhandledWeights
from tflm_sparse.ops.layers import Kind
from tflm_sparse.report.advice import Advice
from tflm_sparse.run.parity import Parity
from tflm_sparse.targets.cores import Target


@dataclass(frozen=True)
class LayerReport:
    """One Conv, depthwise or FullyConnected operator, after any dead channels have gone."""

    op_index: int
    subgraph: int
    type: str
    shape: tuple[int, ...]
    """The shape of the weights."""
    zeros: float | None
    """The share of the weights that are zero, or None if they are not a plain constant."""
    format: str
    """The format's label: "dense" for a builtin operator, and "packed" for ours with zeros kept."""
    dense_bytes: int
    bytes: int
    """The bytes of values and indices. Weights that layers share count for the first of them."""
    note: str
    dense_cycles: int
    cycles: int
    """The estimates for the stock kernel and for the result, in the target's unit; 0 if unknown."""


def layer_reports(result: Converted) -> tuple[LayerReport, ...]:
    operators = result.usage.operators if result.usage else ()
    cycles = {(op.subgraph, op.op_index): (op.dense_cycles, op.cycles) for op in operators}

    def report(stored: Stored) -> LayerReport:
        site, weights = stored.site, stored.site.operator.input(1)
        zeros = site.layer.zeros if site.layer else None
        place = site.op_index, site.subgraph, site.kind.name, weights.shape if weights else ()
        sizes, times = (
            (stored.dense_bytes, stored.bytes),
            cycles.get((site.subgraph, site.op_index), (0, 0)),
        )
        return LayerReport(*place, zeros, stored.format, *sizes, stored.reason, *times)

    return tuple(map(report, result.outcome.stored))


@dataclass(frozen=True)
class Flash:
    """File sizes in bytes. The three savings add up to `dense - converted`."""

    input: int
    dense: int
    """The input's size if it was an ordinary model, or else that of its dense equivalent."""
    converted: int
    sparsity: int
    """The bytes of the zeros that are not stored, less those of the indices."""
    dead_channels: int
    """The bytes of the weights and biases that went with dead channels."""
    container: int
    """The bytes saved on names, quantisation tables and whatever else is not weights."""
    kernel_code: int
    """What the model's sparse kernels add to a firmware for the target; an estimate."""


@dataclass(frozen=True)
class ArenaBytes:
    """The smallest arenas that allocate."""

    dense: int
    converted: int
    measured: bool
    """Whether TFLM allocated them. Otherwise they come from a model of its allocator."""


@dataclass(frozen=True)
class Images:
    """Whole firmware images: the user's original file on stock TFLM, and the converted one."""

    dense: Image
    converted: Image


@dataclass(frozen=True)
class PeakReport:
    """The largest tensor that is held whole where the arena is fullest."""

    op_index: int
    operator: str
    name: str | None
    shape: tuple[int, ...]
    type: str
    bytes: int
    role: str
    """The tensor's role: the model's "input" or "output", or the operator's "result"."""

    @staticmethod
    def of(peak: Peak) -> "PeakReport":
        tensor = peak.tensor
        figures = tensor.name, tensor.shape, tensor.type_name, tensor.nbytes
        return PeakReport(peak.op_index, peak.operator, *figures, peak.role)

    def __str__(self) -> str:
        inner = f"result of op {self.op_index} ({self.operator})"
        what = inner if self.role == "result" else f"model's {self.role}"
        shape = "x".join(map(str, self.shape))
        text = f"The {what} sets the peak: {self.type} {shape}, {self.bytes:,} B."
        if self.role != "result" and self.type == "float32":
            text += f" An int8 {self.role} would be {self.bytes * 3 // 4:,} B smaller."
        return text


@dataclass(frozen=True)
class Builtin:
    """An operator that is no layer, and is left to TFLM."""

    subgraph: int
    op_index: int
    type: str
    reason: str
    cycles: int


def left_builtin(result: Converted) -> tuple[Builtin, ...]:
    """The operators other than layers that are left to TFLM, if our kernels were asked for."""
    if not (result.usage and result.outcome.plan):
        return ()
    reasons = {operator.index: why for operator, why in result.outcome.declined.items()}
    return tuple(
        Builtin(op.subgraph, op.op_index, op.type, why, op.cycles)
        for op in result.usage.operators
        if not op.is_ours and op.type not in Kind.__members__
        for why in [
            "inside a subgraph" if op.subgraph else reasons.get(op.op_index, "gains too little")
        ]
    )


@dataclass(frozen=True)
class Speed:
    """Estimates for one inference on the target, where builtin operators use its stock library."""

    dense: int
    converted: int
    sparse_only: int
    """What `converted` would be if all that owes nothing to zeros had stayed builtin."""
    unit: str


@dataclass(frozen=True)
class Conversion:
    output: Path | None
    """The file that was written, or None if none was."""
    target: Target
    runtime: str
    optimize: str
    format: str
    layers: tuple[LayerReport, ...]
    zeros: float | None
    """The share of zeros in the dense model's Conv and FullyConnected weights."""
    flash: Flash
    image: Images | None
    arena: ArenaBytes | None
    """The arenas on the 64-bit host. It is None for LiteRT, as are `image` and `target_arena`."""
    target_arena: ArenaBytes | None
    peak: PeakReport | None
    """What sets the arena's size, or None unless the model has a program."""
    speed: Speed | None
    """The speeds, or None for the generic target, other runtimes and models that TFLM refuses."""
    builtin: tuple[Builtin, ...]
    parity: Parity | None
    """The check's result, or None if verification was turned off."""
    warnings: tuple[str, ...]
    data: bytes = field(repr=False)
    """The converted model."""
    plan: Plan | None = field(repr=False)
    """The plan with every option that was weighed, if `--runtime kernels` carried one out."""
    usage: Footprint | None = field(repr=False)
    mended: tuple[str, ...] = ()
    """What stock TFLM gets wrong in the input, and right in the result."""
    unhandled: tuple[UnhandledWeights, ...] = ()
    """The weights that stay as they are, whatever their zeros."""
    advice: tuple[Advice, ...] = ()
