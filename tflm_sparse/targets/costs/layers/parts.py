"""The parts whose prices are fitted apart: each has its work counts, and a file for each core."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from tflm_sparse.targets import loops
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.costs import prices
from tflm_sparse.targets.costs.layers import (
    csc,
    dense,
    depthwise,
    panels,
    pieces,
    pixel,
    relist,
    tiles,
)
from tflm_sparse.targets.loops.dense import DensePlan
from tflm_sparse.targets.loops.depthwise import DepthwisePlan
from tflm_sparse.targets.loops.drivers import CscPlan, RelistPlan
from tflm_sparse.targets.loops.panels import PanelPlan
from tflm_sparse.targets.loops.pieces import PiecePlan
from tflm_sparse.targets.loops.pixel import PixelPlan
from tflm_sparse.targets.loops.tiles import TilePlan

Counts = Mapping[str, float]
_PARTS: dict[type, tuple[str, Callable[[loops.Call, Any, int], Counts]]] = {
    TilePlan: ("tiles_{precision}", tiles.work),
    DepthwisePlan: ("depthwise_{precision}", depthwise.work),
    DensePlan: ("dense", dense.work),
    PanelPlan: ("panels", panels.work),
    PiecePlan: ("pieces_{precision}", pieces.work),
    CscPlan: ("csc_{precision}", csc.work),
    PixelPlan: ("pixel", pixel.work),
    RelistPlan: ("relist", relist.work),
}


def work(call: loops.Call, entries: int) -> tuple[str, Counts]:
    """The part that runs the call, and the named counts that its prices multiply."""
    plan = loops.plan(call)
    part, count = _PARTS[type(plan)]
    return part.format(precision=call.header.precision.name.lower()), count(call, plan, entries)


@cache
def price_file(part: str, target: Target) -> Path:
    return Path(__file__).parent / "prices" / f"{part}.{target.priced_as}.json"


@cache
def prices_of(part: str, target: Target) -> Mapping[str, float]:
    """A part's prices. The int8 tiles borrow the decoder's, which they use too seldom to fit."""
    own: dict[str, float] = prices.read(price_file(part, target))
    lender = prices_of("tiles_int16x8", target) if part == "tiles_int8" else {}
    return {name: price for name, price in lender.items() if name.startswith("decode")} | own


def total(part: str, counts: Counts, target: Target) -> int:
    return prices.total(counts, prices_of(part, target))
