"""The lines in which `prune` and `check` compare a model's answers with another's."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tflm_sparse.cli.output import counted

if TYPE_CHECKING:
    from tflm_sparse.pruning.accuracy import Accuracy


def figures(accuracy: "Accuracy") -> Iterator[tuple[str, str, str]]:
    """Each line's label, value and note."""
    names = [
        f"output {number}: " * (len(accuracy.outputs) > 1)
        for number in range(len(accuracy.outputs))
    ]
    for name, output in zip(names, accuracy.outputs, strict=True):
        if output.dense is not None:
            yield "top-1", f"{output.dense:.1f}% -> {output.pruned:.1f}%", name.rstrip(": ")
        if output.kind == "classes":
            yield "agrees", f"{output.agreement:.1f}%", f"{name}output error {output.error:.1f}%"
        else:
            yield "error", f"{output.error:.1f}%", f"{name}judged as values, not classes"
    if worst := accuracy.worst_class:
        members = counted(worst.samples, "sample")
        note = f"{names[worst.output]}{worst} loses most, of {members}"
        yield "recall", f"{worst.dense:.1f}% -> {worst.pruned:.1f}%", note
