"""Which loop the one-pixel driver, custom_ops/kernels/tfs_pixel.c, takes."""

from dataclasses import dataclass

from tflm_sparse.ops.layers import Precision
from tflm_sparse.targets.loops.call import Call
from tflm_sparse.targets.loops.table import Loop


@dataclass(frozen=True)
class PixelPlan:
    loop: Loop

    @property
    def switches(self) -> set[str]:
        return {"ONE_PIXEL", self.loop.switch}

    main_switches = switches


def plan(call: Call) -> PixelPlan | None:
    """The plan, or None unless the call is one int8 window and a tuned loop takes every row."""
    is_int8 = call.header.precision is Precision.INT8
    if not (is_int8 and call.table.holds("IS_ONE_WINDOW", call.fields)):
        return None
    *_, one_lane = call.counting(call.table.tilings)
    loop = next(call.counting(one_lane.loops.get(call.header.encoding.scheme, ())), None)
    if loop is None or (call.header.wide_rows and "ANY_ROW" not in loop.traits):
        return None
    return PixelPlan(loop)
