"""CSV files with one sample in each row, as programs and spreadsheets write them."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path

import numpy as np

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import Model
from tflm_sparse.run.samples.stored import LABEL_NAME, Stored

SUFFIXES = (".csv", ".tsv", ".txt")
_DELIMITERS = "\t;,| "
_ROWS_FOR_LAYOUT = 200
_ROW_NAME = re.compile(r"|unnamed: 0|index|id|time(stamp)?|date|(file)?name|file", re.IGNORECASE)
_LABEL_BUT_Y = re.compile(f"(?!y$)(?:{LABEL_NAME.pattern})", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_Row = tuple[int, list[str]]
"""A line's number and its cells."""


def read(path: Path, model: Model) -> Stored:
    """The file's samples. A row has the values of every input in turn, and may have a label."""
    sizes = [tensor.size for tensor in model.inputs]
    width = sum(sizes)
    try:
        header, first, rest = _split(path, width)
        columns, label = _columns(path, header, [cells for _, cells in first], width)
        _refuse_grouping(path, first, columns)
        samples, labels = [], []
        for row in chain(first, rest):
            if row[1] != header:
                samples.append(np.array(_values(path, row, columns, len(first[0][1])), np.float32))
                labels += [] if label is None else [_label(path, row, label)]
    except (UnicodeDecodeError, csv.Error) as error:
        raise SparseError(f"{path} is not CSV text in UTF-8. Save it as CSV UTF-8.") from error
    parts = np.split(np.array(samples), np.cumsum(sizes)[:-1], axis=1)
    inputs = [part.reshape(-1, *t.shape) for part, t in zip(parts, model.inputs, strict=True)]
    return Stored(inputs, np.array(labels) if labels else None)


def _rows(path: Path, delimiter: str) -> Iterator[_Row]:
    """The lines that are not empty, without their empty last cells."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        for raw in reader:
            cells = [cell.strip().replace("\N{MINUS SIGN}", "-") for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield reader.line_num, cells


def _split(path: Path, width: int) -> tuple[list[str], list[_Row], Iterator[_Row]]:
    """The header, if there is one, the first rows of samples, and the rest."""

    def is_text(row: _Row) -> bool:
        return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in row[1]) <= width

    for delimiter in _DELIMITERS:
        try:
            rows = _rows(path, delimiter)
            top = list(islice(rows, _ROWS_FOR_LAYOUT))
        except csv.Error:  # With the wrong delimiter, a long row is one oversized cell.
            continue
        if first := list(dropwhile(is_text, top)):
            if width > 2 and _counts_up(list(filter(_NUMBER.fullmatch, first[0][1])), width):
                return first[0][1], first[1:] or first, rows
            above = [cells for _, cells in top[: -len(first)] if len(cells) >= width]
            return above[-1] if above else [], first, rows
    raise SparseError(
        f"{path} has no row of {width:,} numbers. Put one sample in each row, with its values in "
        "the order of the model's input."
    )


def _counts_up(cells: list[str], count: int) -> bool:
    """Whether the cells number columns or rows, as pandas and R do."""
    return any(cells == [str(start + step) for step in range(count)] for start in (0, 1))


def _columns(
    path: Path, header: list[str], rows: list[list[str]], width: int
) -> tuple[list[int], int | None]:
    """The columns of a sample's values, and that of its label."""
    count = len(rows[0])
    cells = [[row[column] for row in rows if len(row) == count] for column in range(count)]
    names = dict(enumerate(name.lstrip("# ") for name in header)) if len(header) == count else {}
    columns, labels = list(range(count)), list[int]()
    # A column headed y is more often an axis than a label, so it is the last to be set aside.
    for heading, is_label in (_LABEL_BUT_Y, True), (_ROW_NAME, False), (LABEL_NAME, True):
        if len(columns) > width:
            found = [c for c in columns if c in names and heading.fullmatch(names[c])]
            columns, labels = [c for c in columns if c not in found], labels + found * is_label
    if len(columns) > width and labels:
        columns = [c for c in columns if any(map(_NUMBER.fullmatch, cells[c]))]
    if len(columns) > width and len(rows) > 2 and _counts_up(cells[0], len(rows)):
        columns = [c for c in columns if c]
    if len(columns) == width + 1 and not labels:
        ends = columns[0], columns[-1]
        labels = [c for c in ends if not any(map(_NUMBER.fullmatch, cells[c]))]
        labels = labels or [c for c in ends if all(map(_is_class_number, cells[c]))]
        columns = [c for c in columns if c not in labels]
    if len(columns) != width or len(labels) > 1:
        raise SparseError(
            f"{path} has {count:,} columns, and the model takes {width:,} values. Put one sample "
            'in each row. If one column is its class, head that column "label".'
        )
    return columns, labels[0] if labels else None


def _is_class_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) and _number(cell) >= 0 and _number(cell).is_integer()


def _number(cell: str) -> float:
    return float(cell.replace(",", "."))


def _refuse_grouping(path: Path, rows: list[_Row], columns: list[int]) -> None:
    """Raises if every comma in the numbers could group thousands as well as mark decimals."""
    values = [(line, cells[c]) for line, cells in rows for c in columns if c < len(cells)]
    commas = [(line, cell) for line, cell in values if "," in cell]
    if commas and all(_GROUPED.fullmatch(cell) for _, cell in commas):
        raise SparseError(
            f"{path}, line {commas[0][0]}: the comma in {commas[0][1]} may mark decimals or "
            "thousands. Save the numbers with a decimal point, and without grouping."
        )


def _values(path: Path, row: _Row, columns: list[int], count: int) -> list[float]:
    line, cells = row
    if len(cells) != count:
        raise SparseError(
            f"{path}, line {line}: the row has {len(cells):,} cells, and the first has {count:,}. "
            "Complete it or remove it."
        )
    for column in columns:
        if not _NUMBER.fullmatch(cells[column]):
            raise SparseError(
                f"{path}, line {line}, column {column + 1}: {cells[column]!r} is not a plain "
                "number. Correct it, or remove the row."
            )
    return [_number(cells[column]) for column in columns]


def _label(path: Path, row: _Row, column: int) -> str:
    line, cells = row
    if not (cell := cells[column]):
        raise SparseError(f"{path}, line {line}: the label is missing. Add it, or remove the row.")
    return cell.replace(",", ".") if _NUMBER.fullmatch(cell) else cell
