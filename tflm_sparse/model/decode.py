"""The prune mode of TFLM's own custom operator, TFLM_DECODE.

Each output has two constant inputs: a bitmap of the weights that are kept, most significant bit
first, and a 16-byte header followed by those weights. The others are the zero point.
"""

import numpy as np

from tflm_sparse.model.graph import Operator, Tensor
from tflm_sparse.model.limits import damaged
from tflm_sparse.model.tflite import DTYPES, Op

NAME = "TFLM_DECODE"
_HEADER = bytes([2, 1, 0, 0, 1]).ljust(16, b"\0")


def operator(constant: Tensor, output: Tensor) -> Operator:
    """The operator that rebuilds a constant, whose zero points are 0, in `output`."""
    values = constant.array.ravel()
    kept = values != 0
    table = np.frombuffer(_HEADER + values[kept].tobytes(), np.uint8)
    inputs = Tensor.constant(np.packbits(kept)), Tensor.constant(table)
    return Operator(Op.CUSTOM, [*inputs], [output], custom_code=NAME)


def stored_bytes(constant: Tensor) -> int:
    """The bytes of the two inputs that `operator` would make."""
    kept = int(np.count_nonzero(constant.array))
    return (constant.size + 7) // 8 + len(_HEADER) + kept * constant.dtype.itemsize


def expand(decode: Operator) -> list[bytes] | None:
    """The bytes of each output, or None if the operator has another mode, such as look-up."""
    pairs = [(tensor and tensor.data) or b"" for tensor in decode.inputs]
    if len(pairs) != 2 * len(decode.outputs):
        raise damaged(f"operator {decode.index} ({NAME}) lacks two inputs for each output")
    if any(table[:2] + table[4:5] != _HEADER[:2] + _HEADER[4:5] for table in pairs[1::2]):
        return None
    return list(map(_expand, decode.outputs, pairs[::2], pairs[1::2]))


def _expand(output: Tensor, bitmap: bytes, table: bytes) -> bytes:
    misfit = damaged(f"the {NAME} bitmap of tensor {output.index} does not fit its shape or values")
    if output.type not in DTYPES or 8 * len(bitmap) < output.size:
        raise misfit
    kept = np.unpackbits(np.frombuffer(bitmap, np.uint8), count=output.size).view(bool)
    count = int(np.count_nonzero(kept))
    if len(table) < len(_HEADER) + count * output.dtype.itemsize:
        raise misfit
    dense = np.zeros(output.shape, output.dtype)
    if (scales := output.quantization) and scales.scale.size and scales.zero_point.any():
        if scales.zero_point.size == 1:
            dense[...] = scales.zero_point.astype(dense.dtype)[0]
        elif output.shape[scales.axis :][:1] == scales.zero_point.shape and scales.axis >= 0:
            dense.swapaxes(scales.axis, -1)[...] = scales.zero_point.astype(dense.dtype)
        else:
            raise misfit
    dense.reshape(-1)[kept] = np.frombuffer(table, output.dtype, count, len(_HEADER))
    return dense.tobytes()
