"""Which registration of each stock operator a firmware links."""

from collections.abc import Iterable

from tflm_sparse.model import Operator, TensorType

INT8_ONLY = "_INT8"
HAVE_INT8_ONLY = frozenset(
    {
        "ADD",
        "AVERAGE_POOL_2D",
        "CONV_2D",
        "DEPTHWISE_CONV_2D",
        "FULLY_CONNECTED",
        "MAX_POOL_2D",
        "SOFTMAX",
    }
)
"""The operators with an int8-only registration, of half the code, in every supported TFLM."""
SCALE_PRODUCT = "SCALE_PRODUCT"
"""The name under which the TFLM code that tells our operator how scales multiply is priced."""


def registrations(operators: Iterable[Operator]) -> dict[str, str]:
    """Returns, by operator name, that name or the likes of "CONV_2D_INT8"."""
    only_int8: dict[str, bool] = {}
    for operator in operators:
        name = operator.name
        only_int8[name] = only_int8.get(name, name in HAVE_INT8_ONLY) and _is_int8(operator)
    return {name: name + INT8_ONLY if int8 else name for name, int8 in only_int8.items()}


def _is_int8(operator: Operator) -> bool:
    tensors = [*operator.inputs[:2], *operator.outputs]
    return all(tensor and tensor.type == TensorType.INT8 for tensor in tensors)
