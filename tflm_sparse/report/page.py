"""An inspection as one HTML page, with no scripts and nothing to fetch."""

import base64
import io
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from tflm_sparse import __version__
from tflm_sparse.packed.formats.matrix import Array
from tflm_sparse.report.inspection import FORMATS, Inspection, LayerInspection
from tflm_sparse.report.plot import plot

_FRAME = 176, 352
"""The rows and columns of CSS pixels in which a picture is drawn."""
_CORNER = 16, 88
_LARGEST_CELL = 16
_PALETTE = np.linspace((255, 255, 255), (23, 58, 110), 16).astype(np.uint8)


@dataclass(frozen=True)
class _Picture:
    source: str
    height: int
    width: int
    caption: str


@dataclass(frozen=True)
class _Total:
    format: str
    layers: int
    """How many layers the format can hold. The others count as dense."""
    bytes: int
    cycles: int


def render(result: Inspection) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"n": "{:,}".format, "percent": "{:.0%}".format, "command": _command}
    return environment.get_template("page.html.j2").render(
        model=result,
        version=__version__,
        totals=_totals([layer for layer in result.layers if layer.candidates]),
        pictures=_pictures,
        plot=plot(result.memory) if result.memory else None,
    )


def _command(words: Sequence[object]) -> str:
    return shlex.join(["tflm-sparse", *(w.name if isinstance(w, Path) else str(w) for w in words)])


def _totals(layers: Sequence[LayerInspection]) -> list[_Total]:
    """The layers' totals if all took one format, for each format, and as they were chosen."""
    columns = {name: [layer.candidate(name) for layer in layers] for name in FORMATS}
    columns["as chosen"] = [next(c for c in layer.candidates if c.chosen) for layer in layers]
    totals = []
    for name, column in columns.items():
        pairs = zip(column, columns["dense"], strict=True)
        taken = [each for own, dense in pairs if (each := own or dense)]
        sums = sum(each.bytes for each in taken), sum(each.cycles for each in taken)
        totals.append(_Total(name, sum(map(bool, column)), *sums))
    return [total for total in totals if total.layers]


def _pictures(weights: Array) -> list[_Picture]:
    """The whole matrix and, where that is too large to show a pattern, its corner."""
    mask = weights != 0
    rows, columns = mask.shape
    height, width = min(rows, _FRAME[0]), min(columns, _FRAME[1])
    whole = Image.fromarray(mask.astype(np.uint8) * 255).resize(
        (width, height), Image.Resampling.BOX
    )
    averaged = ", averaged" * (whole.size != (columns, rows))
    pictures = [_picture(np.asarray(whole), f"{rows:,} outputs by {columns:,} inputs{averaged}")]
    if 2 * height > _FRAME[0] or 2 * width > _FRAME[1]:
        corner = mask[mask.any(axis=1).argmax() :][: _CORNER[0], : _CORNER[1]]
        caption = "A corner, {} by {}".format(*corner.shape)
        pictures.append(_picture(corner.astype(np.uint8) * 255, caption, _FRAME[1] // _CORNER[1]))
    return pictures


def _picture(density: Array, caption: str, largest_cell: int = _LARGEST_CELL) -> _Picture:
    shades = np.ceil(density / 255 * (len(_PALETTE) - 1))  # so that only all zeros is white
    image = Image.fromarray(shades.astype(np.uint8))
    image.putpalette(_PALETTE.tobytes())
    file = io.BytesIO()
    image.save(file, "PNG")
    height, width = (
        side * min(frame // side, largest_cell)
        for side, frame in zip(density.shape, _FRAME, strict=True)
    )
    source = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    return _Picture(source, height, width, caption)
