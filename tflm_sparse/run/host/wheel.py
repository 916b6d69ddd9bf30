"""Binds custom_ops/ports/wheel.c to the installed tflite-micro wheel, in this process."""

import ctypes
import re
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from typing import Any

import numpy as np
from elftools.elf.elffile import ELFFile
from numpy.typing import NDArray

from tflm_sparse.base.errors import SparseError
from tflm_sparse.compiler.opened import lone_layer_model
from tflm_sparse.model import Activation, Model, write
from tflm_sparse.ops.layers import (
    Geometry,
    Kind,
    Layer,
    Precision,
    Quantization,
    one_op_model,
    reference,
)
from tflm_sparse.packed import pack
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run.host.library import is_built, library
from tflm_sparse.targets.cores import DEFAULT_TARGET

REGISTERER = "tfs_wheel_register"
NEWEST_TESTED = "0.dev20261023182759"

# Mangled names, from before and after TFLM's types moved into tflite::micro.
_SCOPE = r"_ZNK?6tflite(?:5micro)?"
_SYMBOLS = {
    "eval_tensor": _SCOPE + r"25MicroContextGetEvalTensorEPK\w*TfLiteContextE?i",
    "request_scratch": _SCOPE + r"39MicroContextRequestScratchBufferInArenaEP\w*ContextE?mPi",
    "scratch": _SCOPE + r"28MicroContextGetScratchBufferEP\w*TfLiteContextE?i",
    "print": r"_Z\w*?11MicroPrintfE?PKcz",
    "find_op": _SCOPE + r"22MicroMutableOpResolverILj\d+EE6FindOpEPKc",
    "register_op": _SCOPE + r"10RegisterOpEPFPv\w*",
    "vtable": r"_ZTVN6tflite(?:5micro)?17PythonOpsResolverE",
}


class _Wheel(ctypes.Structure):
    """The mirror of C's `tfs_wheel`."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in _SYMBOLS),
        ("vtable_words", ctypes.c_size_t),
        ("product", ctypes.c_int),
    )


def available() -> bool:
    """Whether TFLM runs here. Its wheel exists for x86-64 Linux only."""
    return find_spec("tflite_micro") is not None and is_built() and hasattr(library(), REGISTERER)


def version() -> str:
    return metadata.version("tflite-micro")


def unsupported(cause: object) -> SparseError:
    return SparseError(
        f"This tflite-micro wheel ({version()}) cannot run the sparse operator: {cause}. "
        f"Install one that can: pip install tflite-micro=={NEWEST_TESTED}"
    )


@cache
def bind() -> Any:
    """The wheel's `runtime` module, once the port has passed a known-answer run in it."""
    from tflite_micro import runtime

    port = _Wheel.in_dll(library(), "tfs_wheel")
    _link(port, runtime._runtime.__file__)

    def run(model: Model) -> NDArray[Any]:
        tflm = runtime.Interpreter.from_bytes(write(model), [REGISTERER], 1 << 16)
        tflm.set_input(inputs, 0)
        tflm.invoke()
        return np.array(tflm.get_output(0))

    layer, inputs = telltale_layer(), np.array([[1, -2, 3, -4]], np.int8)
    stock = run(one_op_model(layer))
    answers = [np.array_equal(stock, reference.run(layer, inputs, kind)) for kind in (False, True)]
    if not any(answers):
        raise unsupported("its FullyConnected rounds in an unknown way")
    port.product = answers.index(True)
    blob = pack(layer, Encoding(Scheme.CSR8), DEFAULT_TARGET.code, 64)
    if not np.array_equal(run(lone_layer_model(layer, blob)), stock):
        raise unsupported("a known-answer run went wrong")
    return runtime


def telltale_layer() -> Layer:
    """A per-tensor FullyConnected layer whose output shows how a TFLM multiplies the scales.

    Its accumulators straddle a rounding threshold, which moves if the product is taken in float32.
    """
    input_scale, weight_scale, output_scale = np.array([7e-4, 3e-4, 0.9], np.float32).tolist()
    threshold = round(100.5 * output_scale / (input_scale * weight_scale))
    bias = threshold + np.arange(-32, 32)
    weights = np.tile(np.array([1, 2, 0, -1], np.int8), (len(bias), 1))
    scales = Quantization(input_scale, 0, output_scale, 0, np.array([weight_scale], np.float32))
    kind, geometry = Kind.FULLY_CONNECTED, Geometry(batches=1, channels=4)
    return Layer(kind, Precision.INT8, weights, bias, geometry, Activation.NONE, scales)


def _link(port: _Wheel, path: str) -> None:
    """Fills the port with the addresses of what the wheel's shared library exports."""
    loaded = ctypes.CDLL(path)
    with open(path, "rb") as file:
        elf: Any = ELFFile(file)
        names = elf.get_section_by_name(".dynstr").data().decode()
        for field, pattern in _SYMBOLS.items():
            found = re.findall(rf"(?<=\0){pattern}(?=\0)", names)
            if len(found) != 1:
                raise unsupported(f"it exports {len(found)} candidates for `{field}`")
            setattr(port, field, ctypes.cast(loaded[found[0]], ctypes.c_void_p))
            if field == "vtable":
                size = elf.get_section_by_name(".gnu.hash").get_symbol(found[0])["st_size"]
                port.vtable_words = size // ctypes.sizeof(ctypes.c_void_p)
