"""Whether each output of a model is classes or values, and which of them the labels are for."""

from collections.abc import Mapping
from dataclasses import dataclass
from textwrap import shorten

import numpy as np

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import Model, Op, Tensor, TensorType
from tflm_sparse.ops.layers import find
from tflm_sparse.pruning import operators, real
from tflm_sparse.pruning.moments import Spread
from tflm_sparse.pruning.real import Array
from tflm_sparse.run.samples import Samples

_CANCELLING_OUTPUTS, _CANCELLING_WEIGHTS = 0.1, 0.5
"""Logits compete, so they and their rows of weights nearly sum to a constant. The variance of the
sum, over that of independent terms, is then under these."""
_SMALLEST_RECONSTRUCTION = 32


@dataclass(frozen=True)
class Reading:
    """How one output is judged. Classes and channels lie along its last axis."""

    output: Tensor
    is_classes: bool
    is_probability: bool
    threshold: float = 0.5
    """A lone score above this is class 1."""

    @property
    def is_class_number(self) -> bool:
        """Whether the model ends in an ARG_MAX of its own."""
        return self.output.type in (TensorType.INT32, TensorType.INT64)

    @property
    def width(self) -> int:
        """How many scores each decision has."""
        lengths = () if self.is_class_number else self.output.shape
        return next((length for length in reversed(lengths) if length > 1), 1)

    @property
    def is_map(self) -> bool:
        """Whether a sample gets many decisions, as from a detector."""
        return self.output.size > self.width

    def top(self, scores: Array) -> Array:
        """The class of each decision."""
        rows = scores.reshape(-1, self.width)
        if self.width > 1:
            return np.asarray(rows.argmax(axis=1))
        return (rows[:, 0] if self.is_class_number else rows[:, 0] > self.threshold).astype(int)


def reading(model: Model, output: Tensor, spreads: Mapping[Tensor, Spread]) -> Reading:
    """The output as the graph and its values show it, without labels."""
    logits, closing = operators.closing(model, output)
    squashed = Op.LOGISTIC in closing
    is_probability = squashed or Op.SOFTMAX in closing
    threshold = 0.5 if is_probability or spreads[output].least > -1 else 0.0
    plain = Reading(output, False, is_probability, threshold)
    if plain.is_class_number or closing & {Op.SOFTMAX, Op.LOG_SOFTMAX}:
        is_classes = True
    elif squashed:
        is_classes = output.size == 1
    else:
        is_vector = output.size == plain.width > 1 and not _reconstructs(model, output)
        is_classes = is_vector and _compete(model, logits, spreads[output])
    return Reading(output, is_classes, is_probability, threshold)


def labelled(model: Model, readings: list[Reading], samples: Samples) -> tuple[int, Array] | None:
    """The first output that the labels suit, and each sample's classes in it.

    Returns None for no labels or the targets of a regression, and raises for any others.
    """
    if samples.labels is None:
        return None
    candidates = [it for it in readings if it.is_classes or not _reconstructs(model, it.output)]
    for it in sorted(candidates, key=lambda it: not it.is_classes):
        if (classes := _classes(samples, it)) is not None:
            return readings.index(it), classes
    is_one_each = samples.labels.size == len(samples)
    for it in candidates:
        if it.is_classes or (is_one_each and it.output.size == it.width > 1):
            names, count = samples.class_names, max(it.width, 2)
            listed = f"{len(names)} names ({shorten(', '.join(names), 200)})"
            given = listed if names else f"of shape {samples.labels.shape}"
            raise SparseError(
                f"The labels in {samples.path}, {given}, do not suit an output of shape "
                f"{it.output.shape}. Give class numbers from 0 to {count - 1}, one-hot rows or "
                f"{count} names, or leave them out to measure agreement with the dense model."
            )
    return None


def _classes(samples: Samples, reading: Reading) -> Array | None:
    """Each sample's class numbers, from numbers, names or one-hot rows; None if unsuitable."""
    assert samples.labels is not None
    rows, width, size = samples.labels.reshape(len(samples), -1), reading.width, reading.output.size
    count = np.inf if reading.is_class_number else max(width, 2)
    if rows.dtype.kind not in "biuf" or not (rows >= 0).all():
        return None
    if samples.class_names and not reading.is_class_number and len(samples.class_names) != count:
        return None
    if width > 1 and rows.shape[1] == size:
        is_one_hot = np.allclose(rows.reshape(-1, width).sum(axis=1), 1, atol=0.01)
        return np.array([reading.top(row) for row in rows]) if is_one_hot else None
    is_whole = ((rows == np.floor(rows)) & (rows < count)).all()
    return rows.astype(int) if rows.shape[1] * width == size and is_whole else None


def _reconstructs(model: Model, output: Tensor) -> bool:
    """Whether the output is like an input, as an autoencoder's is."""
    sizes = {tensor.size for tensor in model.inputs}
    return output.size >= _SMALLEST_RECONSTRUCTION and output.size in sizes


def _compete(model: Model, logits: Tensor, spread: Spread) -> bool:
    """Whether a vector from a last layer behaves as the logits of a softmax do."""
    layer = next((site.layer for site in find(model) if logits in site.operator.outputs), None)
    if layer is None or layer.activation:
        return False
    weights = real.weights(layer).astype(np.float64)
    return bool(
        spread.variance_of_sum < _CANCELLING_OUTPUTS * spread.variances.sum()
        or (weights.sum(axis=0) ** 2).sum() < _CANCELLING_WEIGHTS * (weights**2).sum()
    )
