"""What a pruned model is held to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tflm_sparse.pruning.accuracy import Accuracy, ClassRecall

Figures = Mapping[str, int]
"""Some or all of a converted model's "flash", "arena" and "cycles"."""

LEAST_AGREEMENT = 60
_LOST_RECALL, _TELLING_SAMPLES = 0.25, 5
"""A class with this many samples is lost if it keeps under this share of its recall."""


@dataclass(frozen=True)
class Goal:
    name: str
    """Which figure it is: "flash", "arena", "cycles" or "drop"."""
    limit: float
    result: float
    met: bool


def reached(
    limits: Figures, figures: Figures, max_drop: float | None, accuracy: Accuracy | None
) -> list[Goal]:
    results: list[tuple[str, float, float]] = [(k, it, figures[k]) for k, it in limits.items()]
    if max_drop is not None and accuracy:
        results.append(("drop", max_drop, accuracy.drop))
    return [Goal(name, limit, result, result <= limit) for name, limit, result in results]


def ruin(accuracy: Accuracy, max_drop: float | None) -> Iterator[str]:
    """The signs that the model is ruined, other than those which `max_drop` allows."""
    if max_drop is None and accuracy.agreement < LEAST_AGREEMENT:
        worst = min(accuracy.outputs, key=lambda output: output.agreement)
        if worst.kind == "values":
            yield f"its output error is {worst.error:.1f}%, which is over {100 - LEAST_AGREEMENT}%"
        else:
            yield (
                f"it agrees with the dense model in {worst.agreement:.1f}% of its answers, "
                f"which is under {LEAST_AGREEMENT}%"
            )
    elif (max_drop or 0) < 100 - LEAST_AGREEMENT and (it := accuracy.worst_class) and _is_lost(it):
        yield f"its recall of {it} falls from {it.dense:.0f}% to {it.pruned:.0f}%"


def _is_lost(recall: ClassRecall) -> bool:
    found = recall.samples * recall.dense / 100
    return found >= _TELLING_SAMPLES and recall.pruned < _LOST_RECALL * recall.dense
