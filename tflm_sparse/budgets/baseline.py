"""Baselines: the saved output of an earlier `check --json`, to compare a model with.

Users commit these files, so every version that was ever written must go on opening here.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from tflm_sparse.base import files
from tflm_sparse.base.errors import SparseError

MEASURES = ("flash", "arena", "cycles")
"""The measures that each operator has a share of."""
NEWEST_VERSION = 1
MAX_FILE_BYTES = 64 << 20


@dataclass(frozen=True)
class Baseline:
    name: str
    target: str
    totals: Mapping[str, int]
    """The model's total of each measure."""
    operators: Mapping[tuple[int, int, str], Mapping[str, int]]
    """Each operator's share of each measure, by its subgraph, index and type."""


def read_baselines(path: files.StrPath) -> list[Baseline]:
    remedy = "Write one with: tflm-sparse check --json > baseline.json"
    try:
        document = json.loads(files.read_bytes(path, MAX_FILE_BYTES))
    except (ValueError, RecursionError) as error:
        raise SparseError(f"{path} is not JSON ({error}). {remedy}") from None
    try:
        if document["schema_version"] > NEWEST_VERSION:
            raise SparseError(f"{path} is from a newer tflm-sparse. Upgrade, or write it again.")
        return [_baseline(model) for model in document["models"]]
    except (KeyError, TypeError, ValueError, OverflowError):
        raise SparseError(f"{path} is not the output of a finished check. {remedy}") from None


def _baseline(model: Any) -> Baseline:
    totals = {measure: model[measure] and model[measure]["used"] for measure in MEASURES}
    image = {"image": int(model["image"]["used"])} if "image" in model else {}  # 0.1.0 has none
    operators = {
        (row["subgraph"], row["op_index"], row["type"]): _amounts(row)
        for row in model["footprint"]["operators"]
    }
    return Baseline(str(model["name"]), str(model["target"]), _amounts(totals) | image, operators)


def _amounts(row: Any) -> dict[str, int]:
    return {measure: int(row[measure]) for measure in MEASURES if row[measure] is not None}


def baseline_for(
    baselines: Sequence[Baseline], name: str, target: str, only_model: bool
) -> Baseline | None:
    """The baseline for this target with the same path, or else file name, or the only one."""
    same_target = [baseline for baseline in baselines if baseline.target == target]
    for matches in (
        [b for b in same_target if b.name == name],
        [b for b in same_target if PurePosixPath(b.name).name == PurePosixPath(name).name],
        same_target if only_model and len(baselines) == 1 else [],
    ):
        if len(matches) == 1:
            return matches[0]
    return None
