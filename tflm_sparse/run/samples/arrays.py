"""`.npy` and `.npz` files, read one sample at a time."""

import math
import shutil
import struct
import weakref
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import Model, Tensor
from tflm_sparse.run.samples.stored import LABEL_NAME, Stored, significant

_MOST_IN_MEMORY = 16 << 20
"""A compressed array that is larger is unpacked into a temporary file."""
_ZIP_HEADER = struct.Struct("<26xHH")
"""What precedes a zip member's name and extra field, and ends in their lengths."""


class _Owner:
    """Closes a file once no array reads from it."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        weakref.finalize(self, file.close)


@dataclass(frozen=True)
class _Array:
    owner: _Owner
    offset: int
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]

    def __getitem__(self, index: int) -> NDArray[Any]:
        file, shape = self.owner.file, self.shape[1:]
        if self.is_fortran:
            return np.array(np.memmap(file, self.dtype, "r", self.offset, self.shape, "F")[index])
        size = math.prod(shape) * self.dtype.itemsize
        file.seek(self.offset + index * size)
        return np.frombuffer(file.read(size), self.dtype).reshape(shape)

    def alone(self) -> "_Array":
        """The whole array as one sample."""
        return replace(self, shape=(1, *self.shape))


def read(path: Path, model: Model) -> Stored:
    try:
        with path.open("rb") as file:
            is_plain = file.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX
        if is_plain:
            return Stored([_stacked(_array(path.open("rb"), 0, path.stat().st_size), model, 0)])
        with zipfile.ZipFile(path) as archive:
            members = {
                info.filename.removesuffix(".npy"): info
                for info in archive.infolist()
                if info.filename.endswith(".npy")
            }
            inputs, label = _roles(path, [*members], model)
            arrays = [_member(path, archive, members[name]) for name in inputs]
            labels = _member(path, archive, members[label]).alone()[0] if label else None
        if label != "y" and labels is not None and labels.shape[:1] != arrays[0].shape[:1]:
            labels = None  # It lists the classes, and does not label the samples.
        return Stored([_stacked(array, model, n) for n, array in enumerate(arrays)], labels)
    except (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise SparseError(
            f"{path} is not a whole .npy or .npz file of numbers. Give one that numpy.save or "
            "numpy.savez wrote, a .csv file, or a folder of images."
        ) from error


def _member(path: Path, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> _Array:
    with archive.open(info) as packed:
        if info.compress_type != zipfile.ZIP_STORED:
            unpacked = SpooledTemporaryFile(_MOST_IN_MEMORY)  # noqa: SIM115 (see _Owner)
            shutil.copyfileobj(packed, unpacked)
            return _array(unpacked, 0, info.file_size)
    file = path.open("rb")
    file.seek(info.header_offset)
    start = sum(_ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))) + file.tell()
    return _array(file, start, info.file_size)


def _array(file: IO[bytes], start: int, size: int) -> _Array:
    """The array whose `.npy` form takes `size` bytes from `start`."""
    owner = _Owner(file)
    file.seek(start)
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    if dtype.hasobject or file.tell() + math.prod(shape) * dtype.itemsize > start + size:
        raise ValueError("the array is pickled or cut short")
    return _Array(owner, file.tell(), shape, is_fortran, dtype)


def _stacked(array: _Array, model: Model, position: int) -> _Array:
    """The array with an axis of samples, which a lone sample may lack."""
    wanted = significant(model.inputs[position].shape)
    has_axis = array.shape and significant(array.shape[1:]) == wanted
    return array.alone() if not has_axis and significant(array.shape) == wanted else array


def _roles(path: Path, names: list[str], model: Model) -> tuple[list[str], str | None]:
    """The names of the arrays for the model's inputs, and that of the labels."""
    count, by_tensor = len(model.inputs), _named_inputs(names, model)
    labels = [n for n in names if LABEL_NAME.fullmatch(n) and n not in by_tensor.values()]
    labels = ["y"] if "y" in labels else labels
    others = [name for name in names if name not in labels]
    numbered = [f"x{position}" for position in range(count)]
    unnamed = [f"arr_{position}" for position in range(count + 1)]
    if len(by_tensor) == count:
        inputs = [by_tensor[tensor] for tensor in model.inputs]
    elif {*numbered} <= {*names}:
        inputs = numbered
    elif names in (unnamed, unnamed[:-1]) or others == unnamed[:-1]:
        inputs, labels = unnamed[:-1], labels or names[count:]
    elif len(names) == 1:
        inputs, labels = names, []
    else:
        inputs = [name for name in others if name in ("x", "X")] or others
        inputs = inputs if len(inputs) == 1 else []
    if not inputs or len(labels) > 1:
        keywords = "x=samples" if count == 1 else ", ".join(f"{name}=..." for name in numbered)
        raise SparseError(
            f"{path} holds {', '.join(names) or 'no arrays'}, so it is unclear what the model "
            f"should be given. Save it with numpy.savez(path, {keywords}, y=labels)."
        )
    return inputs, labels[0] if labels else None


def _named_inputs(names: list[str], model: Model) -> Mapping[Tensor, str]:
    """The inputs for which an array has the tensor's name, or its name in a signature."""
    known = [(tensor.name, tensor) for tensor in model.inputs]
    known += [pair for signature in model.signatures for pair in signature.inputs]
    return {tensor: name for name, tensor in known if name in names and tensor in model.inputs}
