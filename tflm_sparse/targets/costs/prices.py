"""Fitted prices, and what named counts of work cost at them."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any


@cache
def read(table: Path) -> Any:
    """Returns a table of prices, which has them under "cycles" and "code"."""
    return json.loads(table.read_bytes())


def total(counts: Mapping[str, float], prices: Mapping[str, float], unpriced: float) -> int:
    """Work that has no price of its own costs `unpriced`."""
    return round(sum(prices.get(name, unpriced) * count for name, count in counts.items()))
