"""The inputs that each output pixel reads, and the way back."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tflm_sparse.ops.layers import Geometry
from tflm_sparse.pruning.real import Array


def gather(image: Array, geometry: Geometry, padding: float = 0) -> Array:
    """The input's windows, as (batches, y, x, kernel y, kernel x, channels)."""
    padded, inside, windows = _canvas(geometry, image.dtype)
    padded.fill(padding)
    inside[...] = image.reshape(inside.shape)
    return windows


def scatter(tap: Callable[[int, int], Array], geometry: Geometry) -> Array:
    """The adjoint of `gather`: adds `tap(ky, kx)`, for each output pixel, to the input it read."""
    _, inside, windows = _canvas(geometry, np.dtype(np.float32))
    for y, x in np.ndindex(geometry.kernel):
        windows[:, :, :, y, x] += tap(y, x)
    return inside


def _canvas(g: Geometry, dtype: np.dtype[np.generic]) -> tuple[Array, Array, Array]:
    """A padded image of zeros, with views of its inside and of its windows."""
    axes = zip(g.input, g.padding, g.output, g.stride, g.kernel, g.dilation, strict=True)
    size = [
        max(before + length, (out - 1) * step + (taps - 1) * gap + 1)
        for length, before, out, step, taps, gap in axes
    ]
    padded = np.zeros((g.batches, *size, g.channels), dtype)
    (top, left), (height, width) = g.padding, g.input
    batch, y, x, channel = padded.strides
    steps = y * g.stride[0], x * g.stride[1], y * g.dilation[0], x * g.dilation[1]
    shape = g.batches, *g.output, *g.kernel, g.channels
    windows = as_strided(padded, shape, (batch, *steps, channel))
    return padded, padded[:, top : top + height, left : left + width], windows
