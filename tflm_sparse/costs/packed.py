"""What our kernels cost, from the prices that benchmarks/fit_packed.py fits under QEMU."""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from tflm_sparse import formats, packed
from tflm_sparse.costs.dispatch import dispatch_cycles
from tflm_sparse.costs.packed_work import work
from tflm_sparse.formats import Encoding
from tflm_sparse.layers import Layer
from tflm_sparse.packed import Header
from tflm_sparse.targets import Target

PRICES = Path(__file__).with_name("packed.json")
STACK_BYTES = 1536
"""More than tfs_run() takes on any core, built with GCC at -O2."""
_UNKNOWN_CORE = "cortex-m3"
"""Stands for cores of unknown speed where the planner must compare our own formats."""
_UNMEASURED_PRICE = 50


@cache
def _prices() -> Any:
    return json.loads(PRICES.read_bytes())


def price(counts: Mapping[str, float], prices: Mapping[str, float]) -> int:
    return round(sum(prices.get(name, _UNMEASURED_PRICE) * count for name, count in counts.items()))


def effort(header: Header, entries: int) -> int:
    """The operator's cost in the target's unit; for an unknown core, only a way to rank layouts."""
    prices = _prices()["cycles"][header.target.timing or _UNKNOWN_CORE]
    return price(work(header, entries), prices) + dispatch_cycles(header.target)


def packed_cycles(layer: Layer, encoding: Encoding, target: Target, scratch_bytes: int) -> int:
    """An estimate in `target.unit`; 0 if nothing is known of the core's speed."""
    size = formats.size(formats.Matrix(layer.weights), encoding)
    if target.timing is None or size is None:
        return 0
    return effort(packed.make_header(layer, encoding, target, scratch_bytes), size.entries)


def code_bytes(features: Iterable[str], target: Target) -> int:
    """An estimate of the flash that kernels with these switches link; 0 for none."""
    prices, names = _prices()["code"][target.timing or _UNKNOWN_CORE], set(features)
    return sum(prices.get(name, 0) for name in {"base", *names}) if names else 0
