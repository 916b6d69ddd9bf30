"""Which driver runs a call, as `drive` in custom_ops/kernels/tfs_layer.c picks it."""

from dataclasses import dataclass, replace
from typing import Protocol

from tflm_sparse import packed
from tflm_sparse.packed.formats import Scheme
from tflm_sparse.packed.record import LayerRecord
from tflm_sparse.targets.cores import Target, target_numbered
from tflm_sparse.targets.loops import dense, depthwise, panels, pieces, pixel, relist, tiles
from tflm_sparse.targets.loops.call import Call
from tflm_sparse.targets.loops.table import Row, instruction_sets, table


class Plan(Protocol):
    """What a driver does with a call."""

    @property
    def switches(self) -> set[str]:
        """The switches of the loops that the plan runs."""

    @property
    def main_switches(self) -> set[str]:
        """The switches that the call would be much slower without."""


class Driver(Protocol):
    """The module that describes the function in a table's TFS_DRIVER row."""

    def plan(self, call: Call, driver: Row) -> Plan | None:
        """The driver's plan for the call, or None if it declines."""

    def scratch_sizes(self, call: Call) -> set[int]: ...

    def pixels_together(self, call: Call) -> int: ...


@dataclass(frozen=True)
class CscPlan:
    @property
    def switches(self) -> set[str]:
        return set()

    main_switches = switches


@dataclass(frozen=True)
class RelistPlan:
    then: Plan
    """The plan of the call on the copy."""

    @property
    def switches(self) -> set[str]:
        return self.then.switches | relist.SWITCHES

    @property
    def main_switches(self) -> set[str]:
        return self.then.main_switches | relist.SWITCHES


_DRIVERS: dict[str, Driver] = {
    "tfs_helium_dense": dense,
    "tfs_dsp_panels": panels,
    "tfs_int16_pieces": pieces,
    "tfs_float_pieces": pieces,
}


def _fixed_plan(call: Call) -> Plan | None:
    """The plan of a driver that uses no scratch and no tiles, if one takes the call."""
    if call.header.encoding.scheme is Scheme.CSC:
        return CscPlan()
    return depthwise.plan(call) or pixel.plan(call)


def plan(call: Call) -> Plan:
    if copy := relist.relisted(call):
        return RelistPlan(plan(copy))
    offers = (_DRIVERS[row.function].plan(call, row) for row in call.counting(call.table.drivers))
    return _fixed_plan(call) or next(filter(None, offers), None) or tiles.plan(call)


def scratch_sizes(call: Call) -> list[int]:
    """The amounts of scratch at which the call's speed changes, least first."""
    own, room = _own_scratch_sizes(call), relist.room(call)
    if room is None:
        return own
    on_copy = _own_scratch_sizes(relist.as_csr8(call))
    return [*(size for size in own if size < room), *(room + size for size in on_copy)]


def _own_scratch_sizes(call: Call) -> list[int]:
    if _fixed_plan(call):
        return [0]
    row = next(call.counting(call.table.drivers), None)
    if row is None:
        return sorted(tiles.scratch_sizes(call))
    sizes = _DRIVERS[row.function].scratch_sizes(call)
    if not _DRIVERS[row.function].plan(replace(call, scratch_bytes=0), row):
        least = min(sizes - {0})
        sizes |= {size for size in tiles.scratch_sizes(call) if size < least}
    return sorted(sizes)


def pixels_together(call: Call) -> int:
    """The number of pixels of which a multiple leaves no lane idle."""
    if relist.room(call):
        call = relist.as_csr8(call)
    if _fixed_plan(call):
        return 1
    row = next(call.counting(call.table.drivers), None)
    return (_DRIVERS[row.function] if row else tiles).pixels_together(call)


def _clamps_in_loops(call: Call) -> bool:
    return isinstance(_fixed_plan(call), pixel.PixelPlan | None)


def call_features(header: packed.Header, call: Call) -> frozenset[str]:
    """The switches for one call of the layer, each without its `TFS_WITH_` prefix.

    They are those that it runs on its own instruction set, and its main ones on every other, so a
    build with them is fast on any core.
    """
    names = {"LAYER", header.precision.name, header.encoding.scheme.name, *plan(call).switches}
    if header.geometry.pixels > 1 or not header.geometry.is_pointwise:
        names.add("TILES")
    if depthwise.is_depthwise(header):
        names.add("DEPTHWISE")
    if header.has_narrow_range and _clamps_in_loops(relist.relisted(call) or call):
        names.add("NARROW_RANGE")
    for other in map(table, instruction_sets()):
        if other is not call.table:
            names |= plan(replace(call, table=other)).main_switches
    return frozenset(names)


def features(blob: bytes, target: Target | None = None) -> frozenset[str]:
    """The switches for a layer that is an operator of its own, by default on its own target."""
    header = packed.read_header(blob)
    whole = packed.band_header(header, 0, packed.layer_shape(header).rows)
    isa = (target or target_numbered(header.target)).isa
    entries = LayerRecord(blob).entries if header.encoding.scheme in relist.SCHEMES else 0
    return call_features(header, Call(whole, table(isa), header.scratch_bytes, entries=entries))
