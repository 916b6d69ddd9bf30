"""What stock TFLM with CMSIS-NN costs, from the prices that benchmarks/fit_builtin.py fits."""

from collections.abc import Iterable, Mapping

from tflm_sparse.model import Operator
from tflm_sparse.ops.layers import Kind
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.costs import prices
from tflm_sparse.targets.costs.builtin_work import Counts, work

# Operators that were not measured take the price of a measured one that loops alike.
_STAND_INS = {
    name: stand_in
    for stand_in, names in {
        "RESHAPE": "SQUEEZE EXPAND_DIMS READ_VARIABLE ASSIGN_VARIABLE VAR_HANDLE CALL_ONCE SHAPE",
        "STRIDED_SLICE": "SLICE SPLIT SPLIT_V PACK UNPACK GATHER TRANSPOSE CAST RELU6 TFLM_DECODE",
        "PAD": "PADV2",
        "MEAN": "SUM",
        "REDUCE_MAX": "REDUCE_MIN REDUCE_ALL",
        "LOGISTIC": "TANH",
    }.items()
    for name in names.split()
}
_OTHER = "SUB int8"
"""An ordinary reference kernel: it rescales and clamps one element at a time."""


def builtin_cycles(operator: Operator, target: Target) -> int:
    """An estimate in `target.unit` for any operator; 0 if nothing is known of the core's speed."""
    if target.timing is None:
        return 0
    return kernel_cycles(
        *work(operator, target.isa), prices.read(prices.BUILTIN)["cycles"][target.timing]
    )


def total_builtin_cycles(operators: Iterable[Operator], target: Target) -> int:
    return sum(builtin_cycles(operator, target) for operator in operators)


def kernel_cycles(kernel: str, counts: Counts, by_kernel: Mapping[str, Mapping[str, float]]) -> int:
    """The cost of `counts` at the prices of `kernel`, or of the nearest kernel that has any."""
    name, *variant = kernel.split(" ")
    name = _STAND_INS.get(name, name)
    nearest = [name, *variant], [name, "int8", *variant[1:]], [name, "int8"], [_OTHER]
    each = next(by_kernel[key] for key in map(" ".join, nearest) if key in by_kernel)
    return prices.total(counts, each, unpriced=0)


def stock_code_bytes(kinds: Iterable[Kind], target: Target) -> int:
    """The flash that the int8 builtin operators of `kinds` add to a firmware; 0 if unknown."""
    key = " ".join(kind.name for kind in sorted(set(kinds)))
    return (
        int(prices.read(prices.BUILTIN)["code"][target.timing][key]) if key and target.timing else 0
    )
