"""Exact rewrites of a model's graph. Each edits the model that it is given."""

from tflm_sparse.compiler.passes.container import tidy
from tflm_sparse.compiler.passes.dead_channels import Span, remove_dead_channels
from tflm_sparse.compiler.passes.plain_weights import normalise

__all__ = ["Span", "normalise", "remove_dead_channels", "tidy"]
