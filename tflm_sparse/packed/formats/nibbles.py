"""Every weight in four bits, row by row.

row   = (value0 | value1 << 4)...     an odd row ends in a nibble of 0
"""

from tflm_sparse.base import int4
from tflm_sparse.packed.formats.encoding import Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix


def size(matrix: Matrix, block: Shape) -> Size:
    return Size(matrix.rows * ((matrix.columns + 1) // 2), matrix.weights.size)


def encode(matrix: Matrix, block: Shape) -> bytes:
    return int4.joined(matrix.weights).tobytes()


def decode(data: Array, block: Shape, out: Array) -> None:
    rows, columns = out.shape
    length = (columns + 1) // 2
    out[:] = int4.parted(data[: rows * length].reshape(rows, length))[:, :columns]
