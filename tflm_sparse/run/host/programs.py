"""Programs in the host's C library, with no TFLM."""

import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse import packed
from tflm_sparse.compiler.opened import Opened
from tflm_sparse.model import Tensor
from tflm_sparse.run.host.child import RunFailed
from tflm_sparse.run.host.library import library
from tflm_sparse.run.layout import Layout

Values = dict[Tensor, NDArray[Any]]


def run_program(
    opened: Opened, values: Mapping[Tensor, NDArray[Any]], float_product: bool = False
) -> Values:
    """What the operator leaves in its results and its state, given its inputs and its state."""
    layout = Layout.of(opened.spaces)
    code, arena = np.frombuffer(opened.as_program, np.uint8).copy(), layout.arena(values)
    spaces = np.array([(t.nbytes, t.data is None) for t in layout.tensors], np.uint32)
    kernels = library()
    if fault := kernels.tfs_program_check(
        code.ctypes.data, code.size, spaces.ctypes.data, len(spaces)
    ):
        raise RunFailed(f"{packed.OP_NAME}: {fault.decode()}")
    if any(offset % 4 for offset in layout.offsets):
        raise RunFailed(f"{packed.OP_NAME}: a tensor is not aligned")
    addresses = [code.ctypes.data, *(arena.ctypes.data + offset for offset in layout.offsets)]
    kernels.tfs_program_run((ctypes.c_void_p * len(addresses))(*addresses), float_product)
    return {tensor: layout.read(arena, tensor) for tensor in opened.results}
