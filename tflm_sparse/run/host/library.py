"""The C kernels, built for this machine when the package was installed."""

import ctypes
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse import packed
from tflm_sparse.base.errors import SparseError
from tflm_sparse.ops.layers import Kind
from tflm_sparse.ops.layers.arithmetic import ACTIVATION_TYPES
from tflm_sparse.run.host.child import RunFailed


class _Buffers(ctypes.Structure):
    """tfs_buffers."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("input", "output", "scratch")),
        ("product", ctypes.c_int),
    )


@cache
def library() -> ctypes.CDLL:
    """Loaded globally, which is where the TFLM wheel looks for a registerer."""
    spec = find_spec("tflm_sparse.run.host._kernels")
    if spec is None:
        raise SparseError(
            "The kernel library is not built. Run `pip install -e .` in the checkout."
        )
    kernels = ctypes.CDLL(spec.origin, ctypes.RTLD_GLOBAL)
    kernels.tfs_check.argtypes = ctypes.c_void_p, ctypes.c_size_t
    kernels.tfs_check.restype = ctypes.c_char_p
    kernels.tfs_run.argtypes = ctypes.c_void_p, ctypes.POINTER(_Buffers)
    kernels.tfs_run.restype = None
    return kernels


def run_packed(blob: bytes, inputs: NDArray[Any], float_product: bool = False) -> NDArray[Any]:
    """One packed layer's output, shaped as `layers.activations` shapes it. Needs no TFLM."""
    aligned = np.frombuffer(blob, np.uint8).copy()
    if fault := library().tfs_check(aligned.ctypes.data, aligned.size):
        raise RunFailed(f"{packed.OP_NAME}: {fault.decode()}")
    header = packed.read_header(blob)
    geometry, dtype = header.geometry, ACTIVATION_TYPES[header.precision]
    source = np.ascontiguousarray(inputs).astype(dtype, casting="equiv")
    source = source.reshape(geometry.batches, *geometry.input, geometry.channels)
    image = () if header.kind is Kind.FULLY_CONNECTED else geometry.output
    output = np.empty((geometry.batches, *image, header.rows), dtype)
    scratch = np.empty(header.scratch_bytes, np.uint8)
    buffers = _Buffers(source.ctypes.data, output.ctypes.data, scratch.ctypes.data, float_product)
    library().tfs_run(aligned.ctypes.data, buffers)
    return output
