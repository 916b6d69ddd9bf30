"""The accuracy gate of `check`: how much does a model lose against its reference?"""

from dataclasses import dataclass

from tflm_sparse.base.errors import SparseError
from tflm_sparse.budgets.budget import Budget
from tflm_sparse.compiler import load
from tflm_sparse.model import Model
from tflm_sparse.pruning import goals
from tflm_sparse.pruning.accuracy import Accuracy, Judge
from tflm_sparse.pruning.exercise import examine
from tflm_sparse.pruning.probe import prove_runs
from tflm_sparse.pruning.progress import silently
from tflm_sparse.run import samples


@dataclass(frozen=True)
class AccuracyCheck:
    passed: bool
    limit: float | None
    """The most points that may be lost."""
    ruin: tuple[str, ...]
    """The signs of a ruined model, which fail it with or without a limit."""
    measured: Accuracy
    """The accuracy, whose `dense` figures are the reference's and `pruned` ones the model's."""


def accuracy_gate(model: Model, budget: Budget) -> AccuracyCheck | None:
    """The model's accuracy against the reference, or None if the budget says nothing of it."""
    if budget.reference is None and budget.eval is None and budget.max_drop is None:
        return None
    if budget.reference is None or budget.eval is None:
        raise SparseError(
            "Accuracy is checked against the model from before pruning, on samples. "
            "Give both --reference and --eval, or their keys in the budget file."
        )
    reference, candidate = load.open_model(budget.reference), load.densified(model)
    if _ends(reference) != _ends(candidate):
        raise SparseError(
            f"The model maps {_ends(candidate)}, and {budget.reference} maps {_ends(reference)}. "
            "Give the model that it was made from as the reference."
        )
    is_float = all(tensor.dtype.kind == "f" for tensor in reference.inputs)
    tests = samples.load(budget.eval, candidate if is_float else reference, budget.pixels)
    prove_runs(candidate, tests.fed_to(candidate)[0])
    exercise = examine(reference, tests.fed_to(reference), silently)
    if exercise.faults:
        raise SparseError(exercise.complaint)
    measured, limit = Judge(exercise, silently)(candidate), budget.max_drop
    ruin = tuple(goals.ruin(measured, limit))
    passed = not ruin and (limit is None or measured.drop <= limit)
    return AccuracyCheck(passed, limit, ruin, measured)


def _ends(model: Model) -> str:
    """The shapes of the model's inputs and outputs."""
    sides = model.inputs, model.outputs
    return " to ".join(", ".join(str(tensor.shape) for tensor in side) for side in sides)
