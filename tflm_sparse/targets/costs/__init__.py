"""Estimates of cycles and code size, for our kernels and for stock TFLM's, with no emulator."""

from tflm_sparse.targets.costs.builtin import (
    builtin_cycles,
    interpreter_bytes,
    is_priced,
    registered_bytes,
    stock_code_bytes,
    total_builtin_cycles,
    unpriced,
)
from tflm_sparse.targets.costs.code import code_bytes
from tflm_sparse.targets.costs.dispatch import dispatch_cycles
from tflm_sparse.targets.costs.layers import STACK_BYTES, LayerCalls, packed_cycles
from tflm_sparse.targets.costs.records import record_code_bytes, record_cycles
from tflm_sparse.targets.costs.runner import runner_prices

__all__ = [
    "STACK_BYTES",
    "LayerCalls",
    "builtin_cycles",
    "code_bytes",
    "dispatch_cycles",
    "interpreter_bytes",
    "is_priced",
    "packed_cycles",
    "record_code_bytes",
    "record_cycles",
    "registered_bytes",
    "runner_prices",
    "stock_code_bytes",
    "total_builtin_cycles",
    "unpriced",
]
