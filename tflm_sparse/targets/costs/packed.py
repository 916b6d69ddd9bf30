"""What our kernels cost, from the prices that benchmarks/fit_packed.py fits under QEMU."""

from collections.abc import Iterable

from tflm_sparse import packed
from tflm_sparse.ops.layers import Layer
from tflm_sparse.packed import Header, formats
from tflm_sparse.packed.formats import Encoding
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.costs import prices
from tflm_sparse.targets.costs.dispatch import dispatch_cycles
from tflm_sparse.targets.costs.packed_work import work

STACK_BYTES = 1792
"""More than tfs_layer_run() takes on any core, built with GCC at -O2."""
_UNKNOWN_CORE = "cortex-m3"
"""Stands for cores of unknown speed where the planner must compare our own formats."""
UNMEASURED_PRICE = 50


def effort(header: Header, entries: int) -> int:
    """The operator's cost in the target's unit; for an unknown core, only a way to rank layouts."""
    each = prices.read(prices.PACKED)["cycles"][header.target.timing or _UNKNOWN_CORE]
    return prices.total(work(header, entries), each, UNMEASURED_PRICE) + dispatch_cycles(
        header.target
    )


def packed_cycles(layer: Layer, encoding: Encoding, target: Target, scratch_bytes: int) -> int:
    """An estimate in `target.unit`; 0 if nothing is known of the core's speed."""
    size = formats.size(formats.Matrix(layer.weights), encoding)
    if target.timing is None or size is None:
        return 0
    return effort(packed.make_header(layer, encoding, target, scratch_bytes), size.entries)


def code_bytes(features: Iterable[str], target: Target) -> int:
    """An estimate of the flash that kernels with these switches link; 0 for none."""
    names, core = set(features), target.timing or _UNKNOWN_CORE
    if "INT8" not in names and target.isa != "portable":
        core = _UNKNOWN_CORE  # Only int8 has assembly loops; the other types link plain C.
    each = prices.read(prices.PACKED)["code"][core]
    return sum(each.get(name, 0) for name in {"base", *names}) if names else 0
