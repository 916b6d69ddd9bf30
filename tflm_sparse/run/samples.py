"""Sample files: `.npy`, or `.npz` with `x` and optionally `y`."""

import zipfile
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.files import StrPath
from tflm_sparse.model import Model, Tensor

_RANGE_PROBE_VALUES = 1 << 20
_MOST_CLIPPED = 0.25
_FEWEST_STEPS = 4


@dataclass(frozen=True, eq=False)
class Samples:
    """Inputs for one tensor. Each is converted when asked for, so a `.npy` file stays on disk."""

    stored: NDArray[Any]
    labels: NDArray[Any] | None
    tensor: Tensor

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, index: int) -> NDArray[Any]:
        """A sample in the tensor's own shape and type."""
        values = self.stored[index].reshape(self.tensor.shape)
        if not np.isfinite(values).all():
            raise SparseError(f"Sample {index} holds NaN or infinity. Remove it from the file.")
        if _is_real(values, self.tensor):
            limits = np.iinfo(self.tensor.dtype)
            values = np.rint(_steps(values, self.tensor)).clip(limits.min, limits.max)
        return np.array(values, self.tensor.dtype, order="C")


def load(path: StrPath, tensor: Tensor) -> Samples:
    """Values of the tensor's own type are taken as they are, and all others as real values."""
    stored, labels = _arrays(path)
    if stored.dtype.kind not in "biuf":
        raise SparseError(f"{path} holds {stored.dtype} values. Save the samples as numbers.")
    wanted = _significant(tensor.shape)
    if not stored.ndim or _significant(stored.shape[1:]) != wanted:
        if _significant(stored.shape) != wanted:
            raise SparseError(
                f"{path} has shape {stored.shape}, and the model takes {tensor.shape}. "
                "Give it samples of that shape, stacked along the first axis."
            )
        stored = stored[np.newaxis]
    if not len(stored):
        raise SparseError(f"{path} holds no samples. Give a file with at least one.")
    if labels is not None and len(np.atleast_1d(labels)) != len(stored):
        raise SparseError(
            f"{path} has {len(stored)} samples in x, and y has shape {labels.shape}. "
            "Give one label for each sample."
        )
    if _is_real(stored, tensor):
        _check_range(path, stored, tensor)
    return Samples(stored, None if labels is None else np.atleast_1d(labels), tensor)


def for_model(path: StrPath | None, model: Model) -> Samples | None:
    """The samples for a model's first input, if a path is given."""
    if path is None:
        return None
    if not model.inputs:
        raise SparseError(f"The model has no input to take the samples in {path}. Leave them out.")
    return load(path, model.inputs[0])


def _arrays(path: StrPath) -> tuple[NDArray[Any], NDArray[Any] | None]:
    try:
        content = np.load(path, mmap_mode="r")
        if isinstance(content, np.ndarray):
            return content, None
        with content:
            if "x" not in content:
                raise SparseError(
                    f"{path} holds {', '.join(content) or 'nothing'}, but no array named x. "
                    "Save it with numpy.savez(path, x=samples, y=labels)."
                )
            return content["x"], content.get("y")
    except OSError as error:
        raise SparseError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise SparseError(
            f"{path} is not a whole .npy or .npz file of numbers. "
            "Save the samples with numpy.save or numpy.savez, as one array."
        ) from error


def _significant(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]


def _is_real(values: NDArray[Any], tensor: Tensor) -> bool:
    """Whether the values have to be quantised for the tensor."""
    return tensor.dtype.kind in "iu" and values.dtype.type is not tensor.dtype.type


def _steps(values: NDArray[Any], tensor: Tensor) -> NDArray[np.float64]:
    """Real values on the tensor's integer scale, not yet rounded or clipped."""
    scale, zero_point = tensor.affine
    return values.astype(np.float64) / scale + zero_point


def _check_range(path: StrPath, stored: NDArray[Any], tensor: Tensor) -> None:
    """Catches the usual slip: 0..255 for a model that takes 0..1, or the reverse."""
    probe = stored[:: max(stored.size // _RANGE_PROBE_VALUES, 1)]
    probe = probe[np.isfinite(probe)]
    if not probe.size:
        return
    steps, limits = _steps(probe, tensor), np.iinfo(tensor.dtype)
    clipped = np.mean((steps < limits.min - 1) | (steps > limits.max + 1))
    flattened = np.ptp(steps) < _FEWEST_STEPS and not np.allclose(steps, np.rint(steps))
    if clipped > _MOST_CLIPPED or flattened:
        zero, one = _steps(np.arange(2), tensor)
        low, high = ((limit - zero) / (one - zero) for limit in (limits.min, limits.max))
        raise SparseError(
            f"The values in {path} run from {probe.min():g} to {probe.max():g}, and the model's "
            f"input from {low:.4g} to {high:.4g}. Preprocess the samples as in training, "
            f"or save them already quantised, as {tensor.dtype}."
        )
