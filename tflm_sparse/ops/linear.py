"""A cheap formula that equals an int8 ADD or SUB on all 65,536 pairs of inputs, where one exists.

It is `(floor(A * a / 256) + floor(B * b / 256) + C) >> 21`, saturated: one multiplication for each
input on every core, where TFLM takes three and rounds six times.
"""

import numpy as np

from tflm_sparse.ops.fixed import Array

SHIFT = 21
VALUES = np.arange(-128, 128)
_TRIED = np.array([0, *(sign * step for step in range(1, 13) for sign in (1, -1))])
"""The offsets from the nearest A and B that are tried."""
_NEAR = 256
"""No trial moves a sum by this much, so only pairs that lie nearer to a step can fail."""


def evaluate(terms: tuple[int, ...]) -> Array:
    """The result for each pair, before it is saturated. Sums wrap, as on the device."""
    first, second, offset = terms
    total = (first * VALUES >> 8)[:, None] + ((second * VALUES >> 8) + offset)
    return np.asarray(total.astype(np.int32) >> SHIFT)


def fit(
    expected: Array, gains: tuple[float, float], offset: float, low: int, high: int
) -> tuple[int, int, int] | None:
    """A, B and C, given the result for each pair, which is `gains . pair + offset` rounded."""
    nearest = [round(gain * 2 ** (SHIFT + 8)) for gain in gains]
    start = round((offset + 0.5) * 2**SHIFT) + 1
    if max(*map(abs, nearest), abs(start)) >= 2**31 - _NEAR:
        return None
    parts = [gain * VALUES >> 8 for gain in nearest]
    over = parts[0][:, None] + (parts[1] + start) - (expected.astype(np.int64) << SHIFT)
    least = _slack(nearest, over, (over < _NEAR) & (expected > low))
    under = (1 << SHIFT) - 1 - over
    most = _slack(nearest, under, (under < _NEAR) & (expected < high), -1)
    i, j = np.unravel_index(np.argmax(least + most >= 0), least.shape)
    change = min(max(0, -least[i, j]), most[i, j])
    terms = nearest[0] + int(_TRIED[i]), nearest[1] + int(_TRIED[j]), start + int(change)
    return terms if np.array_equal(evaluate(terms).clip(low, high), expected) else None


def _slack(nearest: list[int], room: Array, close: Array, sign: int = 1) -> Array:
    """For each trial of A and B, the least room that a close pair is left with."""
    places = np.nonzero(close)
    # Ties come in thousands, and a sample bounds them well enough for the final check to judge.
    places = tuple(axis[:: len(axis) // 256 + 1] for axis in places)
    first, second = (
        ((gain + _TRIED[:, None]) * VALUES[axis] >> 8) - (gain * VALUES[axis] >> 8)
        for gain, axis in zip(nearest, places, strict=True)
    )
    moved = room[places] + sign * (first[:, None] + second)
    return np.asarray(moved.min(axis=-1, initial=_NEAR // 2))
