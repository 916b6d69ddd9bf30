"""A model of TFLM's allocator."""

from tflm_sparse.targets.arena.allocator import Arena

__all__ = ["Arena"]
