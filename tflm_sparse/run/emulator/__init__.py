"""The kernels on an emulated core: measured instructions, and cycles modelled from them."""

from tflm_sparse.run.emulator.kernels import Call, LayerRun, kernel_bytes, kernel_sizes, run_layers

__all__ = ["Call", "LayerRun", "kernel_bytes", "kernel_sizes", "run_layers"]
