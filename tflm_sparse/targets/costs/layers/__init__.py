"""What our layers' kernels cost, from the prices that benchmarks/fit_packed.py fits under QEMU."""

from tflm_sparse.targets.costs.layers.calls import STACK_BYTES, LayerCalls, packed_cycles
from tflm_sparse.targets.costs.layers.code import code_bytes

__all__ = ["STACK_BYTES", "LayerCalls", "code_bytes", "packed_cycles"]
