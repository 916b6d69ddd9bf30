"""The calibration samples, and as many variations of them as are wanted."""

import math
from dataclasses import dataclass

import numpy as np

from tflm_sparse.model import Tensor
from tflm_sparse.pruning.exercise import Exercise
from tflm_sparse.pruning.real import Array
from tflm_sparse.run.parity.inputs import has_state
from tflm_sparse.run.samples import Samples

_HELD_OUT_SHARE, _FEWEST_HELD_OUT, _MOST_HELD_OUT = 0.1, 10, 500
_LONGEST_STRETCH = 250
_SMALLEST_PICTURE = 16
_SHIFT = 0.1
_MOST_ZOOM, _ZOOM_A_PIXEL = 0.45, 1 / 400


@dataclass(frozen=True, eq=False)
class Views:
    """Some of a file's samples. Pictures go on past their end: mirrored, shifted and zoomed.

    The targets come from the dense model, so a variation need not keep its sample's label.
    """

    samples: Samples
    order: Array
    seed: int

    def first(self, count: int) -> range:
        """The numbers of up to `count` distinct views."""
        has_pictures = any(map(_is_picture, self.samples.tensors))
        return range(count if has_pictures else min(count, len(self.order)))

    def __getitem__(self, number: int) -> list[Array]:
        sample = self.samples[self.order[number % len(self.order)]]
        if number < len(self.order):
            return sample
        return [
            _varied(values, np.random.default_rng([self.seed, number]))
            if _is_picture(tensor)
            else values
            for values, tensor in zip(sample, self.samples.tensors, strict=True)
        ]


def split(exercise: Exercise, seed: int) -> tuple[Views, Array]:
    """Views to fit on, and the numbers of the held-out samples, which have their rare answers.

    A model with state gets stretches of the stream, each in its order.
    """
    count, rng = len(exercise.samples), np.random.default_rng(seed)
    held = max(math.ceil(count * _HELD_OUT_SHARE), min(_FEWEST_HELD_OUT, count // 3))
    held = min(held, _MOST_HELD_OUT)
    if has_state(exercise.dense):
        stretches = np.array_split(np.arange(count), count // min(held, _LONGEST_STRETCH))
        order = np.concatenate([stretches[number] for number in rng.permutation(len(stretches))])
    else:
        order = rng.permutation(count)
    turns = (np.roll(order, shift) for shift in range(0, count, held))
    enough = exercise.is_unusual.mean() / 2
    order = next(turn for turn in turns if exercise.is_unusual[turn[-held:]].mean() >= enough)
    return Views(exercise.samples, order[:-held], seed), order[-held:]


def _is_picture(tensor: Tensor) -> bool:
    """Whether it takes colour images, or square grey ones."""
    shape = tensor.shape
    if len(shape) != 4 or min(shape[1:3]) < _SMALLEST_PICTURE:
        return False
    return shape[3] == 3 or (shape[3] == 1 and shape[1] == shape[2])


def _varied(picture: Array, rng: np.random.Generator) -> Array:
    zoom = 1 - rng.random() * min(_MOST_ZOOM, min(picture.shape[1:3]) * _ZOOM_A_PIXEL)
    rows, columns = (_resampled(length, zoom, rng) for length in picture.shape[1:3])
    return picture.take(rows, 1).take(columns[:: rng.choice([-1, 1])], 2)


def _resampled(length: int, zoom: float, rng: np.random.Generator) -> Array:
    """The nearest pixels of a zoomed and shifted axis, reflected at its ends."""
    reach = max((1 - zoom) / 2, _SHIFT)
    start = ((1 - zoom) / 2 + rng.uniform(-reach, reach)) * length
    positions = np.abs(np.rint(start + zoom * np.arange(length))).astype(np.intp)
    return np.minimum(positions, 2 * (length - 1) - positions)
