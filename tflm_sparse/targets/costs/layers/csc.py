"""The work of the driver for compressed columns, as named counts."""

from math import prod

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed.formats import csc
from tflm_sparse.targets.loops import Call, Plan


def work(call: Call, plan: Plan, entries: int) -> dict[str, float]:
    header = call.header
    pixels = header.geometry.pixels
    columns = pixels * header.columns * ceil_div(header.rows, csc.PANEL)
    density = entries / header.rows / header.columns
    looked_up = columns * (1 - (1 - density) ** min(header.rows, csc.PANEL))
    # An input in the padding is at the zero point, so its column is skipped.
    inside = header.geometry.taps_inside / pixels / prod(header.geometry.kernel)
    return {
        "call": 1,
        "column": columns,
        "looked-up column": looked_up,
        "column inside": looked_up * inside,
        "entry": pixels * entries * inside,
        "row": pixels * header.rows,
    }
