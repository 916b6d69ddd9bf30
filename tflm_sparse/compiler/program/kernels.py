"""What a step costs on a target, and in which ways it can be called."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from tflm_sparse.compiler.schedule.chains import ChainPrices
from tflm_sparse.compiler.schedule.tasks import Variant
from tflm_sparse.ops import copies
from tflm_sparse.ops.record import Shape
from tflm_sparse.ops.tables import Table
from tflm_sparse.packed.record import AnyRecord, LayerRecord
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import TARGETS, Target
from tflm_sparse.targets.loops import relist

_SMALLEST_BAND_BYTES = 64
_MOST_BANDS_TRIED = 10
_LONG_MOVE = 4096
_WIDER_CORES = TARGETS["cortex-m4"], TARGETS["cortex-m55"]
"""Their tiles need more scratch than plain C does, so a plan for any core is priced on them too."""


class StepKernel:
    """A record, and the table that is applied to what it writes."""

    def __init__(self, record: AnyRecord, table: Table | None, target: Target) -> None:
        self.record, self.table, self._target = record, table, target
        self._prices = costs.runner_prices(target)
        self._cycles: dict[tuple[int, int], int] = {}

    @cached_property
    def shape(self) -> Shape:
        return self.record.shape

    def cycles(self, rows: int, scratch_bytes: int) -> int:
        """The cycles of one call, with the runner's work around it."""
        if (key := (rows, scratch_bytes)) not in self._cycles:
            if isinstance(self.record, LayerRecord):
                own = _mean([each.cycles(rows, scratch_bytes) for each in self._layers])
            else:
                own = costs.record_cycles(self.record, rows, self._target)
            self._cycles[key] = own + self._around(rows)
        return self._cycles[key]

    def features(self, rows: int, scratch_bytes: int) -> frozenset[str]:
        """The switches that such a call needs."""
        table = self.table.features if self.table else frozenset()
        if isinstance(self.record, LayerRecord):
            header = self.record.header
            entries = self.record.entries if header.encoding.scheme in relist.SCHEMES else 0
            calls = costs.LayerCalls(header, entries, self._target)
            return calls.features(rows, scratch_bytes) | table
        return self.record.features | table

    def scratch_sizes(self, rows: int) -> Sequence[int]:
        if not isinstance(self.record, LayerRecord):
            return [0]
        return sorted({size for each in self._layers for size in each.scratch_sizes(rows)})

    def band_sizes(self) -> Sequence[int]:
        rows = self.shape.rows
        if isinstance(self.record, LayerRecord):
            sizes = sorted({size for each in self._layers for size in each.band_sizes()})[:-1]
        else:
            line = max(a.bytes * a.stride for a in (self.shape.output, *self.shape.inputs))
            doubled = (1 << power for power in range((rows - 1).bit_length()))
            sizes = [size for size in doubled if size * line >= _SMALLEST_BAND_BYTES]
        # Beyond these, a band's size hardly changes what it costs.
        return [*sizes[: _MOST_BANDS_TRIED - 2], *sizes[_MOST_BANDS_TRIED - 2 :: 2]]

    def shifts(self) -> Sequence[Variant]:
        if not isinstance(self.record, LayerRecord):
            return []
        layer, rows, element = self._layers[0], self.shape.rows, self.shape.output.alignment
        return [
            Variant(
                rows,
                scratch,
                _mean([each.cycles(rows, scratch, shift=n) for each in self._layers])
                + self._around(rows),
                n * element,
            )
            for n in layer.shifts()
            for scratch in [layer.shift_scratch_bytes(n)]
        ]

    def total(self, calls: Counter[int], scratch_bytes: int, distance: int) -> int:
        """The cycles of so many calls of each size, with the output `distance` from the input."""
        shifted = (v.cycles for v in self.shifts() if v.shift == distance and v.band in calls)
        ordinary = sum(count * self.cycles(rows, scratch_bytes) for rows, count in calls.items())
        return next(shifted, ordinary)

    @cached_property
    def _layers(self) -> list[costs.LayerCalls]:
        """The layer on each core whose loops the plan must suit, the target first."""
        assert isinstance(self.record, LayerRecord)
        cores = self._target, *(_WIDER_CORES if self._target.any_core else ())
        return [costs.LayerCalls(self.record.header, self.record.entries, core) for core in cores]

    def _around(self, rows: int) -> int:
        cycles = self._prices["whole" if rows == self.shape.rows else "band"]
        if self.table:
            start, end = self.shape.output.span(0, rows)
            cycles += costs.record_cycles(self.table, end - start, self._target)
        return round(cycles)


def _mean(cycles: Sequence[int]) -> int:
    return sum(cycles) // len(cycles)


def chain_prices(target: Target) -> ChainPrices:
    few, many = (costs.record_cycles(copies.contiguous(n), n, target) for n in (4, 4 + _LONG_MOVE))
    return ChainPrices(costs.runner_prices(target)["turn"], few, (many - few) / _LONG_MOVE)
