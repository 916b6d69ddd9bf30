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


def check_program(opened: Opened) -> None:
    """Raises RunFailed unless the device's validator passes it, with its tensors where they are."""
    _checked(opened, Layout.of(opened.spaces))


def run_program(
    opened: Opened, values: Mapping[Tensor, NDArray[Any]], float_product: bool = False
) -> Values:
    """What the operator leaves in its results and its state, given its inputs and its state."""
    layout = Layout.of(opened.spaces)
    code, arena = _checked(opened, layout), layout.arena(values)
    addresses = [code.ctypes.data, *(arena.ctypes.data + offset for offset in layout.offsets)]
    library().tfs_program_run((ctypes.c_void_p * len(addresses))(*addresses), float_product, None)
    return {tensor: layout.read(arena, tensor) for tensor in opened.results}


def _checked(opened: Opened, layout: Layout) -> NDArray[np.uint8]:
    """Returns an aligned copy of the program, which the validator has passed."""
    code = np.frombuffer(opened.as_program, np.uint8).copy()
    spaces = np.array([(t.nbytes, t.data is None) for t in layout.tensors], np.uint32)
    if fault := library().tfs_program_check(
        code.ctypes.data, code.size, spaces.ctypes.data, len(spaces)
    ):
        raise RunFailed(f"{packed.OP_NAME}: {fault.decode()}")
    if any(offset % 4 for offset in layout.offsets):
        raise RunFailed(f"{packed.OP_NAME}: a tensor is not aligned")
    return code
