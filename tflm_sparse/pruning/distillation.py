"""Fine-tunes a pruned model to imitate the dense one, with its zeros held."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from tflm_sparse.model import Model, Op
from tflm_sparse.ops.layers import Kind, Layer, find
from tflm_sparse.pruning import real
from tflm_sparse.pruning.calibration import Calibration
from tflm_sparse.pruning.network import Network, Value
from tflm_sparse.pruning.progress import quietly
from tflm_sparse.pruning.views import Views

_BATCH = 32
_LEARNING_RATE, _WARM_UP = 0.006, 0.03
_TEMPERATURE = 5
_FEATURE_WEIGHT = 4
_BLENDED_SHARE = 0.5


def distill(network: Network, calibration: Calibration, pruned: Model, steps: int) -> Model:
    """Tunes the layers that `calibration` may refit, and the depthwise ones between them.

    Four-bit layers are tuned as real values and rounded again, which beats training them rounded.
    """
    dense, views, means = calibration.model, calibration.views, calibration.mean_inputs()
    with quietly():
        learners = {
            was.operator: _Learner.of(now.layer, means.get(was.operator, np.zeros(1, np.float32)))
            for was, now in zip(find(dense), find(pruned), strict=True)
            if now.layer and was.operator in network.layers
            if was.operator in means or was.kind is Kind.DEPTHWISE_CONV_2D
        }
    teacher = {op: (real.weights(layer), real.bias(layer)) for op, layer in network.layers.items()}
    sums = [op.outputs[0] for op in network.operators if op.code == Op.ADD]
    softened = {op.inputs[0] for op in dense.operators if op.code == Op.SOFTMAX}

    def loss(batch: Value) -> Value:
        student = teacher | {op: learner.values() for op, learner in learners.items()}
        was, now = network(batch, teacher), network(batch, student)
        answers = (
            (_divergence if t in softened else _error)(was[t], now[t]) for t in network.logits
        )
        features = sum(_error(was[t], now[t]) for t in sums) / max(len(sums), 1)
        return sum(answers) + _FEATURE_WEIGHT * features

    trainer = Trainer(loss, [change for it in learners.values() for change in it.changes])
    warm_up = int(steps * _WARM_UP) + 1
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, max(steps - warm_up, 1), warmup_target=_LEARNING_RATE, warmup_steps=warm_up
    )
    trainer.compile(keras.optimizers.Adam(rate, beta_2=0.99, epsilon=1e-10))
    rng = np.random.default_rng(views.seed)
    for step in calibration.track(range(steps), "Distilling"):
        with nullcontext() if step else quietly():
            trainer.train_on_batch(_batch(views, rng))
    tuned = real.with_layers(dense, {op: learner.tuned() for op, learner in learners.items()})
    return calibration.rounded_like(pruned, tuned)


@dataclass(frozen=True, eq=False)
class _Learner:
    """A layer's trainable changes. Their unit is the RMS of the row, and 0 for a pruned weight.

    The bias takes back what they do to the mean output, so that Adam sees centred inputs.
    """

    layer: Layer
    mean_input: real.Array
    units: tuple[real.Array, real.Array]
    changes: list[keras.Variable]

    @staticmethod
    def of(layer: Layer, mean_input: real.Array) -> "_Learner":
        kept = layer.weights != 0
        rms = np.linalg.norm(real.weights(layer), axis=1) / np.sqrt(kept.sum(1).clip(1), dtype="f4")
        units = kept * rms[:, None], rms
        return _Learner(
            layer, mean_input, units, [keras.Variable(np.zeros_like(unit)) for unit in units]
        )

    def values(self) -> tuple[Value, Value]:
        weights, bias = map(ops.multiply, self.units, self.changes)
        bias -= ops.sum(ops.multiply(weights, self.mean_input), axis=1)
        return ops.add(real.weights(self.layer), weights), ops.add(real.bias(self.layer), bias)

    def tuned(self) -> Layer:
        return real.requantized(self.layer, *map(ops.convert_to_numpy, self.values()))


class Trainer(keras.Model):  # type: ignore[misc]
    """Lets Keras minimise any function of a batch."""

    def __init__(self, objective: Callable[[Value], Value], changes: list[keras.Variable]) -> None:
        super().__init__()
        self.objective, self.changes, self.built = objective, changes, True

    def call(self, batch: Value) -> Value:
        return self.objective(batch)

    def compute_loss(self, x: Any, y: Any, y_pred: Value, *_: Any, **__: Any) -> Value:
        return y_pred


def _batch(views: Views, rng: np.random.Generator) -> tuple[real.Array, ...]:
    """Random views, some of them blended with another, so that few samples go further."""
    drawn = [views[int(number)] for number in rng.integers(2**31, size=_BATCH)]
    blend = rng.uniform(0, 0.5, _BATCH) * (rng.random(_BATCH) < _BLENDED_SHARE)
    stacks = map(np.array, zip(*drawn, strict=True))
    batch = tuple(map(real.values, stacks, views.samples.tensors))
    for part in batch:
        part += blend.reshape(-1, *(1,) * (part.ndim - 1)) * (np.roll(part, 1, axis=0) - part)
    return batch


def _error(was: Value, now: Value) -> Value:
    return ops.mean(ops.square(now - was)) / (ops.var(was) + 1e-12)


def _divergence(was: Value, now: Value) -> Value:
    was, now = (ops.log_softmax(logits / _TEMPERATURE) for logits in (was, now))
    return ops.mean(ops.sum(ops.exp(was) * (was - now), axis=-1)) * _TEMPERATURE**2
