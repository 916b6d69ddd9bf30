"""The kernels on an emulated Cortex-M: measured instructions, and cycles modelled from them."""

from tflm_sparse.run.emulator.kernels import LayerRun, kernel_bytes, run_layers

__all__ = ["LayerRun", "kernel_bytes", "run_layers"]
