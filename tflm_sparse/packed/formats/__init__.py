"""Ways to store a weight matrix, on NumPy alone.

Each scheme's module draws its layout and has `size`, `encode` and `decode`.
"""

from tflm_sparse.packed.formats.encoding import Encoding, Scheme, Size
from tflm_sparse.packed.formats.matrix import Matrix
from tflm_sparse.packed.formats.registry import candidates, decode, encode, size

__all__ = [
    "Encoding",
    "Matrix",
    "Scheme",
    "Size",
    "candidates",
    "decode",
    "encode",
    "size",
]
