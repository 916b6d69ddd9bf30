"""Do the samples exercise the dense model? If not, a ruined model would agree with it on them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import Activation, Model, Op, Tensor, TensorType
from tflm_sparse.ops.layers import find
from tflm_sparse.pruning import operators, readings, real
from tflm_sparse.pruning.moments import Spread
from tflm_sparse.pruning.probe import Probe, prove_runs
from tflm_sparse.pruning.progress import Track
from tflm_sparse.pruning.readings import Reading
from tflm_sparse.pruning.real import Array
from tflm_sparse.run.parity.inputs import has_state
from tflm_sparse.run.samples import Samples

_WATCHED_SAMPLES = 256
_NEAR_CHANCE, _CLEAR_OF_CHANCE = 0.3, 0.5
"""Thresholds on how far the dense model's accuracy gets on the way from chance to 100%."""
_QUIET_LOGITS, _QUIET_SHARE, _WILD_LOGITS = 0.5, 0.25, 150
"""Trained logits vary by a few units. Quiet ones also vary by under this share of their size."""
_STILL_VALUES = 1e-4
_SAMPLES_A_CLASS, _ENOUGH_CLASSES, _FEWEST_OTHERS = 5, 20, 3
_LEAST_USED = {TensorType.INT8: 0.25, TensorType.INT16: 0.03}
"""The share of its recorded range that a typical layer reaches. Int16 ones keep headroom."""
_MOST_SATURATED, _MOST_CLIPPED = 0.1, 0.25


@dataclass(frozen=True, eq=False)
class Exercise:
    """What the dense model makes of some samples."""

    dense: Model
    samples: Samples
    readings: list[Reading]
    backgrounds: list[int | None]
    """The class that fills most of each output that is a map of classes, if one does."""
    labelled: tuple[int, Array] | None
    """The output that the labels are for, and each sample's classes."""
    is_unusual: Array
    """Whether each sample gets an answer other than the commonest."""
    faults: list[str]
    """What shows that the samples do not exercise the model."""

    @property
    def complaint(self) -> str:
        return (
            f"The {len(self.samples):,} samples in {self.samples.path} do not exercise the dense "
            f"model: {'; '.join(self.faults)}. Give real samples of every class, preprocessed as "
            "in training."
        )


def examine(
    dense: Model,
    samples: Samples,
    track: Track,
    known: Exercise | None = None,
    needs_labels: bool = True,
) -> Exercise:
    """Runs the dense model. Outputs that are `known` to be classes stay so.

    Labels that suit no output are refused if it `needs_labels`, and are otherwise ignored.
    """
    prove_runs(dense, samples[0])
    watch = _Watch(dense, samples)
    found = [readings.reading(dense, output, watch.spreads) for output in dense.outputs]
    if known:
        found = [
            old if old.is_classes else new for old, new in zip(known.readings, found, strict=True)
        ]
    try:
        labelled = readings.labelled(dense, found, samples)
    except SparseError:
        if needs_labels:
            raise
        labelled = None
    if labelled:
        found[labelled[0]] = replace(found[labelled[0]], is_classes=True)
    votes = _Votes(dense, samples, found, labelled, track)
    skill = votes.skill()
    faults = ["they are all the same"] * (len(watch.distinct) == 1) + [*votes.faults()]
    if skill is None or skill < _CLEAR_OF_CHANCE:
        faults += [*watch.output_faults(found), *watch.range_faults()]
    backgrounds = [votes.background(reading) for reading in found]
    return Exercise(dense, samples, found, backgrounds, labelled, votes.unusual(), faults)


