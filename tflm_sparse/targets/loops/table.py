"""The tables of loops, read from the files that C includes: custom_ops/kernels/tfs_loops.def."""

import re
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from tflm_sparse.base.sources import KERNELS
from tflm_sparse.ops.layers import Kind, Precision
from tflm_sparse.packed.formats import Scheme

_IGNORED = re.compile(r"/\*.*?\*/|\\\n|^#if.*?^#endif", re.DOTALL | re.MULTILINE)
_STATEMENT = re.compile(
    r'^#include "(?P<path>.+)"'
    r"|^#define (?P<name>\w+) (?P<value>.+)"
    r"|^TFS_(?P<kind>\w+)\((?P<cells>(?:.*,\n)*.*)\)$",
    re.MULTILINE,
)
_ENUMS = {f"TFS_{each.name}": str(each.value) for each in (*Scheme, *Kind)}
_Fields = tuple[Precision, str, str, Callable[[Any], bool], frozenset[str]]


@dataclass(frozen=True, eq=False)
class Row:
    """What drivers, tilings and loops have in common."""

    precision: Precision
    switch: str
    function: str
    """Its name in C, in profiles and in prices. A tiling goes by the function that gathers it."""
    suits: Callable[[Any], bool]
    """Whether a layer, given as `Call.fields`, is within the row's limits."""
    traits: frozenset[str] = frozenset()
    """The row's traits, without their `TFS_` prefix."""


@dataclass(frozen=True, eq=False)
class Loop(Row):
    rows_together: int = 1


@dataclass(frozen=True, eq=False)
class Tiling(Row):
    lanes: int = 1
    fewest_pixels: int = 1
    column_bytes: int = 1
    spills: bool = False
    """Whether its tuned loops sum wide rows too, a part at a time."""
    loops: dict[Scheme, list[Loop]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Table:
    """One instruction set's rows, in the order in which they are tried."""

    drivers: list[Row] = field(default_factory=list)
    tilings: list[Tiling] = field(default_factory=list)
    splits: list[Row] = field(default_factory=list)
    depthwise: list[Row] = field(default_factory=list)
    files: list[tuple[Set[str], str]] = field(default_factory=list)
    """Each source file, after the switches that together call for it."""
    defined: dict[str, str] = field(default_factory=dict)

    def number(self, name: str) -> int:
        """The number that the table defines as `TFS_<name>`."""
        return int(self.defined[f"TFS_{name}"])

    def holds(self, name: str, fields: Any) -> bool:
        """Whether a layer, given as `Call.fields`, meets the limits defined as `TFS_<name>`."""
        return _limits(self.defined[f"TFS_{name}"])(fields)


@cache
def instruction_sets() -> tuple[str, ...]:
    """The folders of custom_ops/kernels that have a table."""
    folders = sorted(path.name for path in KERNELS.iterdir())
    return tuple(name for name in folders if _path(name).exists())


@cache
def table(isa: str) -> Table:
    """The shared rows, and those of the instruction set."""
    found = Table(defined=dict(_ENUMS))
    for path in (KERNELS / "tfs_records.def", KERNELS / "tfs_loops.def", _path(isa)):
        for kind, cells in _rows(path, found.defined):
            needed = _READERS[kind](found, *cells[:-1])
            found.files.extend((needed, name) for name in cells[-1].strip('"').split())
    return found


def sources(features: Set[str], isa: str) -> list[str]:
    """The C and assembly files that a build with these switches needs, from custom_ops/kernels."""
    return sorted({name for needed, name in table(isa).files if needed <= features})


def _path(isa: str) -> Path:
    return KERNELS / isa / f"tfs_{isa}.def"


def _rows(path: Path, defined: dict[str, str]) -> Iterator[tuple[str, list[str]]]:
    """Each row's kind and cells, with the names that were defined before it written out."""

    def expanded(text: str) -> str:
        return re.sub(r"\bTFS_\w+", lambda name: defined.get(name[0], name[0]), text).strip()

    for found in _STATEMENT.finditer(_IGNORED.sub("", path.read_text("utf-8"))):
        if found["path"]:
            yield from _rows(path.parent / found["path"], defined)
        elif found["name"]:
            defined[found["name"]] = expanded(found["value"])
        else:
            yield found["kind"], [expanded(cell) for cell in found["cells"].split(",")]


@cache
def _limits(condition: str) -> Callable[[Any], bool]:
    """The test that a row's limits state. They are our own source code, so they are run as such."""
    python = condition.replace("&&", "and").replace("||", "or").replace("l->", "l.")
    suits: Callable[[Any], bool] = eval(
        "lambda l: " + re.sub(r"(?<=\d)u\b", "", python), {"__builtins__": {}}
    )
    return suits


def _row(precision: str, switch: str, function: str, limits: str, traits: str = "0") -> _Fields:
    """The fields of a `Row`."""
    names = frozenset(re.findall(r"TFS_(\w+)", traits))
    return Precision[precision], switch, function, _limits(limits), names


def _driver(into: Table, precision: str, switch: str, function: str, limits: str) -> Set[str]:
    into.drivers.append(Row(*_row(precision, switch, function, limits)))
    return {precision, switch}


def _tiling(into: Table, precision: str, switch: str, *cells: str) -> Set[str]:
    lanes, fewest_pixels, column_bytes, gather, _, wide_row, limits = cells
    shape = int(lanes), int(fewest_pixels), int(column_bytes), wide_row != "tfs_general_rows"
    into.tilings.append(Tiling(*_row(precision, switch, gather, limits), *shape))
    return {precision, switch}


def _loop(into: Table, precision: str, scheme: str, switch: str, *cells: str) -> Set[str]:
    function, traits, rows_together, limits = cells
    loop = Loop(*_row(precision, switch, function, limits, traits), int(rows_together))
    into.tilings[-1].loops.setdefault(Scheme[scheme], []).append(loop)
    return {precision, switch}


def _split(into: Table, precision: str, switch: str, function: str, limits: str) -> Set[str]:
    into.splits.append(Row(*_row(precision, switch, function, limits)))
    return {precision, switch}


def _depthwise(into: Table, precision: str, switch: str, *cells: str) -> Set[str]:
    function, traits, limits = cells
    into.depthwise.append(Row(*_row(precision, switch, function, limits, traits)))
    return {precision, switch}


_READERS: Mapping[str, Callable[..., Set[str]]] = {
    "RECORD": lambda _, number, switch, name: {switch},
    "SOURCES": lambda _, switch: {switch},
    "DRIVER": _driver,
    "TILING": _tiling,
    "LOOP": _loop,
    "SPLIT": _split,
    "DEPTHWISE": _depthwise,
}
