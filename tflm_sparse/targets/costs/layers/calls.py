"""The price of one call of a layer, and the ways of calling it that are worth trying."""

from math import gcd

from tflm_sparse import packed
from tflm_sparse.ops.layers import Layer
from tflm_sparse.packed import formats
from tflm_sparse.targets import loops
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.costs.dispatch import dispatch_cycles
from tflm_sparse.targets.costs.layers import parts
from tflm_sparse.targets.loops import depthwise, drivers, pixel, relist
from tflm_sparse.targets.loops.table import table

STACK_BYTES = 2048
"""A bound on the stack that tfs_layer_run() takes on any core, built with GCC at -O2."""
_SHIFTS = (4, 8, 16, 32, 64, 128)


class LayerCalls:
    """The calls of one packed layer on one target.

    `entries` is the encoding's count of stored values. `rows` are the record's, and all of them if
    it is None. A band starts at row `first`, or else is a usual one. `shift` is one of `shifts()`
    for a call in place. The header's own scratch and target do not count.
    """

    def __init__(self, header: packed.Header, entries: int, target: Target) -> None:
        self.header, self.entries, self.target = header, entries, target
        self.rows = packed.layer_shape(header).rows

    def call(
        self,
        rows: int | None = None,
        scratch_bytes: int = 0,
        first: int | None = None,
        shift: int = 0,
    ) -> loops.Call:
        rows = rows or self.rows
        first = (self.rows - rows) // 2 if first is None else first
        band = packed.band_header(self.header, first, rows)
        return loops.Call(band, table(self.target.isa), scratch_bytes, shift, self.entries)

    def cycles(
        self,
        rows: int | None = None,
        scratch_bytes: int = 0,
        first: int | None = None,
        shift: int = 0,
    ) -> int:
        """The cost of one tfs_layer_run() in the target's unit, or a rank on an unknown core."""
        call = self.call(rows, scratch_bytes, first, shift)
        cycles = self._cycles(call) + self.cycles_on_copy(call)
        if first is None and rows and (edges := self._dear_edges(call, rows)):
            dearest = max(self.cycles(rows, scratch_bytes, row) for row in (0, self.rows - rows))
            cycles += (dearest - cycles) * edges // self.rows
        return cycles

    def _dear_edges(self, call: loops.Call, rows: int) -> int:
        """The rows that meet padding, if they take far longer than this band from the middle.

        One window then loses its short driver, and the split driver multiplies the padding.
        """
        g, is_one_pixel = self.header.geometry, call.header.geometry.pixels == 1
        if rows == self.rows or g.is_pointwise or g.batches > 1:
            return 0
        edges = g.edge_count(0 if g.output[0] == self.rows else 1)
        if is_one_pixel and pixel.plan(call):
            return edges
        return edges if 2 * edges > self.rows and getattr(loops.plan(call), "split", None) else 0

    def cycles_on_copy(self, call: loops.Call) -> int:
        """The cycles after the call has written its weights out as CSR8; 0 if it does not."""
        copy = relist.relisted(call)
        return self._cycles(copy) if copy else 0

    def _cycles(self, call: loops.Call) -> int:
        return parts.total(*parts.work(call, self.entries), self.target)

    def features(
        self, rows: int | None = None, scratch_bytes: int = 0, first: int | None = None
    ) -> frozenset[str]:
        """The switches for such a call. With no `first`, they serve the image's edges as well."""
        spare = self.rows - (rows or self.rows)
        starts = {0, spare // 2, spare} if first is None else {first}
        calls = (self.call(rows, scratch_bytes, start) for start in starts)
        return frozenset().union(*(loops.call_features(self.header, call) for call in calls))

    def scratch_sizes(self, rows: int | None = None) -> list[int]:
        """The amounts of scratch worth trying, from 0 up. Any other amount works too."""
        calls = [self.call(rows)]
        if rows == 1 and self._dear_edges(calls[0], rows):
            calls += [self.call(rows, first=row) for row in (0, self.rows - 1)]
        return sorted({size for call in calls for size in drivers.scratch_sizes(call)})

    def band_sizes(self) -> list[int]:
        """The rows in a call that are worth trying, from 1 to all: mostly those that fill tiles."""
        together = drivers.pixels_together(self.call())
        unit = together // gcd(together, self.header.geometry.pixels // self.rows)
        doubled = (1 << n for n in range(self.rows.bit_length()))
        sizes = {size * factor for size in doubled for factor in (unit, 3 * unit)}
        sizes |= {size for size in (1, 2, 4, 8) if size < unit}
        return [*sorted(size for size in sizes if size < self.rows), self.rows]

    def shifts(self) -> list[int]:
        """The channels worth trying between the input and the output of a whole call in place.

        There are none if the layer cannot run so. The output may lie on either side.
        """
        rows = self.header.rows
        if rows != self.header.geometry.channels or not depthwise.plan(self.call()):
            return []
        return [shift for shift in _SHIFTS if shift < rows]

    def shift_scratch_bytes(self, shift: int) -> int:
        """The scratch that a whole call in place needs."""
        return shift * self.header.geometry.pixels * self.call().element_bytes


def packed_cycles(
    layer: Layer, encoding: formats.Encoding, target: Target, scratch_bytes: int
) -> int:
    """The cost of a layer as its own operator, in `target.unit`; 0 if the speed is unknown."""
    size = formats.size(formats.Matrix(layer.weights), encoding)
    if target.timing is None or size is None:
        return 0
    calls = LayerCalls(packed.make_header(layer, encoding, target.code, 0), size.entries, target)
    return calls.cycles(None, scratch_bytes) + dispatch_cycles(target)
