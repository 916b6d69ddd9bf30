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
from tflm_sparse.ops.record import MAX_INPUTS
from tflm_sparse.run.host.child import RunFailed

_NAME = "tflm_sparse.run.host._kernels"


def _words(*names: str) -> tuple[tuple[str, Any], ...]:
    return tuple((name, ctypes.c_uint32) for name in names)


class CAccess(ctypes.Structure):
    """The mirror of C's `tfs_access`."""

    _fields_ = _words("count", "bytes", "stride", "reach", "pad", "repeat", "alignment")


class CShape(ctypes.Structure):
    """The mirror of C's `tfs_shape`."""

    _fields_ = (
        *_words("rows", "inputs", "carried_bytes"),
        ("output", CAccess),
        ("input", CAccess * MAX_INPUTS),
    )


class CCall(ctypes.Structure):
    """The mirror of C's `tfs_call`."""

    _fields_ = (
        ("input", ctypes.c_void_p * MAX_INPUTS),
        ("output", ctypes.c_void_p),
        ("scratch", ctypes.c_void_p),
        *_words("scratch_bytes", "first", "count", "done"),
        ("product", ctypes.c_int),
    )


def is_built() -> bool:
    """Whether the kernels were built, as they are unless the install had no C compiler."""
    return find_spec(_NAME) is not None


@cache
def library() -> ctypes.CDLL:
    """The C library, loaded globally, which is where the TFLM wheel looks for a registerer."""
    spec = find_spec(_NAME)
    if spec is None:
        raise SparseError(
            "This needs the kernels built for this machine, and tflm-sparse was installed without "
            "a C compiler. Install one, and then reinstall with pip's --force-reinstall "
            "--no-cache-dir."
        )
    kernels = ctypes.CDLL(spec.origin, ctypes.RTLD_GLOBAL)
    kernels.tfs_layer_check.argtypes = ctypes.c_void_p, ctypes.c_size_t
    kernels.tfs_layer_check.restype = ctypes.c_char_p
    kernels.tfs_layer_describe.argtypes = ctypes.c_void_p, ctypes.POINTER(CShape)
    kernels.tfs_layer_run.argtypes = ctypes.c_void_p, ctypes.POINTER(CCall)
    kernels.tfs_layer_describe.restype = kernels.tfs_layer_run.restype = None
    kernels.tfs_program_check.argtypes = (
        ctypes.c_void_p,
        ctypes.c_size_t,
        ctypes.c_void_p,
        ctypes.c_uint32,
    )
    kernels.tfs_program_check.restype = ctypes.c_char_p
    kernels.tfs_program_run.argtypes = ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p
    kernels.tfs_program_run.restype = None
    return kernels


def run_packed(blob: bytes, inputs: NDArray[Any], float_product: bool = False) -> NDArray[Any]:
    """One packed layer's output, shaped as `layers.activations` shapes it. Needs no TFLM."""
    aligned = np.frombuffer(blob, np.uint8).copy()
    if fault := library().tfs_layer_check(aligned.ctypes.data, aligned.size):
        raise RunFailed(f"{packed.OP_NAME}: {fault.decode()}")
    header = packed.read_header(blob)
    geometry, dtype = header.geometry, ACTIVATION_TYPES[header.precision]
    source = np.ascontiguousarray(inputs).astype(dtype, casting="equiv")
    source = source.reshape(geometry.batches, *geometry.input, geometry.channels)
    image = () if header.kind is Kind.FULLY_CONNECTED else geometry.output
    output = np.empty((geometry.batches, *image, header.rows), dtype)
    scratch = np.empty(header.scratch_bytes, np.uint8)
    call = CCall((source.ctypes.data,), output.ctypes.data, scratch.ctypes.data, scratch.size)
    call.count, call.product = packed.layer_shape(header).rows, float_product
    library().tfs_layer_run(aligned.ctypes.data, call)
    return output
