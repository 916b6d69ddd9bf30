"""What `convert` reports."""

from dataclasses import dataclass, field
from pathlib import Path

from tflm_sparse.compiler.backends.stored import Stored
from tflm_sparse.compiler.diagnose import UnhandledWeights
from tflm_sparse.compiler.plan import Plan
from tflm_sparse.run.parity import Parity
from tflm_sparse.targets.cores import Target


@dataclass(frozen=True)
class LayerReport:
    """One Conv, depthwise or FullyConnected operator, after any dead channels have gone."""

    op_index: int
    subgraph: int
    type: str
    shape: tuple[int, ...]
    """Of the weights."""
    zeros: float | None
    """None where the weights are not a plain constant."""
    format: str
    """Is "dense" for a builtin operator, and "packed" for ours with the zeros stored too."""
    dense_bytes: int
    bytes: int
    """Values and indices. Weights that layers share count for the first of them."""
    note: str

    @staticmethod
    def of(stored: Stored) -> "LayerReport":
        site, weights = stored.site, stored.site.operator.input(1)
        zeros = site.layer.zeros if site.layer else None
        place = site.op_index, site.subgraph, site.kind.name, weights.shape if weights else ()
        sizes = stored.dense_bytes, stored.bytes
        return LayerReport(*place, zeros, stored.format, *sizes, stored.reason)


@dataclass(frozen=True)
class Flash:
    """File sizes in bytes. The three savings add up to `dense - converted`."""

    input: int
    dense: int
    """The input if it was an ordinary model, or else its dense equivalent."""
    converted: int
    sparsity: int
    """Zeros that are not stored, less the indices."""
    dead_channels: int
    """The weights and biases that went with them."""
    container: int
    """Names, quantisation tables and whatever else is not weights."""
    kernel_code: int
    """What the model's sparse kernels add to a firmware for the target; an estimate."""


@dataclass(frozen=True)
class ArenaBytes:
    """The smallest arenas that allocate on a 64-bit host."""

    dense: int
    converted: int
    measured: bool
    """Whether TFLM allocated them. Otherwise they come from a model of its allocator."""


@dataclass(frozen=True)
class Speed:
    """Estimates for one inference on the target, where builtin operators use CMSIS-NN."""

    dense: int
    converted: int
    sparse_only: int
    """As `converted`, had the "packed" layers, which owe nothing to zeros, stayed builtin."""
    unit: str


@dataclass(frozen=True)
class Conversion:
    output: Path | None
    """None if nothing was written."""
    target: Target
    runtime: str
    optimize: str
    format: str
    layers: tuple[LayerReport, ...]
    zeros: float | None
    """The share of zeros in the dense model's Conv and FullyConnected weights."""
    flash: Flash
    arena: ArenaBytes | None
    """None for LiteRT, which has no arena to size."""
    speed: Speed | None
    """None for the generic target, the other runtimes, and a model that TFLM cannot run."""
    parity: Parity | None
    """None if verification was turned off."""
    warnings: tuple[str, ...]
    data: bytes = field(repr=False)
    """The converted model."""
    plan: Plan | None = field(repr=False)
    """With every option that was weighed, if `--runtime kernels` carried one out."""
    mended: tuple[str, ...] = ()
    """What stock TFLM gets wrong in the input, and right in the result."""
    unhandled: tuple[UnhandledWeights, ...] = ()
    """The weights that stay as they are, whatever their zeros."""
