"""Every weight, row by row: for layers that gain from the kernels but not from their zeros."""

from tflm_sparse.packed.formats.encoding import Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix


def size(matrix: Matrix, block: Shape) -> Size:
    return Size(matrix.weights.nbytes, matrix.weights.size)


def encode(matrix: Matrix, block: Shape) -> bytes:
    return matrix.weights.tobytes()


def decode(data: Array, block: Shape, out: Array) -> None:
    out[:] = data[: out.nbytes].view(out.dtype).reshape(out.shape)
