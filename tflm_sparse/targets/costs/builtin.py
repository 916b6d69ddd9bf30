"""What stock TFLM costs on each core, from the prices that benchmarks/fit_builtin.py fits.

Each price list in stock/ gives, for each loop of each kernel, its cost and then, on cores that have
a cycle model, its cache misses at each of `CACHE_SIZES`.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from tflm_sparse.model import Operator
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.costs import prices
from tflm_sparse.targets.costs.builtin_work import work
from tflm_sparse.targets.flash import Flash
from tflm_sparse.targets.registrations import SCALE_PRODUCT, registrations

CACHE_SIZES = 0, 256, 1024, 4096


def price_list(timing: str) -> Path:
    return Path(__file__).with_name("stock") / f"{timing}.json"


def builtin_cycles(operator: Operator, target: Target) -> int:
    """Returns an estimate in `target.unit`, with the waits of `target.flash`.

    It is 0 for an operator that is not `is_priced`: no other kernel's price stands in.
    """
    if target.timing is None:
        return 0
    kernel, counts = work(operator, target)
    loops = prices.read(price_list(target.timing))["cycles"].get(kernel, {})
    return kernel_cycles(counts, loops, target.flash)


def total_builtin_cycles(operators: Iterable[Operator], target: Target) -> int:
    return sum(builtin_cycles(operator, target) for operator in operators)


def is_priced(operator: Operator, target: Target) -> bool:
    """Whether the operator was measured on this core, as all that its TFLM runs should be."""
    if target.timing is None:
        return False
    return work(operator, target)[0] in prices.read(price_list(target.timing))["cycles"]


def unpriced(operators: Iterable[Operator], target: Target) -> tuple[str, ...]:
    """Returns the names of the operators that count as no cycles on a core of known speed."""
    missed = (op.name for op in operators if target.timing and not is_priced(op, target))
    return tuple(sorted(set(missed)))


def kernel_cycles(
    counts: Mapping[str, int], loops: Mapping[str, Sequence[float]], flash: Flash | None
) -> int:
    """Returns the cost of `counts` at one kernel's prices."""
    priced = [(counts[loop], row) for loop, row in loops.items() if loop in counts]
    cycles = sum(count * row[0] for count, row in priced)
    if flash and priced:
        misses = sum(count * np.array(row[1:]) for count, row in priced)
        cycles += flash.wait_states * np.interp(flash.cache_bytes, CACHE_SIZES, misses)
    return round(cycles)


def stock_code_bytes(
    operators: Iterable[Operator], target: Target, asks_product: bool = False
) -> int:
    """Returns the flash that the stock kernels of these operators add to the interpreter's.

    Code that kernels share counts once. Operators that are not TFLM's own count as nothing.
    """
    names = [*registrations(operators).values(), *[SCALE_PRODUCT] * asks_product]
    return registered_bytes(frozenset(names), target)


def registered_bytes(names: frozenset[str], target: Target) -> int:
    """Returns the flash of these registrations, named as `targets.registrations` names them."""
    pieces = _pieces(target.priced_as)
    return sum(size for users, size in pieces if not users.isdisjoint(names))


def interpreter_bytes(target: Target) -> int:
    """Returns the flash of a firmware with no model and no kernel: TFLM, C library and start-up."""
    return int(prices.read(price_list(target.priced_as))["code"]["interpreter"])


@cache
def _pieces(timing: str) -> list[tuple[frozenset[str], int]]:
    """The bytes of code that each set of registrations, and no other, links."""
    kernels = prices.read(price_list(timing))["code"]["kernels"]
    return [(frozenset(users.split()), size) for users, size in kernels.items()]
