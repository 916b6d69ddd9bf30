"""Where a command that makes a model writes it."""

import os
from pathlib import Path

from tflm_sparse.errors import SparseError
from tflm_sparse.files import StrPath
from tflm_sparse.model import Source, path_of

_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".h", ".hpp")


def destination(source: Source, output: StrPath | None, tag: str) -> Path | None:
    """`output`, or NAME.TAG.tflite beside the source; never the source itself.

    A model given as bytes has no place beside it, so by default it has no destination.
    """
    origin = path_of(source)
    if output is not None:
        path = Path(output)
    elif origin:
        path = origin.parent / f"{origin.stem}.{tag}.tflite"
    else:
        return None
    resolved = os.path.realpath(path)  # as it will be written, even through a missing folder
    if origin and origin.exists() and os.path.exists(resolved) and origin.samefile(resolved):
        raise SparseError(f"{path} is the input, which is never changed. Name another output.")
    if path.suffix.lower() in _SOURCE_SUFFIXES:
        raise SparseError(
            f"The output is a .tflite file, so {path} is the wrong name for it. "
            "`tflm-sparse export` makes C sources of it."
        )
    return path
