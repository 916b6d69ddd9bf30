"""Exact rewrites of a model's graph. All but `shrink` edit the model that they are given."""

from tflm_sparse.compiler.passes.container import tidy
from tflm_sparse.compiler.passes.plain_weights import normalise
from tflm_sparse.compiler.passes.proof import Difference, Proof
from tflm_sparse.compiler.passes.shrinking import Shrunk, shrink

__all__ = ["Difference", "Proof", "Shrunk", "normalise", "shrink", "tidy"]
