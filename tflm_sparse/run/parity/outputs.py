"""When two runs' outputs count as the same."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.base.errors import CheckFailed
from tflm_sparse.run.host import Arrays

FLOAT_TOLERANCE = 1e-4
"""The error allowed, as a share of a float output's peak. Skipping zeros reorders the sums."""


def largest_error(expected: Sequence[Arrays], found: Sequence[Arrays]) -> float:
    """The largest relative error of any float output. Raises CheckFailed if runs differ."""
    by_output = zip(zip(*expected, strict=True), zip(*found, strict=True), strict=True)
    return max((_error(np.stack(a), np.stack(b)) for a, b in by_output), default=0.0)


def _error(expected: NDArray[Any], found: NDArray[Any]) -> float:
    if (expected.shape, expected.dtype) != (found.shape, found.dtype):
        raise CheckFailed("the outputs differ in shape or type")
    is_float = expected.dtype.kind == "f"
    differs = (expected != found) & ~(np.isnan(expected) & np.isnan(found))
    if not differs.any():
        return 0.0
    errors = np.abs(expected[differs].astype(np.float64) - found[differs])
    magnitude = float(np.abs(expected[np.isfinite(expected)]).max(initial=0)) if is_float else 0
    wrong = ~(errors <= FLOAT_TOLERANCE * magnitude)
    if wrong.any():
        raise CheckFailed(
            f"{wrong.sum():,} of {expected.size:,} output values differ, by up to {errors.max():g}"
        )
    return float(errors.max()) / magnitude
