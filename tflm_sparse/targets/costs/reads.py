"""How much of its weights a stock operator reads."""

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.model import Operator
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.costs import cmsis


def builtin_bytes_read(operator: Operator, target: Target) -> int:
    """An estimate of what a stock operator loads from its constants, re-reads included."""
    constants = sum(len(tensor.data) for tensor in operator.inputs if tensor and tensor.data)
    call = cmsis.dispatch(operator, target.isa)
    if call is None:
        return constants
    return constants * ceil_div(call.geometry.pixels, _pixels_a_pass(call.kernel, target))


def _pixels_a_pass(kernel: cmsis.Kernel, target: Target) -> int:
    """How many output pixels CMSIS-NN computes from one read of the weights."""
    convs = cmsis.Kernel.POINTWISE, cmsis.Kernel.ONE_ROW, cmsis.Kernel.CONV, cmsis.Kernel.CONV_16
    if target.isa == "helium":
        return 4 if kernel in (*convs, cmsis.Kernel.DEPTHWISE_FAST) else 1
    return 2 if kernel in convs else 1
