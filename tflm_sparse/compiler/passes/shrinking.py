"""Runs the passes that remove work, and keeps only what is proved to change no output."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tflm_sparse.compiler.passes.dead_channels import remove_dead_channels
from tflm_sparse.compiler.passes.identities import drop_identities
from tflm_sparse.compiler.passes.proof import Proof
from tflm_sparse.compiler.passes.transposes import cancel_transposes
from tflm_sparse.model import Model

_MOST_VALUES = 1 << 26
"""The most activation values of a model that is shrunk. The proof keeps several bytes for each."""
_DEAD_CHANNELS = "Removing dead channels"

Arena = Callable[[Model], int]


@dataclass(frozen=True)
class Shrunk:
    model: Model
    """An ordinary model with the same layers in order; the given one if nothing changed."""
    dead_channel_bytes: int = 0
    """The bytes of the weights and biases that went with dead channels."""
    dropped: tuple[str, ...] = ()
    """A sentence for each rewrite that failed its proof and was left out."""


def shrink(dense: Model, arena: Arena | None = None) -> Shrunk:
    """A normalised model without its identities, needless transposes and dead channels.

    `dense` stays as it is, and operators that survive keep their `index`. Given `arena`, which
    measures a model, no rewrite makes that larger. An offline memory plan fixes when each tensor
    lives, so a model that has one loses only dead channels.
    """
    if sum(tensor.size for tensor in dense.tensors if tensor.data is None) > _MOST_VALUES:
        return Shrunk(dense)
    proof = Proof(dense)
    result = _apply(dense, arena, None)
    if result.model is dense or not proof.difference(result.model):
        return result
    return _apply(dense, arena, proof)


def _apply(dense: Model, arena: Arena | None, proof: Proof | None) -> Shrunk:
    """Runs each pass on a copy, and keeps what gains. With `proof`, each is checked by itself."""
    limit = arena(dense) if arena else 0
    fits = (lambda model: arena(model) <= limit) if arena else None
    steps: dict[str, Callable[[Model], int]] = {}
    if all(tensor.arena_offset is None for tensor in dense.tensors):
        steps = {"Dropping identities": _drop_identities, "Merging transposes": cancel_transposes}
    steps[_DEAD_CHANNELS] = lambda model: remove_dead_channels(model, fits)
    result = Shrunk(dense)
    for name, step in steps.items():
        trial = result.model.copy()
        if not (gain := step(trial)) or (fits and not fits(trial)):
            continue
        if proof and (difference := proof.difference(trial)):
            place = f" at op {difference.operator.index}" if difference.operator else ""
            sentence = f"{name} could not be proved exact{place}, and was left out."
            result = replace(result, dropped=(*result.dropped, sentence))
        else:
            result = Shrunk(trial, gain if name == _DEAD_CHANNELS else 0, result.dropped)
    return result


def _drop_identities(model: Model) -> int:
    count = len(model.operators)
    for subgraph in model.subgraphs:
        drop_identities(subgraph)
    return count - len(model.operators)
