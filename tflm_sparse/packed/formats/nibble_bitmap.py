"""One bit for each weight, least significant first, and four more for each non-zero.

    row   = mask (value0 | value1 << 4)...

The mask covers the whole row, and each of the two parts is padded to a byte with zeros.
"""

import numpy as np

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed.formats import nibbles, stream
from tflm_sparse.packed.formats.encoding import Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix


def size(matrix: Matrix, block: Shape) -> Size:
    masks = matrix.rows * ceil_div(matrix.columns, 8)
    return Size(masks + int(nibbles.lengths(matrix.counts).sum()), matrix.nonzeros)


def encode(matrix: Matrix, block: Shape) -> bytes:
    masks = np.packbits(matrix.mask, axis=1, bitorder="little")
    lengths = nibbles.lengths(matrix.counts)
    offsets, values = stream.starts(lengths), np.zeros(2 * lengths.sum(), np.int8)
    values[nibbles.places(matrix.counts, offsets)] = matrix.values
    body = nibbles.joined(values[::2], values[1::2])
    return np.insert(body, np.repeat(offsets, masks.shape[1]), masks.ravel()).tobytes()


def decode(data: Array, block: Shape, out: Array) -> None:
    rows, columns = out.shape
    raw, length, starts, at = data.tobytes(), ceil_div(columns, 8), [], 0
    for _ in range(rows):
        starts.append(at)
        at += length + (int.from_bytes(raw[at : at + length], "little").bit_count() + 1) // 2
    offsets = np.array(starts)
    masks = stream.gather(data, offsets, np.uint8, length)
    mask = np.unpackbits(masks, axis=1, count=columns, bitorder="little").view(bool)
    out[mask] = nibbles.parted(data)[nibbles.places(mask.sum(axis=1), offsets + length)]
