"""What pruning did to a model's answers, as LiteRT computes them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import Model, Tensor, TensorType
from tflm_sparse.pruning import operators, real
from tflm_sparse.pruning.probe import Probe
from tflm_sparse.pruning.progress import Track
from tflm_sparse.pruning.real import Array
from tflm_sparse.run.samples import Samples


@dataclass(frozen=True)
class Accuracy:
    """All in per cent, and of the model's first output. Classes lie along its last axis."""

    samples: int
    agreement: float
    """How often the pruned model's top class is the dense model's."""
    output_error: float
    """The RMS change over the dense output's standard deviation, for models without classes."""
    dense: float | None
    pruned: float | None
    """Top-1 accuracy, where the samples have labels."""

    @property
    def drop(self) -> float:
        """The points of accuracy lost or, without labels, of agreement."""
        if self.dense is None or self.pruned is None:
            return round(100 - self.agreement, 9)
        return round(self.dense - self.pruned, 9)


class Judge:
    """Compares pruned models with the dense one, on the samples numbered in `order`."""

    def __init__(self, dense: Model, samples: Samples, order: Array, track: Track) -> None:
        self._dense, self._samples, self._order, self._track = dense, samples, order, track
        self._output = dense.outputs[0]
        self._labels = None if samples.labels is None else _classes(samples.labels, self._output)

    def __call__(self, pruned: Model) -> Accuracy:
        probes = [(Probe(it, it.outputs[:1]), it.outputs[0]) for it in (self._dense, pruned)]
        totals = np.zeros(6)
        for number in self._track(self._order.tolist(), "Comparing with dense"):
            sample = self._samples[number]
            was, now = (real.values(probe(sample)[output], output) for probe, output in probes)
            old, new = _top(was, self._output), _top(now, self._output)
            label = -1 if self._labels is None else self._labels[number]
            terms = old == new, old == label, new == label, (now - was) ** 2, was, was**2
            totals += [np.mean(term, dtype=np.float64) for term in terms]
        agreement, dense, right, error, mean, square = map(float, totals / len(self._order))
        relative = 100 * (error / (square - mean**2 if square > mean**2 else 1)) ** 0.5
        top1 = (None, None) if self._labels is None else (100 * dense, 100 * right)
        return Accuracy(len(self._order), 100 * agreement, relative, *top1)


class LogitError:
    """A model's squared error in the logits, over their variance. Few samples give it steadily."""

    def __init__(self, dense: Model, inputs: Sequence[Array]) -> None:
        self._tensors, self._inputs = operators.logits(dense), inputs
        self._dense = self._logits(dense)

    def __call__(self, pruned: Model) -> float:
        pairs = zip(self._dense, self._logits(pruned), strict=True)
        return float(sum(np.mean((now - was) ** 2) / (was.var() or 1) for was, now in pairs))

    def _logits(self, model: Model) -> list[Array]:
        runs = list(map(Probe(model, self._tensors), self._inputs))
        return [real.values(np.array([run[t] for run in runs]), t) for t in self._tensors]


def _is_class_number(output: Tensor) -> bool:
    """Whether the model ends in an ARG_MAX of its own."""
    return output.type in (TensorType.INT32, TensorType.INT64)


def _width(output: Tensor) -> int:
    """The scores for each decision."""
    lengths = () if _is_class_number(output) else output.shape
    return next((length for length in reversed(lengths) if length > 1), 1)


def _top(scores: Array, output: Tensor) -> Array:
    """A lone score is the probability of class 1."""
    if _is_class_number(output):
        return scores.ravel()
    rows = scores.reshape(-1, _width(output))
    return np.asarray(rows.argmax(axis=1) if rows.shape[1] > 1 else rows[:, 0] > 0.5)


def _classes(labels: Array, output: Tensor) -> Array:
    """For each sample, its class numbers; from those, or from one-hot rows."""
    width, rows = _width(output), labels.reshape(len(labels), -1)
    if labels.dtype.kind in "biuf":
        if width > 1 and rows.shape[1] == output.size:
            return np.array([_top(row, output) for row in rows])
        count = np.inf if _is_class_number(output) else max(width, 2)
        whole = (rows == np.floor(rows)) & (rows >= 0) & (rows < count)
        if rows.shape[1] * width == output.size and whole.all():
            return rows
    raise SparseError(
        f"The labels in y ({labels.dtype}, shape {labels.shape}) do not suit an output of shape "
        f"{output.shape}. Give class numbers from 0 to {max(width, 2) - 1} or one-hot rows, "
        "or leave y out to measure agreement with the dense model."
    )
