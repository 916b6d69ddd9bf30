"""Run .tflite models in less flash, RAM and time on TFLite Micro, bit for bit.

Each name loads on first use, which keeps `--help` quick. No submodule shares a name with one of
these functions, because importing it would replace the function.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tflm_sparse.base.errors import CheckFailed, SparseError

if TYPE_CHECKING:
    from tflm_sparse.run.host import interpreter, registerer
    from tflm_sparse.workflows.bench import bench
    from tflm_sparse.workflows.check import check
    from tflm_sparse.workflows.convert import convert
    from tflm_sparse.workflows.densify import densify
    from tflm_sparse.workflows.export import export
    from tflm_sparse.workflows.inspect import inspect
    from tflm_sparse.workflows.prune import prune
    from tflm_sparse.workflows.verify import verify

__version__ = "0.2.0"

__all__ = [
    "CheckFailed",
    "SparseError",
    "bench",
    "check",
    "convert",
    "densify",
    "export",
    "inspect",
    "interpreter",
    "prune",
    "registerer",
    "verify",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "run.host" if name in ("interpreter", "registerer") else f"workflows.{name}"
    return getattr(import_module(f"{__name__}.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
