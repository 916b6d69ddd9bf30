"""Chooses how to store each layer, and says why. It changes nothing."""

from tflm_sparse.compiler.plan.options import Option
from tflm_sparse.compiler.plan.planner import Choice, Plan, make_plan

__all__ = ["Choice", "Option", "Plan", "make_plan"]
