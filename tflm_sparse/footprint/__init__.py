"""What a model takes of a device's memory."""

from tflm_sparse.footprint.arena import Arena

__all__ = ["Arena"]
