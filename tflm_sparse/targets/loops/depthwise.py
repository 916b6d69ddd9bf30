"""Which loops the depthwise driver, custom_ops/kernels/tfs_depthwise.c, takes for a call."""

from dataclasses import dataclass

from tflm_sparse.ops.layers import Kind, Precision
from tflm_sparse.packed.formats import Scheme
from tflm_sparse.targets.loops.call import Call
from tflm_sparse.targets.loops.table import Row


@dataclass(frozen=True)
class DepthwisePlan:
    usual: Row | None
    """None for the general loop."""
    wide: Row | None
    """The loop that tries the wide rows, if the layer has any."""
    expanded_rows: int
    """How many rows' weights it decodes at a time, or 0 if they are stored tap by tap."""

    @property
    def switches(self) -> set[str]:
        loops = {row.switch for row in (self.usual, self.wide) if row}
        return loops | {"DEPTHWISE_SPARSE"} if self.expanded_rows else loops

    main_switches = switches


def plan(call: Call) -> DepthwisePlan | None:
    """None if another driver runs the layer."""
    header, scheme, rows = call.header, call.header.encoding.scheme, 0
    if header.kind is not Kind.DEPTHWISE_CONV_2D or scheme is Scheme.CSC:
        return None
    if scheme is not Scheme.TAPS:
        row_bytes = header.columns * (4 if header.precision is Precision.FLOAT32 else 1)
        rows = call.table.number("EXPANDED_BYTES") // row_bytes
        if not rows:
            return None
    loops = list(call.counting(call.table.depthwise))
    wide = (loop for loop in loops if "TRIES_WIDE" in loop.traits and header.wide_rows)
    return DepthwisePlan(next(iter(loops), None), next(wide, None), rows // 4 * 4 or rows)
