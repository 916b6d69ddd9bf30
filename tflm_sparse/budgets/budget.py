"""Budgets: the limits that `check` holds each model to, and the TOML files that state them."""

import difflib
import math
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tflm_sparse.base import files
from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.quantities import parse_count, parse_size
from tflm_sparse.targets.cores import Target, target_named

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FILE_NAME = "tflm-sparse.toml"
MAX_FILE_BYTES = 1 << 20


@dataclass(frozen=True)
class Budget:
    """One model's limits. A field that is None sets none."""

    path: Path | None = None
    target: str | None = None
    max_flash: int | None = None
    max_arena: int | None = None
    max_cycles: int | None = None
    dense: Path | None = None
    """The model whose outputs this one must equal."""
    reference: Path | None = None
    """The model from which this one may lose `max_drop` points, on the samples in `eval`."""
    eval: Path | None = None
    pixels: str | None = None
    max_drop: float | None = None
    max_image: int | None = None
    standalone: bool | None = None
    """Whether the limits are for the firmware of `export --standalone`."""

    def overridden_by(self, other: "Budget") -> "Budget":
        return replace(self, **{k: v for k, v in vars(other).items() if v is not None})


@dataclass(frozen=True)
class BudgetFile:
    path: Path
    defaults: Budget
    models: tuple[Budget, ...]
    """Each model's budget, with defaults applied. A model may be listed once for each target."""


def require_timing(target: Target) -> None:
    """Refuses a limit on cycles for a target whose speed is unknown."""
    if target.timing is None:
        raise SparseError(
            f"Nothing is known of the speed of target {target.name}, so cycles cannot be checked. "
            "Drop the limit, or name a core with --target."
        )


def parse_points(value: object) -> float:
    """A loss of accuracy, from the likes of 2, 1.5 and "1.5"."""
    with suppress(ValueError):
        if 0 <= (points := float(str(value))) < math.inf:
            return points
    raise SparseError(f"{value!r} is not a number of points; write it like 2 or 1.5")


def find_budgets(folder: Path) -> BudgetFile | None:
    """The nearest budget file in or above `folder`, within its git repository."""
    for parent in (folder, *folder.parents):
        for path in (parent / FILE_NAME, parent / "pyproject.toml"):
            if path.is_file() and (table := _table(path)) is not None:
                return _budgets(table, path)
        if (parent / ".git").exists():
            break
    return None


def read_budgets(path: Path) -> BudgetFile:
    table = _table(path)
    if table is None:
        raise SparseError(f"{path} has no [tool.tflm-sparse] table; add one, or use {FILE_NAME}")
    return _budgets(table, path)


def _table(path: Path) -> object:
    """The part of a file that holds budgets, or None for a pyproject.toml without any."""
    try:
        document = tomllib.loads(files.read_bytes(path, MAX_FILE_BYTES).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise SparseError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise SparseError(
            f"{path} is not valid TOML: {error}. Paths and sizes go in quotes, with forward "
            'slashes: path = "models/kws.tflite", max-flash = "256KiB"'
        ) from None
    tools = document.get("tool")
    tools = tools if isinstance(tools, dict) else {}
    if "tflm-sparse" in tools:
        return tools["tflm-sparse"]
    for name in difflib.get_close_matches("tflm-sparse", tools, n=1, cutoff=0.8):
        raise SparseError(f"{path}: unknown table [tool.{name}]; did you mean [tool.tflm-sparse]?")
    return None if path.name == "pyproject.toml" else document


def _budgets(table: object, path: Path) -> BudgetFile:
    if not isinstance(table, dict):
        raise SparseError(f"{path}: tool.tflm-sparse must be a table")
    _refuse_unknown(table, [*_SHARED_KEYS, "models"], str(path))
    entries = table.pop("models", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise SparseError(f'{path}: give each model a [[models]] table with path = "..."')
    defaults = _budget(table, path.parent, str(path))
    models = []
    for number, entry in enumerate(entries, 1):
        where = f"{path}, model {number}"
        _refuse_unknown(entry, _READERS, where)
        if "path" not in entry:
            raise SparseError(f'{where} names no file; add path = "..."')
        models.append(defaults.overridden_by(_budget(entry, path.parent, where)))
    return BudgetFile(path, defaults, tuple(models))


def _refuse_unknown(table: dict[str, Any], known: Iterable[str], where: str) -> None:
    known = list(known)
    for key in table:
        if key in known:
            continue
        if key in _READERS:
            raise SparseError(f"{where}: {key!r} belongs in a [[models]] table")
        close = difflib.get_close_matches(key.lower(), known, n=1)
        advice = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"
        raise SparseError(f"{where}: unknown key {key!r}; {advice}")


def _budget(table: dict[str, Any], folder: Path, where: str) -> Budget:
    fields: dict[str, Any] = {}
    for key, value in table.items():
        try:
            field = _READERS[key](value)
        except SparseError as error:
            raise SparseError(f"{where}, {key}: {error}") from None
        fields[key.replace("-", "_")] = folder / field if isinstance(field, Path) else field
    return Budget(**fields)


def _path(value: object) -> Path:
    if not isinstance(value, str) or not value or any(letter < " " for letter in value):
        raise SparseError(f"{value!r} is not a file name; quote it, and use forward slashes")
    return Path(value)


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise SparseError(f"{value!r} is not a switch; write true or false, with no quotes")
    return value


def _count(value: object) -> int:
    """The count in a TOML value. TOML reads 2.5e6 as a float, which is exact at this size."""
    whole = isinstance(value, float) and value.is_integer() and value >= 1000
    return parse_count(f"{value:.0f}" if whole else str(value))


_READERS: dict[str, Callable[[Any], Any]] = {
    "path": _path,
    "dense": _path,
    "target": lambda name: target_named(str(name)).name,
    "max-flash": parse_size,
    "max-image": parse_size,
    "standalone": _flag,
    "max-arena": parse_size,
    "max-cycles": _count,
    "reference": _path,
    "eval": _path,
    "pixels": str,
    "max-drop": parse_points,
}
_SHARED_KEYS = [key for key in _READERS if key not in ("path", "dense")]
