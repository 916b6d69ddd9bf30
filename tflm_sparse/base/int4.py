"""Four-bit integers in two's complement, two to a byte with the first in the low half."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def fits(values: NDArray[Any]) -> bool:
    """Whether the array holds only int8 values from -8 to 7."""
    return bool(values.dtype == np.int8 and values.min() >= -8 and values.max() <= 7)


def joined(values: NDArray[Any]) -> NDArray[Any]:
    """The bytes of int8 values that fit, along the last axis. An odd run ends in a half of 0."""
    low, high = values[..., ::2].view(np.uint8) & 15, values[..., 1::2].view(np.uint8) << 4
    low[..., : high.shape[-1]] |= high
    return np.asarray(low)


def parted(data: NDArray[Any]) -> NDArray[Any]:
    """The int8 values in these bytes, along the last axis."""
    halves = np.stack([data << 4, data], axis=-1).view(np.int8) >> 4
    return halves.reshape(*data.shape[:-1], 2 * data.shape[-1])
