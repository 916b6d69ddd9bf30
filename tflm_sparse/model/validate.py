"""What a graph must satisfy before anything computes with it. TFLM itself checks none of this."""

from tflm_sparse.errors import SparseError
from tflm_sparse.model import limits
from tflm_sparse.model.graph import Model, Tensor


def damaged(cause: str) -> SparseError:
    return SparseError(f"The model is damaged: {cause}. Copy or export it again.")


def validate(model: Model) -> None:
    for tensor in model.tensors:
        _check_tensor(tensor)


def _check_tensor(tensor: Tensor) -> None:
    label = f"tensor {tensor.index}"
    limits.require(len(tensor.shape), limits.RANK, f"dimensions in {label}")
    if min(tensor.shape, default=0) < 0:
        raise damaged(f"{label} has the shape {list(tensor.shape)}")
    limits.require(max(tensor.nbytes, tensor.size), limits.TENSOR_BYTES, f"bytes in {label}")
    if tensor.data is not None and tensor.sparsity is None and len(tensor.data) < tensor.nbytes:
        raise damaged(
            f"{label} needs {tensor.nbytes:,} bytes for its shape {list(tensor.shape)}, "
            f"and its buffer has {len(tensor.data):,}"
        )
