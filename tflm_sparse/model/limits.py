"""How large a model may be. Each limit is far above what a microcontroller holds."""

from tflm_sparse.base.errors import SparseError

FILE_BYTES = 64 << 20
C_SOURCE_BYTES = 128 << 20
DECODED_BYTES = 128 << 20
"""The limit on all constants, with sparse ones expanded and shared ones counted at each use."""
TENSOR_BYTES = 256 << 20
ARENA_OFFSET = 1 << 30
TENSORS = 20_000
OPERATORS = 10_000
TABLES = 100_000
"""The limit on flatbuffer tables other than tensors and operators."""
NUMBERS = 500_000
"""The limit on entries in shapes, and in lists of inputs and outputs."""
RANK = 16
CALL_DEPTH = 32


def require(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise SparseError(
            f"The model has {count:,} {what}, and the limit is {limit:,}. "
            "It is damaged, or too large for a microcontroller."
        )


def damaged(cause: str) -> SparseError:
    return SparseError(f"The model is damaged: {cause}. Copy or export it again.")
