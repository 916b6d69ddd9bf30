"""The benchmark models, and what stock TFLM was measured to make of them, in measured/."""

import csv
import os
from pathlib import Path

from tflm_sparse.targets.cores import TARGETS
from tflm_sparse.targets.flash import Flash

MEASURED = Path(__file__).with_name("measured")
CORES = [name for name, target in TARGETS.items() if target.timing == name]
"""The cores that have a timing of their own."""
FLASH = Flash(wait_states=5, cache_bytes=1024)
"""What the `flash_cycles` columns were measured behind: an STM32F4 with its prefetch off."""


def add_models_option(parser):
    folder = os.environ.get("TFLM_SPARSE_SHARED")
    parser.add_argument(
        "--models",
        type=Path,
        default=folder,
        required=not folder,
        metavar="DIR",
        help="holds, at any depth, the models of measured/sources.csv as NAME.tflite "
        "(default: $TFLM_SPARSE_SHARED)",
    )


def model_path(folder, name):
    for path in sorted(Path(folder).rglob(f"{name}.tflite")):
        return path
    raise SystemExit(f"{folder} has no {name}.tflite. {MEASURED / 'sources.csv'} says where it is.")


def model_names(*sets):
    """Returns the names of the models in these sets ("benchmark", "field", "other"), or in all."""
    return [row["model"] for row in rows("sources.csv") if not sets or row["set"] in sets]


def rows(table, target=None):
    """Returns the rows of one CSV file, or only the target's, with whole numbers as ints."""
    with (MEASURED / table).open(newline="") as file:
        found = [row for row in csv.DictReader(file) if not target or row["core"] == target.name]
    return [
        {key: int(cell) if cell.isdigit() else cell for key, cell in row.items()} for row in found
    ]


def by_model(table, target=None):
    return {row["model"]: row for row in rows(table, target)}
