"""What `prune` reports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tflm_sparse.compiler.unhandled import UnhandledWeights
from tflm_sparse.model import Model
from tflm_sparse.ops.layers import Site, find
from tflm_sparse.pruning import real
from tflm_sparse.pruning.accuracy import Accuracy
from tflm_sparse.pruning.goals import Goal
from tflm_sparse.pruning.recipe import Recipe
from tflm_sparse.pruning.scope import Part
from tflm_sparse.pruning.search import Candidate
from tflm_sparse.targets.cores import Target


@dataclass(frozen=True)
class PrunedLayer:
    """One Conv, depthwise or FullyConnected operator."""

    op_index: int
    subgraph: int
    type: str
    shape_before: tuple[int, ...]
    shape: tuple[int, ...]
    """The shape of the weights, which is smaller where channels were removed."""
    zeros_before: float | None
    zeros: float | None
    bits: int | None
    """The bits of a weight. Like the zeros, it is None if the layer cannot be read."""
    spared: str
    """Why it was given no zeros; empty if it was."""


@dataclass(frozen=True)
class Pruned:
    passed: bool
    missed: tuple[str, ...]
    """The missed goals, and any sign of ruin. The figures are then those of the closest result."""
    output: Path | None
    """The file that was written, or None if none was."""
    method: str
    """How the model was pruned: "magnitude", "refit" or "distilled"."""
    pattern: str
    bits: int
    """4 if any layer was rounded to four bits, and otherwise 8."""
    zeros_before: float
    zeros: float
    """The share of zeros in all Conv and FullyConnected weights."""
    layers: tuple[PrunedLayer, ...]
    unhandled: tuple[UnhandledWeights, ...]
    """The weights that were not touched, and that `zeros` leaves out."""
    target: Target
    goals: tuple[Goal, ...]
    flash: int | None
    arena: int | None
    cycles: int | None
    """The converted model's figures as `check` counts them, if any of the three has a limit."""
    held_out: Accuracy | None
    """The accuracy on calibration samples that no step learnt from."""
    evaluation: Accuracy | None
    warnings: tuple[str, ...]
    data: bytes = field(repr=False)
    """The pruned model, an ordinary dense one."""


def layers(dense: Model, candidate: Candidate, parts: Sequence[Part]) -> Iterator[PrunedLayer]:
    notes = {(p.site.subgraph, p.site.op_index): _why_spared(p, candidate.recipe) for p in parts}
    for was, now in zip(find(dense), find(candidate.model), strict=True):
        yield PrunedLayer(
            op_index=was.op_index,
            subgraph=was.subgraph,
            type=was.kind.name,
            shape_before=_shape(was),
            shape=_shape(now),
            zeros_before=was.layer.zeros if was.layer else None,
            zeros=now.layer.zeros if now.layer else None,
            bits=real.bits(now.layer) if now.layer else None,
            spared=notes.get((was.subgraph, was.op_index), was.reason or "depthwise"),
        )


def shortfall(goal: Goal, target: Target) -> str:
    if goal.name == "drop":
        return f"it loses {goal.result:.2f} points, and the limit is {goal.limit:g}"
    unit = target.unit if goal.name == "cycles" else f"B of {goal.name}"
    return f"it takes {goal.result:,} {unit}, and the limit is {goal.limit:,}"


def cautions(
    candidate: Candidate,
    bits: int | None,
    method: str,
    accuracy: Accuracy | None,
    unhandled: Sequence[UnhandledWeights],
) -> Iterator[str]:
    """What a reader of the figures alone would get wrong."""
    if not candidate.recipe.cuts:
        yield "Nothing was pruned: the model meets the request as it is, or no layer can help."
    elif method == "magnitude":
        unknown = "" if accuracy else "Accuracy was not measured. "
        yield f"{unknown}Pruning by magnitude alone can ruin a model; --calibration keeps far more."
    if bits == 4 and not candidate.recipe.four_bits:
        yield "No layer was rounded to four bits: each is tiny, spared, or has four already."
    yield from map(str, unhandled)
    if unhandled:
        handled = sum(site.layer.weights.nbytes for site in find(candidate.model) if site.layer)
        share = handled / (handled + sum(weights.bytes for weights in unhandled))
        yield f"The layers that can be pruned hold {share:.0%} of the bytes of the model's weights."


def _shape(site: Site) -> tuple[int, ...]:
    weights = site.operator.input(1)
    return weights.shape if weights else ()


def _why_spared(part: Part, recipe: Recipe) -> str:
    if part.operator in recipe.shares or part.spared:
        return part.spared
    if part.pinned is not None:
        return "as asked"
    return "zeros cost less in other layers" if recipe.shares else "no zeros were needed"
