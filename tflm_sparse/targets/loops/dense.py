"""How Helium's dense driver, custom_ops/kernels/helium/tfs_helium_dense.c, uses its room."""

from dataclasses import dataclass

from tflm_sparse.base.rounding import round_up
from tflm_sparse.packed.formats import Scheme
from tflm_sparse.targets.loops.call import Call
from tflm_sparse.targets.loops.table import Row

TRIPLE = 3
FOUR_ROWS = 4
_SUMS_BYTES = 16
_PANELS_OFFERED = (4, 12, 28, 60)
_WINDOWS_OFFERED = (TRIPLE, 6, 12, 24)


@dataclass(frozen=True)
class DensePlan:
    driver: Row
    rows: int
    """The rows in a panel, which meets every pixel."""
    pixels: int
    """The pixels that are multiplied at a time."""

    @property
    def switches(self) -> set[str]:
        return {self.driver.switch}

    main_switches = switches


def plan(call: Call, driver: Row) -> DensePlan | None:
    """The driver's plan for the call, or None if it declines for want of room."""
    header, own = call.header, call.table.number("DENSE_STACK_BYTES")
    slots = max(call.scratch_bytes, own) // header.columns
    stacked = header.columns * (call.scratch_bytes < own)
    shared = call.table.number("DENSE_SHARED_BYTES")
    kept = 0 if header.geometry.is_pointwise else TRIPLE
    rows = header.rows // header.geometry.groups
    if header.encoding.scheme is not Scheme.DENSE:
        rows = min(rows, (slots - kept) // FOUR_ROWS * FOUR_ROWS)
        slots, shared = slots - rows, shared - rows * stacked
    if rows <= 0 or slots < kept:
        return None
    most = shared // (_SUMS_BYTES + stacked * bool(kept))
    return DensePlan(driver, rows, min(slots if kept else most, most) // TRIPLE * TRIPLE)


def scratch_sizes(call: Call) -> set[int]:
    """The amounts of scratch worth offering."""
    header = call.header
    rows = header.rows // header.geometry.groups
    expands = header.encoding.scheme is not Scheme.DENSE
    panels = {min(panel, round_up(rows, FOUR_ROWS)) for panel in _PANELS_OFFERED}
    windows = (0,) if header.geometry.is_pointwise else _WINDOWS_OFFERED
    # Windows get more than a triple only once the panel holds every row.
    slots = {panel * expands + windows[0] for panel in panels}
    if not expands or rows <= max(panels):
        slots |= {max(panels) * expands + count for count in windows}
    on_stack = call.table.number("DENSE_STACK_BYTES")
    return {0, *(n * header.columns for n in slots if n * header.columns > on_stack)}


def pixels_together(call: Call) -> int:
    return TRIPLE
