"""The benchmark models, and what CMSIS-NN and upstream's tools were measured to make of them."""

import csv
from pathlib import Path

from tflm_sparse.targets.cores import TARGETS

SHARED = Path(__file__).resolve().parents[2] / "shared"
"""Holds models/ and baselines/."""
CORES = [name for name, target in TARGETS.items() if target.timing == name]
"""Those with a timing of their own."""


def model_path(shared, name):
    return next(shared.glob(f"models/*/{name}.tflite"))


def rows(shared, table, target=None):
    """Those of one CSV file, or only those for the target."""
    core = target and target.name.removeprefix("cortex-").removesuffix("plus")
    with (shared / "baselines" / table).open(newline="") as file:
        return [row for row in csv.DictReader(file) if not core or row["core"] == core]
