"""What the program runner spends around its steps, from the prices of benchmarks/fit_runner.py."""

from collections.abc import Mapping
from pathlib import Path

from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.costs import prices

PRICES = Path(__file__).with_name("runner.json")


def runner_prices(target: Target) -> Mapping[str, float]:
    """The cycles for a "whole" call and a "band", and those more if it is another step's "turn"."""
    return dict(prices.read(PRICES)["cycles"][target.priced_as])


def runner_code_bytes(features: frozenset[str], target: Target, checks: bool) -> int:
    """The flash of the runner and, with `checks`, of the validator and of the TFLM operator."""
    each = prices.read(PRICES)["code"][target.priced_as]
    parts = ("", " checks") if checks else ("",)
    return sum(each[name + part] for name in features & SWITCHES for part in parts)


SWITCHES = frozenset({"PROGRAMS", "BANDS", "ROLLS", "LONE_LAYERS"})
