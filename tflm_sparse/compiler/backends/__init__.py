"""The back ends, which rewrite a dense model: a module for each `--runtime`."""

from tflm_sparse.compiler.backends import kernels, litert, stock
from tflm_sparse.compiler.backends.stored import Backend

BACKENDS: dict[str, Backend] = {"kernels": kernels, "stock": stock, "litert": litert}
