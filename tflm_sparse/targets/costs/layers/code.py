"""The flash that the layers' kernels link, as named parts that a core's prices add up."""

from collections.abc import Iterable, Iterator, Set
from functools import cache

from tflm_sparse.ops.layers import Precision
from tflm_sparse.packed.formats import Scheme
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.costs.layers import parts
from tflm_sparse.targets.loops.table import Row, table

_SPEEDING = ("NARROW_RANGE", "WINDOWS", "GENERAL_ROWS", "SIGNED_PANELS")
_DRIVERS = "TILES", "DEPTHWISE", "DEPTHWISE_SPARSE", "ONE_PIXEL", "RELIST"
SHARED_SWITCHES = (*Scheme.__members__, *_DRIVERS, *_SPEEDING)
"""The switches of code that serves every type."""
_SPARSE_SCHEMES = Scheme.__members__.keys() - {"DENSE", "TAPS"}
_SHARED_OTHERWISE = dict.fromkeys(("tfs_dsp_csr4_int16x1", "tfs_dsp_csr8_int16x1"), "INT16X8 sums")


def code_bytes(features: Iterable[str], target: Target, checks: bool = True) -> int:
    """An estimate of the flash that layers with these switches link, or 0 if they name no type.

    Without `checks`, it leaves out what only tfs_layer_check() and tfs_layer_describe() need.
    """
    return _code_bytes(frozenset(features), target, checks)


@cache
def _code_bytes(features: frozenset[str], target: Target, checks: bool) -> int:
    counts = dict.fromkeys(pieces(features, target.isa), 1)
    names = ("code", "checks") if checks else ("code",)
    return sum(parts.total(name, counts, target) for name in names) if counts else 0


def tuned_rows(isa: str) -> Iterator[tuple[Row, str]]:
    """Each tuned loop or driver, with a name for the code that it shares with others."""
    found = table(isa)
    for row in (*found.drivers, *found.splits, *found.depthwise):
        yield row, row.function
    for tiling in found.tilings:
        for loops in tiling.loops.values():
            shared = f"loops of {tiling.function}"
            yield from ((loop, _SHARED_OTHERWISE.get(loop.function, shared)) for loop in loops)


def pieces(features: Set[str], isa: str) -> set[str]:
    """The names of the pieces of code that the switches bring in."""
    types = [name for name in Precision.__members__ if name in features]
    if not types:
        return set()
    names = {"base", *types, *(name for name in SHARED_SWITCHES if name in features)}
    if "TILES" in features:
        names |= {f"TILES {name}" for name in ("WINDOWS", "GENERAL_ROWS") if name in features}
    names |= {f"{t} {name}" for t in types for name in ("TILES", "DEPTHWISE") if name in features}
    if {"INT8", "DEPTHWISE_STRIDE_1", "DEPTHWISE_IMAGE"} <= features:
        names.add("DEPTHWISE_IMAGE")
    names.update(_of_other_types(features, [name for name in types if name != "INT8"]))
    for row, shared in tuned_rows(isa):
        if row.precision.name in features and row.switch in features:
            names |= {f"{row.precision.name} {row.switch}", shared}
            if row.function == "tfs_helium_dense" and row.switch != "DENSE_TILE":
                names.add(f"{shared} expands")
            if row.function == "tfs_dsp_panels":
                names |= {
                    f"{shared} {name}" for name in ("WINDOWS", "SIGNED_PANELS") if name in features
                }
            if (
                "NARROW_RANGE" in features
                and shared != row.function
                and row.precision is Precision.INT8
            ):
                names.add(f"{shared} clamped")
    return names


def _of_other_types(features: Set[str], types: list[str]) -> Iterator[str]:
    """The pieces that int16x8 and float32 link for their dense layers, and for any others."""
    tiles = " TILES" * ("TILES" in features)
    is_tiled = "INT8" in features or bool(features & _SPARSE_SCHEMES)
    for name in types:
        if is_tiled:
            yield f"{name} tile driver{tiles}"
        if "DENSE" in features:
            yield f"{name} pieces{tiles}"
        if features & {"DENSE", "DEPTHWISE"}:
            yield f"{name} sums"
