"""The custom op on this machine: in the TFLM Python interpreter, or called directly."""

from tflm_sparse.run.host.child import RunFailed
from tflm_sparse.run.host.library import run_packed
from tflm_sparse.run.host.steps import Arrays
from tflm_sparse.run.host.tflm import (
    interpreter,
    prove_port,
    registerer,
    run,
    smallest_arena,
)
from tflm_sparse.run.host.tracing import cannot_run, trace
from tflm_sparse.run.host.wheel import available, version

__all__ = [
    "Arrays",
    "RunFailed",
    "available",
    "cannot_run",
    "interpreter",
    "prove_port",
    "registerer",
    "run",
    "run_packed",
    "smallest_arena",
    "trace",
    "version",
]
