"""Which loops the kernels run for a call of a layer, and which switches and files those need."""

from tflm_sparse.targets.loops.call import Call
from tflm_sparse.targets.loops.drivers import Plan, call_features, features, plan
from tflm_sparse.targets.loops.table import sources

__all__ = ["Call", "Plan", "call_features", "features", "plan", "sources"]
