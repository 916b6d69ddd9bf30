"""Which loop the depthwise driver, custom_ops/kernels/tfs_depthwise.c, takes for a call."""

from dataclasses import dataclass

from tflm_sparse.ops.layers import Kind, Precision
from tflm_sparse.packed import Header
from tflm_sparse.packed.formats import Scheme
from tflm_sparse.targets.loops.call import Call
from tflm_sparse.targets.loops.table import Row

_CONV_MULTIPLIER = 4


@dataclass(frozen=True)
class DepthwisePlan:
    loop: Row | None
    """The tuned loop, or None for the general one."""
    expanded_rows: int
    """How many rows' weights it decodes at a time, or 0 if they are stored tap by tap."""
    whole_images: bool
    """Whether the loop computes each image of 3x3 in one run."""

    @property
    def switches(self) -> set[str]:
        extra = {"DEPTHWISE_SPARSE": self.expanded_rows, "DEPTHWISE_IMAGE": self.whole_images}
        return {name for name, on in extra.items() if on} | {r.switch for r in [self.loop] if r}

    main_switches = switches


def can_be_conv(kind: Kind, rows: int, channels: int) -> bool:
    """Whether a layer runs as a Conv, as a depthwise one may if it is not stored tap by tap."""
    return kind is not Kind.DEPTHWISE_CONV_2D or rows >= _CONV_MULTIPLIER * channels


def is_depthwise(header: Header) -> bool:
    """Whether the layer is offered to the driver, as `TFS_IS_DEPTHWISE` says."""
    if header.encoding.scheme is Scheme.TAPS:
        return header.kind is Kind.DEPTHWISE_CONV_2D
    return not can_be_conv(header.kind, header.rows, header.geometry.channels)


def plan(call: Call) -> DepthwisePlan | None:
    """The driver's plan for the call, or None if another driver runs the layer."""
    header, scheme, rows = call.header, call.header.encoding.scheme, 0
    if not is_depthwise(header) or scheme is Scheme.CSC:
        return None
    if scheme is not Scheme.TAPS:
        row_bytes = header.columns * (4 if header.precision is Precision.FLOAT32 else 1)
        rows = call.table.number("EXPANDED_BYTES") // row_bytes
        if not rows:
            return None
    loop, g = next(call.counting(call.table.depthwise), None), header.geometry
    whole_images = (
        loop is not None
        and loop.switch == "DEPTHWISE_STRIDE_1"
        and g.input == g.output == (3, 3)
        and header.rows > call.table.number("IMAGE_ROWS")
    )
    return DepthwisePlan(loop, rows // 4 * 4 or rows, whole_images)
