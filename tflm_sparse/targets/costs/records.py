"""What the operators' records cost, from the prices that benchmarks/fit_ops.py fits under QEMU."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from tflm_sparse.ops.stored import Stored
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.costs import prices


@cache
def price_file(target: Target) -> Path:
    return Path(__file__).with_name("operators") / f"{target.priced_as}.json"


def record_prices(target: Target, section: str) -> Mapping[str, float]:
    """The "cycles" of each kind of work, or the bytes of each switch's "code" or its "checks"."""
    found: Mapping[str, float] = prices.read(price_file(target))[section]
    return found


def record_cycles(record: Stored, rows: int, target: Target) -> int:
    """An estimate of one call over `rows` rows, in the target's unit."""
    return prices.total(record.work(rows), record_prices(target, "cycles"))


def record_code_bytes(features: Iterable[str], target: Target, checked: bool = True) -> int:
    """An estimate of the flash that the operators' switches among these link."""
    counts = {name: 1 for name in features if name in record_prices(target, "code")}
    sections = ("code", "checks") if checked else ("code",)
    return sum(prices.total(counts, record_prices(target, section)) for section in sections)
