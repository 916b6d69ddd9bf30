"""Every weight, in the order in which one pixel's loop multiplies them.

    stream = panel... row...              rows beyond a multiple of four are stored plainly
    panel  = block... column...           four rows; columns beyond a multiple of four come singly
    block  = four values of each row

Within a block the loop takes (w0 + x1) * (w1 + x0) for w0 * x0 + w1 * x1, which halves its
multiplications (Winograd, 1968). It takes x0 * x1 away itself, and the bias takes away w0 * w1.
"""

import numpy as np

from tflm_sparse.packed.formats import dense
from tflm_sparse.packed.formats.encoding import Shape
from tflm_sparse.packed.formats.matrix import Array, Matrix

SIDE = 4
size = dense.size


def _whole(shape: tuple[int, ...]) -> Shape:
    """The rows and the columns that lie in blocks."""
    return shape[0] - shape[0] % SIDE, shape[1] - shape[1] % SIDE


def pair_products(weights: Array) -> Array:
    """What the loop adds to each row's sum, whatever the input."""
    rows, columns = _whole(weights.shape)
    products = weights[:rows, :columns:2].astype(np.int16) * weights[:rows, 1:columns:2]
    return np.pad(products.sum(axis=1, dtype=np.int64), (0, len(weights) - rows))


def _in_order(values: Array) -> Array:
    rows, columns = _whole(values.shape)
    panels = values[:rows].reshape(rows // SIDE, SIDE, values.shape[1])
    blocks = panels[..., :columns].reshape(len(panels), SIDE, columns // SIDE, SIDE)
    parts = blocks.swapaxes(1, 2), panels[..., columns:].swapaxes(1, 2)
    flat = [part.reshape(len(panels), int(np.prod(part.shape[1:]))) for part in parts]
    return np.concatenate([np.concatenate(flat, axis=1).ravel(), values[rows:].ravel()])


def encode(matrix: Matrix, block: Shape) -> bytes:
    return _in_order(matrix.weights).tobytes()


def decode(data: Array, block: Shape, out: Array) -> None:
    places = _in_order(np.arange(out.size, dtype=np.uint32).reshape(out.shape))
    out.ravel()[places] = data[: out.size].view(out.dtype).reshape(out.size)
