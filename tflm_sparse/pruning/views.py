"""The calibration samples, and as many variations of them as are wanted."""

from dataclasses import dataclass

import numpy as np

from tflm_sparse.model import Model
from tflm_sparse.pruning.real import Array
from tflm_sparse.run.parity.inputs import has_state
from tflm_sparse.run.samples import Samples

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 500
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

    @property
    def are_pictures(self) -> bool:
        """Colour images, and square grey ones."""
        shape = self.samples.tensor.shape
        if len(shape) != 4 or min(shape[1:3]) < _SMALLEST_PICTURE:
            return False
        return shape[3] == 3 or (shape[3] == 1 and shape[1] == shape[2])

    def first(self, count: int) -> range:
        """The numbers of up to `count` distinct views."""
        return range(count if self.are_pictures else min(count, len(self.order)))

    def __getitem__(self, number: int) -> Array:
        sample = self.samples[self.order[number % len(self.order)]]
        if number < len(self.order) or not self.are_pictures:
            return sample
        rng = np.random.default_rng([self.seed, number])
        zoom = 1 - rng.random() * min(_MOST_ZOOM, min(sample.shape[1:3]) * _ZOOM_A_PIXEL)
        rows, columns = (_resampled(length, zoom, rng) for length in sample.shape[1:3])
        return sample.take(rows, 1).take(columns[:: rng.choice([-1, 1])], 2)


def split(samples: Samples, model: Model, seed: int) -> tuple[Views, Array]:
    """Views to fit on, and the numbers of the held-out samples. With state, order is kept."""
    count = len(samples)
    order = np.arange(count) if has_state(model) else np.random.default_rng(seed).permutation(count)
    held = min(int(np.ceil(count * _HELD_OUT_SHARE)), _MOST_HELD_OUT)
    return Views(samples, order[:-held], seed), order[-held:]


def _resampled(length: int, zoom: float, rng: np.random.Generator) -> Array:
    """The nearest pixels of a zoomed and shifted axis, reflected at its ends."""
    reach = max((1 - zoom) / 2, _SHIFT)
    start = ((1 - zoom) / 2 + rng.uniform(-reach, reach)) * length
    positions = np.abs(np.rint(start + zoom * np.arange(length))).astype(np.intp)
    return np.minimum(positions, 2 * (length - 1) - positions)
