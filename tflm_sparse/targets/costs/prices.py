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


def total(counts: Mapping[str, float], prices: Mapping[str, float]) -> int:
    """The cost of the counts. Raises KeyError for work with no price, which the tests rule out."""
    return round(sum(prices[name] * count for name, count in counts.items() if count))
