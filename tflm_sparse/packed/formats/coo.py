"""Coordinates, sorted by row and then by column.

    stream = (row column value)... end    `end` is a row index, equal to the number of rows

An index takes 1, 2 or 4 bytes, the fewest that hold its largest value.
"""

import numpy as np

from tflm_sparse.packed.formats import stream
from tflm_sparse.packed.formats.encoding import Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix


def _entry(weights: Array) -> np.dtype[np.void]:
    row, column = stream.index_type(len(weights)), stream.index_type(weights.shape[1] - 1)
    return np.dtype([("row", row), ("column", column), ("value", weights.dtype)])


def size(matrix: Matrix, block: Shape) -> Size:
    entry = _entry(matrix.weights)
    return Size(matrix.nonzeros * entry.itemsize + entry["row"].itemsize, matrix.nonzeros)


def encode(matrix: Matrix, block: Shape) -> bytes:
    body = np.zeros(matrix.nonzeros, _entry(matrix.weights))
    body["row"], body["column"], body["value"] = matrix.row, matrix.column, matrix.values
    return body.tobytes() + np.array(matrix.rows, body.dtype["row"]).tobytes()


def decode(data: Array, block: Shape, out: Array) -> None:
    entry = _entry(out)
    body = np.frombuffer(np.pad(data, (0, entry.itemsize - len(data) % entry.itemsize)), entry)
    body = body[: np.flatnonzero(body["row"] == len(out))[0]]
    stream.place(out, body["row"], body["column"], body["value"])
