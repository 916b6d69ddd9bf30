"""Recognise the structure that pruning left in a matrix."""

import numpy as np

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed.formats import block, nm
from tflm_sparse.packed.formats.encoding import Shape
from tflm_sparse.packed.formats.matrix import Array, Matrix

_BLOCK_SIDES = (*range(1, 17), 32)
_SAMPLED_LINES = 48
_SAMPLED_LENGTH = 3360  # a multiple of most sides


def _best_side(mask: Array) -> int:
    """The run length along each row that stores a sample of the rows in the fewest bytes."""
    used = np.flatnonzero(mask.any(axis=1))
    sample = mask[used[:: max(1, len(used) // _SAMPLED_LINES)], :_SAMPLED_LENGTH]
    length = sample.shape[1]
    before = np.pad(np.cumsum(sample, axis=1, dtype=np.int16), ((0, 0), (1, 0)))

    def cost(side: int) -> int:
        edges = np.append(np.arange(0, length, side), length)
        return int(np.count_nonzero(np.diff(before[:, edges], axis=1))) * (side + 1)

    return min((side for side in _BLOCK_SIDES if side <= length), key=cost)


def block_shapes(matrix: Matrix) -> list[Shape]:
    """Block shapes worth measuring: the likeliest first, then its parts that kernels favour."""
    rows, columns = _best_side(matrix.mask.T), _best_side(matrix.mask)
    heights = [side for side in (rows, 4, 1) if rows % side == 0]
    widths = [side for side in (columns, 16, 4, 1) if columns % side == 0]
    shapes = dict.fromkeys((height, width) for height in heights for width in widths)
    return [shape for shape in shapes if shape != (1, 1)]


def _is_pruned_in(matrix: Matrix, shape: Shape) -> bool:
    """Whether blocks of this shape are nearly full, and account for most of the zeros."""
    size = block.size(matrix, shape)
    if size is None:
        return False
    stored_zeros, zeros = size.entries - matrix.nonzeros, matrix.weights.size - matrix.nonzeros
    return 0 < size.entries <= 1.25 * matrix.nonzeros and 3 * stored_zeros < zeros


def pruned_blocks(matrix: Matrix) -> list[Shape]:
    """The block shapes in which the matrix was pruned, the likeliest first."""
    return [shape for shape in block_shapes(matrix) if _is_pruned_in(matrix, shape)]


def n_of_m(matrix: Matrix) -> Shape:
    """The N:M that holds the matrix in the fewest values; M:M if there is no such structure."""
    fits = [(max(1, int(nm.group_counts(matrix, m).max())), m) for m in nm.GROUP_WIDTHS]
    return min(fits, key=lambda fit: fit[0] * ceil_div(matrix.columns, fit[1]))


def pruned_n_of_m(matrix: Matrix) -> Shape | None:
    """The N:M whose groups are so nearly full that the matrix was pruned that way, if any."""
    n, m = n_of_m(matrix)
    full = matrix.nonzeros >= 0.85 * matrix.weights.size * n / m
    return (n, m) if full and n < m <= matrix.columns else None
