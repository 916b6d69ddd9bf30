"""The first bytes of a packed tensor: `tfs_header` in custom_ops/kernels/tfs.h."""

import struct
from dataclasses import dataclass, field
from enum import IntFlag
from itertools import islice
from typing import Any

from tflm_sparse.base.errors import SparseError
from tflm_sparse.ops.layers.layer import Geometry, Kind, Precision
from tflm_sparse.packed.formats import Encoding, Scheme

OP_NAME = "TFLM_SPARSE"
VERSION = 1
_MAGIC = b"TS"
_LAYOUT = "<2s7B3b4B9H2B3I2{limit}4I"
HEADER_BYTES = struct.calcsize(_LAYOUT.format(limit="i"))
MAX_ELEMENTS = 1 << 28
"""The most weights in a layer, and the most elements in its input or output."""
MAX_COLUMNS = 1 << 24
STRETCHED = (Scheme.DENSE, Scheme.BITMAP, Scheme.NIBBLES, Scheme.NIBBLE_BITMAP)
"""The schemes whose header may state a stretch."""


class Flag(IntFlag):
    PER_ROW = 1
    INT64_SUMS = 2
    SAME_PADDING = 4


def _layout(precision: int) -> str:
    return _LAYOUT.format(limit="f" if precision == Precision.FLOAT32 else "i")


def damaged(cause: str) -> SparseError:
    return SparseError(f"a converted layer is damaged ({cause}); convert the original model again")


@dataclass(frozen=True)
class Header:
    kind: Kind
    precision: Precision
    encoding: Encoding
    target: int
    """The number of the core that the layer was tuned for, which a later release may have added."""
    geometry: Geometry
    rows: int
    activation: int
    limits: tuple[float, float]
    zero_points: tuple[int, int]
    """The zero points of the input and the output."""
    per_row: bool
    int64_sums: bool
    multipliers: tuple[int, int]
    """Twice the Q31 multiplier, from the double and the float product; 0 if `per_row`."""
    float_product_shift: int
    wide_rows: int
    scratch_bytes: int
    stretch: int = 0
    """The stretch that `stretch_for` gives, or 0 for none."""
    small_wide_exponents: tuple[int, ...] = field(default=(), compare=False)
    """The exponents of the wide rows with a small bias, read from the tables."""
    gains: int = field(default=0, compare=False)
    """How many of the wide rows have a scale of one half or more."""

    @property
    def columns(self) -> int:
        g = self.geometry
        return g.kernel[0] * g.kernel[1] * (g.channels // g.groups)

    @property
    def has_narrow_range(self) -> bool:
        """Whether int8 outputs need more of a clamp than saturation gives."""
        return self.precision is Precision.INT8 and self.limits != (-128, 127)

    @property
    def stored_block(self) -> tuple[int, int]:
        states = self.stretch and self.encoding.scheme in STRETCHED
        return (0, self.stretch) if states else self.encoding.block

    def to_bytes(self) -> bytes:
        g = self.geometry
        flags = (
            Flag.PER_ROW * self.per_row
            | Flag.INT64_SUMS * self.int64_sums
            | Flag.SAME_PADDING * g.same_padding
        )
        return struct.pack(
            _layout(self.precision),
            *(_MAGIC, VERSION, self.kind, self.precision, self.encoding.scheme, flags),
            *(self.target, self.activation, *self.zero_points, self.float_product_shift),
            *(*g.stride, *g.dilation, *g.input, *g.output, *g.kernel, *g.padding, g.groups),
            *(*self.stored_block, g.batches, g.channels, self.rows, *self.limits),
            *(*self.multipliers, self.wide_rows, self.scratch_bytes),
        )


def beyond_limits(geometry: Geometry, rows: int, columns: int) -> str | None:
    """Which limit of the layout a layer of this size breaks, if any."""
    g = geometry
    if max(*g.stride, *g.dilation) > 0xFF:
        return "a stride or dilation is above 255"
    if max(*g.input, *g.output, *g.kernel, *g.padding, g.groups) > 0xFFFF:
        return "an image side or the number of groups is above 65,535"
    inputs = g.batches * g.input[0] * g.input[1] * g.channels
    if max(inputs, g.pixels * rows, rows * columns) > MAX_ELEMENTS or columns > MAX_COLUMNS:
        return f"it has over {MAX_ELEMENTS:,} weights or activations, or {MAX_COLUMNS:,} columns"
    return None


def parse_header(blob: bytes) -> Header:
    """The header with only its stored fields. `read_header` adds those from the tables."""
    if len(blob) < HEADER_BYTES or blob[:2] != _MAGIC:
        raise damaged("no header")
    if blob[2] != VERSION:
        raise SparseError(
            f"a layer is in packed format {blob[2]}, and this release reads format {VERSION}; "
            "upgrade tflm-sparse"
        )
    fields = iter(struct.unpack_from(_layout(blob[4]), blob)[2:])

    def take(count: int) -> tuple[Any, ...]:
        return tuple(islice(fields, count))

    kind, precision, scheme, flags, target, activation = take(6)
    if flags & ~sum(Flag):
        raise SparseError("a layer has flags that this release does not know; upgrade tflm-sparse")
    zero_points, float_product_shift = take(2), next(fields)
    stride, dilation, input_size, output_size, kernel, padding = (take(2) for _ in range(6))
    groups, block, (batches, channels, rows) = next(fields), take(2), take(3)
    limits, multipliers, (wide_rows, scratch_bytes) = take(2), take(2), take(2)
    has_stretch = not block[0] and scheme in STRETCHED
    stretch, block = (block[1], (1, 1)) if has_stretch else (0, block)
    sizes = *stride, *dilation, *input_size, *output_size, *kernel, *block
    if min(*sizes, batches, channels, rows, groups) == 0 or channels % groups or rows % groups:
        raise damaged("impossible shape")
    same = bool(flags & Flag.SAME_PADDING)
    try:
        header = Header(
            kind=Kind(kind),
            precision=Precision(precision),
            encoding=Encoding(Scheme(scheme), block),
            target=target,
            geometry=Geometry(
                *(batches, channels, input_size, output_size, kernel),
                *(stride, dilation, padding, same, groups),
            ),
            rows=rows,
            activation=activation,
            limits=limits,
            zero_points=zero_points,
            per_row=bool(flags & Flag.PER_ROW),
            int64_sums=bool(flags & Flag.INT64_SUMS),
            multipliers=multipliers,
            float_product_shift=float_product_shift,
            wide_rows=wide_rows,
            scratch_bytes=scratch_bytes,
            stretch=stretch,
        )
    except ValueError as error:
        raise damaged("unknown operator, type or format") from error
    if header.precision is Precision.FLOAT32 and header.encoding.scheme.has_nibbles:
        raise damaged("unknown operator, type or format")
    if cause := beyond_limits(header.geometry, rows, header.columns):
        raise damaged(cause)
    return header
