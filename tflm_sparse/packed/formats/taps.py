"""Every weight, column by column: a depthwise layer's channels lie side by side for each tap."""

from tflm_sparse.packed.formats import dense
from tflm_sparse.packed.formats.encoding import Shape
from tflm_sparse.packed.formats.matrix import Array, Matrix

size = dense.size


def encode(matrix: Matrix, block: Shape) -> bytes:
    return matrix.weights.T.tobytes()


def decode(data: Array, block: Shape, out: Array) -> None:
    dense.decode(data, block, out.T)
