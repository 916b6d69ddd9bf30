"""Checks that a converted model computes what the dense one does."""

from tflm_sparse.run.parity.comparison import Mismatch, Parity, compare
from tflm_sparse.run.parity.outputs import FLOAT_TOLERANCE

__all__ = ["FLOAT_TOLERANCE", "Mismatch", "Parity", "compare"]
