"""Where a command writes the file that it makes."""

import os
from pathlib import Path

from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.files import StrPath, writable
from tflm_sparse.model import Source, path_of

_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".h", ".hpp")
_SAMPLE_SUFFIXES = (".npy", ".npz")


def destination(source: Source, output: StrPath | None, tag: str) -> Path | None:
    """`output`, or NAME.TAG.tflite beside the source; never the source itself.

    A model given as bytes has no place beside it, so by default it has no destination.
    """
    origin = path_of(source)
    if output is None and origin:
        output = origin.parent / f"{origin.stem}.{tag}.tflite"
    if output is None:
        return None
    path = apart_from(source, output)
    if path.suffix.lower() in _SOURCE_SUFFIXES + _SAMPLE_SUFFIXES:
        advice = (
            "`tflm-sparse export` makes C sources of it."
            if path.suffix.lower() in _SOURCE_SUFFIXES
            else "It would pass for samples, or replace them."
        )
        raise SparseError(
            f"The output is a .tflite file, so {path} is the wrong name for it. {advice}"
        )
    return path


def apart_from(source: Source, output: StrPath) -> Path:
    """`output`, refused before any work is done if it is the source or cannot be written."""
    origin, target = path_of(source), writable(output)
    if origin and os.path.exists(origin) and os.path.exists(target) and origin.samefile(target):
        raise SparseError(f"{output} is the input, which is never changed. Name another output.")
    return Path(output)
