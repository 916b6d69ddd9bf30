"""How large a model may be. Each limit is far above what a microcontroller holds."""

from tflm_sparse.errors import SparseError

FILE_BYTES = 128 << 20
DECODED_BYTES = 256 << 20
"""All of a model's constants, with sparse and compressed ones expanded."""
TENSOR_BYTES = (2 << 30) - 1
TENSORS = 20_000
OPERATORS = 20_000
TABLES = 150_000
"""Flatbuffer tables of every kind."""
REFERENCES = 500_000
"""Uses of a tensor by an operator or a subgraph."""
RANK = 16


def require(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise SparseError(
            f"The model has {count:,} {what}, and the limit is {limit:,}. "
            "It is damaged, or too large for a microcontroller."
        )
