"""One call of a layer on one instruction set."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import TypeVar

from tflm_sparse.ops.layers.arithmetic import ACTIVATION_TYPES
from tflm_sparse.packed import Header
from tflm_sparse.targets.loops.table import Row, Table

_R = TypeVar("_R", bound=Row)


@dataclass(frozen=True, eq=False)
class Call:
    header: Header
    """The band's header, from `packed.band_header`. Its own scratch and target do not count."""
    table: Table
    scratch_bytes: int = 0
    shift: int = 0
    """The channels between the output and the input of a depthwise layer that runs in place."""
    entries: int = 0
    """The encoding's count of values. Only the plans of `relist.SCHEMES` depend on it."""

    @property
    def element_bytes(self) -> int:
        return int(ACTIVATION_TYPES[self.header.precision].itemsize)

    @cached_property
    def fields(self) -> SimpleNamespace:
        """The `tfs_layer` that a table's limits test."""
        h, g = self.header, self.header.geometry
        f = SimpleNamespace(kind=h.kind, scheme=h.encoding.scheme, scratch_bytes=self.scratch_bytes)
        f.block_rows, f.block_columns = h.stored_block
        (f.input_h, f.input_w), (f.output_h, f.output_w) = g.input, g.output
        (f.kernel_h, f.kernel_w), (f.pad_top, f.pad_left) = g.kernel, g.padding
        (f.stride_y, f.stride_x), (f.dilation_y, f.dilation_x) = g.stride, g.dilation
        f.batches, f.channels, f.groups, f.pixels = g.batches, g.channels, g.groups, g.pixels
        f.rows, f.columns, f.wide_rows = h.rows, h.columns, h.wide_rows
        f.input_zero_point, f.output_zero_point = h.zero_points
        return f

    def counting(self, rows: Iterable[_R]) -> Iterator[_R]:
        """The rows of a table that count for this call, in a build with every switch."""
        precision, fields = self.header.precision, self.fields
        return (row for row in rows if row.precision is precision and row.suits(fields))