class _Watch:
    """The values of the outputs and activations, on a spread of the samples."""

    def __init__(self, dense: Model, samples: Samples) -> None:
        self._logits = {output: operators.closing(dense, output)[0] for output in dense.outputs}
        sites = [site for site in find(dense) if not site.subgraph and site.layer]
        self._layers = {
            site.operator.outputs[0]: site.layer
            for site in sites
            if site.layer and site.layer.quantization
        }
        self._quantisers = [
            operator
            for operator in dense.subgraphs[0].operators
            if operator.code == Op.QUANTIZE and operator.inputs[0] in dense.inputs
        ]
        self.spreads = {tensor: Spread() for tensor in (*self._logits, *self._logits.values())}
        self._ends: dict[Tensor, tuple[float, float]] = {}
        self._saturated = dict.fromkeys(self._layers, 0.0)
        self._clipped, self.distinct = 0.0, set[int]()
        count = len(samples) if has_state(dense) else min(len(samples), _WATCHED_SAMPLES)
        probe = Probe(dense, [*self.spreads, *self._layers])
        for number in sorted(np.random.default_rng(0).permutation(len(samples))[:count].tolist()):
            sample = samples[number]
            self.distinct.add(hash(tuple(values.tobytes() for values in sample)))
            self._add(probe(*sample), 1 / count)

    def _add(self, stored: dict[Tensor, Array], weight: float) -> None:
        for tensor, spread in self.spreads.items():
            spread.add(real.values(stored[tensor], tensor))
        for tensor in self._layers:
            values, (low, high) = stored[tensor], self._ends.get(tensor, (np.inf, -np.inf))
            self._ends[tensor] = min(low, int(values.min())), max(high, int(values.max()))
            self._saturated[tensor] += weight * np.mean(values == np.iinfo(values.dtype).max)
        for operator in self._quantisers:
            source, output = operator.tensors
            (low, high), step = operators.limits(operator), output.affine[0]
            values = real.values(stored[source], source)
            self._clipped += weight * np.mean((values < low - step) | (values > high + step))

    def output_faults(self, found: Sequence[Reading]) -> Iterator[str]:
        """Yields a fault unless some output is lively. The others may be constants and counts."""
        if not all(np.isfinite(spread.variances).all() for spread in self.spreads.values()):
            yield "its outputs are not finite"
        elif all(faults := [self._output_fault(reading) for reading in found]):
            yield from faults[:1]

    def _output_fault(self, reading: Reading) -> str:
        logits = self._logits[reading.output]
        spread = self.spreads[logits]
        deviation, size = spread.variances.mean() ** 0.5, spread.mean_square**0.5
        are_logits = reading.is_classes or reading.is_probability
        least = min(_QUIET_LOGITS, _QUIET_SHARE * size) if are_logits else _STILL_VALUES * size
        if deviation <= max(least, real.step(logits) / 2):
            return f"its outputs hardly vary, by {deviation:.2g} where their size is {size:.3g}"
        if are_logits and not reading.is_class_number and deviation > _WILD_LOGITS:
            return f"its logits vary by {deviation:.0f}, far more than trained ones do"
        return ""

    def range_faults(self) -> Iterator[str]:
        if self._clipped > _MOST_CLIPPED * max(len(self._quantisers), 1):
            share = self._clipped / len(self._quantisers)
            yield f"{share:.0%} of their values lie outside its input's recorded range"
        if not self._layers:
            return
        used = {t: (high - low) / 256**t.dtype.itemsize for t, (low, high) in self._ends.items()}
        if np.median([share / _LEAST_USED[t.type] for t, share in used.items()]) < 1:
            typical = np.median([*used.values()])
            yield f"a typical layer's activations reach {typical:.0%} of their recorded range"
        unbounded = [
            self._saturated[tensor]
            for tensor, layer in self._layers.items()
            if layer.activation in (Activation.NONE, Activation.RELU)
        ]
        if 2 * len(unbounded) > len(self._layers) and np.median(unbounded) > _MOST_SATURATED:
            yield f"{np.median(unbounded):.0%} of a typical layer's activations exceed their range"


class _Votes:
    """The dense model's decisions on all the samples, since a class may be rare."""

    def __init__(
        self,
        dense: Model,
        samples: Samples,
        found: Sequence[Reading],
        labelled: tuple[int, Array] | None,
        track: Track,
    ) -> None:
        self._count, self._right = len(samples), 0
        self._answers = {reading: Counter[int]() for reading in found if reading.is_classes}
        self._labelled = found[labelled[0]] if labelled else None
        self._labels = labelled[1] if labelled else None
        self._summaries: list[tuple[int, ...]] = []
        probe = Probe(dense, [reading.output for reading in self._answers])
        for number in track(range(self._count), "Checking the samples") if self._answers else ():
            stored, seen = probe(*samples[number]), list[int]()
            for reading, answers in self._answers.items():
                top = reading.top(real.values(stored[reading.output], reading.output))
                answers.update(counts := real.counts(top))
                seen += counts
                if reading is self._labelled and self._labels is not None:
                    self._right += int((top == self._labels[number]).sum())
            self._summaries.append(tuple(seen))

    def skill(self) -> float | None:
        """Cohen's kappa against the labels, if they have more than one class."""
        if self._labels is None or not np.ptp(self._labels):
            return None
        return (self._right / self._labels.size - self._chance()) / (1 - self._chance())

    def _chance(self) -> float:
        assert self._labelled and self._labels is not None
        answers, labels = self._answers[self._labelled], real.counts(self._labels)
        return sum(answers[label] * count for label, count in labels.items()) / self._labels.size**2

    def faults(self) -> Iterator[str]:
        skill = self.skill()
        if self._labels is not None and skill is not None:
            right, chance = self._right / self._labels.size, self._chance()
            doubt = (right * (1 - right) / self._count) ** 0.5 / (1 - chance)
            if skill + doubt < _NEAR_CHANCE:
                yield f"it gets {right:.0%} of the labels right, near chance ({chance:.0%})"
        if not self._answers:
            return
        reading, answers = max(self._answers.items(), key=lambda pair: len(pair[1]))
        expected = min(reading.width, self._count / _SAMPLES_A_CLASS, _ENOUGH_CLASSES)
        is_proven = skill is not None and skill >= _CLEAR_OF_CHANCE
        [(commonest, count)] = answers.most_common(1)
        if (others := answers.total() - count) < min(_FEWEST_OTHERS, self._count / 100):
            stray = f", but for {others} of its {answers.total():,} answers" * bool(others)
            yield f"it sees one class only in them, class {commonest}{stray}"
        elif len(answers) < expected / 2 and not (reading.is_map or is_proven):
            yield f"it sees only {len(answers)} of its {reading.width:,} classes in them"

    def background(self, reading: Reading) -> int | None:
        if not (reading.is_classes and reading.is_map):
            return None
        [(commonest, count)] = (answers := self._answers[reading]).most_common(1)
        return commonest if 2 * count > answers.total() else None

    def unusual(self) -> Array:
        usual = {summary for summary, _ in Counter(self._summaries).most_common(1)}
        return np.array([it not in usual for it in self._summaries] or [False] * self._count)
