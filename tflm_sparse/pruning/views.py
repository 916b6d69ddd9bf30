"""The calibration samples, and as many variations of them as are wanted."""

import math
from dataclasses import dataclass, field

import numpy as np

from tflm_sparse.model import Tensor
from tflm_sparse.pruning.exercise import Exercise
from tflm_sparse.pruning.real import Array
from tflm_sparse.run.parity.inputs import has_state
from tflm_sparse.run.samples import Samples

_HELD_OUT_SHARE, _FEWEST_HELD_OUT, _MOST_HELD_OUT = 0.1, 10, 500
_LONGEST_STRETCH = 250
_MOST_KEPT_BYTES = 64 << 20
"""Every layer's fit asks for the same first views, so this much of them is kept."""
_SMALLEST_PICTURE = 16
_SHIFT = 0.1
_MOST_ZOOM, _ZOOM_A_PIXEL = 0.45, 1 / 400
_FEW_PICTURES = 1000
"""A fit learns fewer than these by heart, unless they are also recoloured, turned and mixed."""
_RECOLOURED_SHARE, _TURNED_SHARE, _MIXED_SHARE = 0.5, 0.3, 0.7


@dataclass(frozen=True, eq=False)
class Views:
    """Some of a file's samples. Pictures go on past their end: mirrored, shifted and zoomed.

    The targets come from the dense model, so a variation need not keep its sample's label.
    """

    samples: Samples
    order: Array
    seed: int
    _kept: dict[int, list[Array]] = field(default_factory=dict, init=False, repr=False)

    def first(self, count: int) -> range:
        """The numbers of up to `count` distinct views."""
        has_pictures = any(map(_is_picture, self.samples.tensors))
        return range(count if has_pictures else min(count, len(self.order)))

    def __getitem__(self, number: int) -> list[Array]:
        """A view's arrays, which are the caller's own."""
        view = self._kept.get(number) or self._made(number)
        if (number + 1) * sum(values.nbytes for values in view) <= _MOST_KEPT_BYTES:
            self._kept[number] = view
        return [values.copy() for values in view]

    def _made(self, number: int) -> list[Array]:
        view = self.samples[self.order[number % len(self.order)]]
        for position, tensor in enumerate(self.samples.tensors):
            if number >= len(self.order) and _is_picture(tensor):
                rng = np.random.default_rng([self.seed, number])
                view[position] = self._varied(view[position], rng)
                if len(self.order) < _FEW_PICTURES and rng.random() < _MIXED_SHARE:
                    other = self._varied(self.samples[rng.choice(self.order)][position], rng)
                    view[position] = _mixed(view[position], other, rng)
        return view

    def _varied(self, picture: Array, rng: np.random.Generator) -> Array:
        zoom = 1 - rng.random() * min(_MOST_ZOOM, min(picture.shape[1:3]) * _ZOOM_A_PIXEL)
        rows, columns = (_resampled(length, zoom, rng) for length in picture.shape[1:3])
        picture = picture.take(rows, 1).take(columns[:: rng.choice([-1, 1])], 2)
        if len(self.order) < _FEW_PICTURES:
            if rng.random() < _RECOLOURED_SHARE:
                picture = picture.take(rng.permutation(picture.shape[3]), 3)
            if rng.random() < _TURNED_SHARE:
                is_square = picture.shape[1] == picture.shape[2]
                picture = (picture.swapaxes(1, 2) if is_square else picture[:, ::-1]).copy()
        return picture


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


def _mixed(picture: Array, other: Array, rng: np.random.Generator) -> Array:
    """The picture with up to half of another, as a strip at one side or faded in."""
    share, axis = rng.uniform(0.15, 0.5), rng.integers(1, 3)
    if rng.random() < 0.5:
        blend = picture * np.float32(1 - share) + other * np.float32(share)
        return np.asarray(blend if picture.dtype.kind == "f" else blend.round(), picture.dtype)
    length = picture.shape[axis]
    strip = (np.arange(length) < share * length)[:: rng.choice([-1, 1])]
    return np.where(strip.reshape(-1, *(1,) * (3 - axis)), other, picture)


def _resampled(length: int, zoom: float, rng: np.random.Generator) -> Array:
    """The nearest pixels of a zoomed and shifted axis, reflected at its ends."""
    reach = max((1 - zoom) / 2, _SHIFT)
    start = ((1 - zoom) / 2 + rng.uniform(-reach, reach)) * length
    positions = np.abs(np.rint(start + zoom * np.arange(length))).astype(np.intp)
    return np.minimum(positions, 2 * (length - 1) - positions)
