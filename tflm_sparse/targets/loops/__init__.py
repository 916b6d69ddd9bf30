"""Which loops the kernels run for a layer."""

from tflm_sparse.targets.loops.features import features, header_features

__all__ = ["features", "header_features"]
