"""What pruning did to a model's answers, as LiteRT computes them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tflm_sparse.model import Model
from tflm_sparse.pruning import operators, real
from tflm_sparse.pruning.exercise import Exercise
from tflm_sparse.pruning.moments import Spread
from tflm_sparse.pruning.probe import Probe
from tflm_sparse.pruning.progress import Track
from tflm_sparse.pruning.real import Array

_MOST_QUANTITIES = 16
"""Up to so many channels, such as a box's sides and its score, may each have their own unit."""
_LEAST_VARIANCE = 1e-6
"""A channel counts as varying by at least this share of the average one."""
_FLICKER = 0.2
"""Round each object, a map has places that a change in probability under this would flip."""


@dataclass(frozen=True)
class ClassRecall:
    """The share of one class that each model finds, in per cent.

    Without labels, the class's members are those that the dense model puts in it.
    """

    output: int
    number: int
    name: str | None
    samples: int
    dense: float
    pruned: float

    def __str__(self) -> str:
        return f"class {self.number}" + (f" ({self.name})" if self.name else "")


@dataclass(frozen=True)
class OutputAccuracy:
    """One output's figures, in per cent."""

    kind: Literal["classes", "values"]
    agreement: float
    """How often the top class is the dense model's. For values, 100 less the error."""
    error: float
    """The RMS change, as a share of the dense output's standard deviation between samples."""
    dense: float | None
    pruned: float | None
    """`dense` and `pruned` are top-1 accuracies, where the samples have labels for this output."""
    drop: float
    """The points of top-1 lost; without labels, of agreement; for values, the error."""


@dataclass(frozen=True)
class Accuracy:
    """A model's figures, in per cent. Each is that of its worst output."""

    samples: int
    agreement: float
    output_error: float
    dense: float | None
    pruned: float | None
    drop: float
    worst_class: ClassRecall | None
    """The class that loses most recall, if any loses some."""
    outputs: tuple[OutputAccuracy, ...]


class Judge:
    """Compares models with the dense one, on the samples numbered in `order` or else on all."""

    def __init__(self, exercise: Exercise, track: Track, order: Array | None = None) -> None:
        self._exercise, self._track = exercise, track
        self._order = range(len(exercise.samples)) if order is None else order.tolist()

    def __call__(self, pruned: Model) -> Accuracy:
        models, samples = (self._exercise.dense, pruned), self._exercise.samples
        runs = [(Probe(it, it.outputs), samples.fed_to(it), it.outputs) for it in models]
        tallies = [_Tally(self._exercise, position) for position in range(len(pruned.outputs))]
        for number in self._track(self._order, "Comparing with dense"):
            was, now = (
                [real.values(stored[output], output) for output in outputs]
                for probe, fed, outputs in runs
                for stored in [probe(*fed[number])]
            )
            for tally, old, new in zip(tallies, was, now, strict=True):
                tally.add(number, old.ravel(), new.ravel())
        outputs = tuple(tally.result() for tally in tallies)
        losses = [it for tally in tallies for it in tally.recalls() if it.pruned < it.dense]
        labelled = next((output for output in outputs if output.dense is not None), outputs[0])
        return Accuracy(
            samples=len(self._order),
            agreement=min(output.agreement for output in outputs),
            output_error=max(output.error for output in outputs),
            dense=labelled.dense,
            pruned=labelled.pruned,
            drop=max(output.drop for output in outputs),
            worst_class=max(
                losses, key=lambda it: (it.dense - it.pruned, it.samples), default=None
            ),
            outputs=outputs,
        )


class _Tally:
    """The running sums for one output."""

    def __init__(self, exercise: Exercise, position: int) -> None:
        self._position, self._reading = position, exercise.readings[position]
        self._background = exercise.backgrounds[position]
        labelled = exercise.labelled
        self._labels = labelled[1] if labelled and labelled[0] == position else None
        self._names = exercise.samples.class_names if self._labels is not None else ()
        self._spread, self._squares = Spread(), np.zeros(self._reading.output.size)
        self._agreed = self._decisions = 0
        self._samples, self._members = Counter[int](), Counter[int]()
        self._found = Counter[int](), Counter[int]()

    def add(self, number: int, was: Array, now: Array) -> None:
        self._spread.add(was)
        self._squares += (now.astype(np.float64) - was) ** 2
        if not self._reading.is_classes:
            return
        old, new = self._reading.top(was), self._reading.top(now)
        counted = (old != self._background) | (new != self._background)
        agreed = old == new
        if self._background is not None and self._reading.is_probability:
            agreed |= abs(now - was).reshape(len(old), -1).max(axis=1) < _FLICKER
        self._agreed += int(agreed[counted].sum())
        self._decisions += int(counted.sum())
        truth = old if self._labels is None else self._labels[number]
        self._members.update(members := real.counts(truth))
        self._samples.update(members.keys())
        for found, top in zip(self._found, (old, new), strict=True):
            found.update(real.counts(truth[top == truth]))

    def result(self) -> OutputAccuracy:
        error = self._error()
        if not self._reading.is_classes:
            return OutputAccuracy("values", max(100 - error, 0), error, None, None, error)
        agreement = 100 * self._agreed / self._decisions if self._decisions else 100.0
        if self._labels is None:
            return OutputAccuracy(
                "classes", agreement, error, None, None, round(100 - agreement, 9)
            )
        dense, pruned = (100 * found.total() / self._members.total() for found in self._found)
        return OutputAccuracy("classes", agreement, error, dense, pruned, round(dense - pruned, 9))

    def recalls(self) -> list[ClassRecall]:
        names = dict(enumerate(self._names))
        return [
            ClassRecall(self._position, number, names.get(number), self._samples[number], *shares)
            for number, count in sorted(self._members.items())
            for shares in [[100 * found[number] / count for found in self._found]]
        ]

    def _error(self) -> float:
        reading, spread = self._reading, self._spread
        has_one_unit = reading.is_classes or reading.is_probability
        channels = 1 if has_one_unit or reading.width > _MOST_QUANTITIES else reading.width
        squares, variances = (
            values.reshape(-1, channels).mean(axis=0)
            for values in (self._squares / spread.count, spread.variances)
        )
        least = _LEAST_VARIANCE * variances.mean() or spread.mean_square or 1
        error = np.mean(squares / variances.clip(max(least, real.step(reading.output) ** 2))) ** 0.5
        return 100 * float(np.nan_to_num(error, nan=np.inf, posinf=np.inf))


class LogitError:
    """A model's squared error in the logits, over their variance. Few samples give it steadily."""

    def __init__(self, dense: Model, inputs: Sequence[Sequence[Array]]) -> None:
        self._inputs = inputs
        self._dense = self._logits(dense)

    def __call__(self, pruned: Model) -> float:
        pairs = zip(self._dense, self._logits(pruned), strict=True)
        return float(sum(np.mean((now - was) ** 2) / (was.var() or 1) for was, now in pairs))

    def _logits(self, model: Model) -> list[Array]:
        tensors = operators.logits(model)
        probe = Probe(model, tensors)
        runs = [probe(*sample) for sample in self._inputs]
        return [real.values(np.array([run[t] for run in runs]), t) for t in tensors]
