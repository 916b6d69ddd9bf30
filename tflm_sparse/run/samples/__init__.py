"""Samples for a model's inputs: `.npy`, `.npz` and CSV files, and folders of images."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.files import StrPath
from tflm_sparse.model import Model, Tensor
from tflm_sparse.run.samples import arrays, images, table
from tflm_sparse.run.samples.stored import Rows, Stored, significant

_RANGE_PROBE_VALUES, _RANGE_PROBE_SAMPLES = 1 << 20, 256
_MOST_CLIPPED = 0.25
_FEWEST_STEPS = 4


@dataclass(frozen=True, eq=False)
class _Feed:
    """The samples for one tensor."""

    rows: Rows
    affine: tuple[float, int]
    """The scale and zero point of the stored values."""
    tensor: Tensor

    @property
    def is_ready(self) -> bool:
        """Whether the stored values are the tensor's own."""
        return self.rows.dtype.type is self.tensor.dtype.type and self.affine == self.tensor.affine

    def steps(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Stored values on the tensor's scale, not yet rounded or clipped."""
        (stored_scale, stored_zero), (scale, zero_point) = self.affine, self.tensor.affine
        return (values.astype(np.float64) - stored_zero) * stored_scale / scale + zero_point


@dataclass(frozen=True, eq=False)
class Samples:
    """A file's samples. Each is read and converted when it is asked for."""

    path: Path
    feeds: tuple[_Feed, ...]
    labels: NDArray[Any] | None
    class_names: tuple[str, ...]
    """The sorted names, where labels are names. The labels are positions among them."""

    def __len__(self) -> int:
        return self.feeds[0].rows.shape[0]

    def __getitem__(self, index: int) -> list[NDArray[Any]]:
        """A sample's arrays, each in its tensor's shape and type."""
        return [self._converted(feed, range(len(self))[index]) for feed in self.feeds]

    @property
    def tensors(self) -> list[Tensor]:
        return [feed.tensor for feed in self.feeds]

    def fed_to(self, model: Model) -> "Samples":
        """The same real values, for a model whose inputs differ at most in type and scale."""
        pairs = zip(self.feeds, model.inputs, strict=True)
        return replace(self, feeds=tuple(replace(feed, tensor=tensor) for feed, tensor in pairs))

    def _converted(self, feed: _Feed, index: int) -> NDArray[Any]:
        values, tensor = feed.rows[index].reshape(feed.tensor.shape), feed.tensor
        if not np.isfinite(values).all():
            raise SparseError(f"Sample {index} holds NaN or infinity. Remove it from {self.path}.")
        if not feed.is_ready:
            values = feed.steps(values)
            if tensor.dtype.kind in "iu":
                limits = np.iinfo(tensor.dtype)
                values = np.rint(values).clip(limits.min, limits.max)
        return np.array(values, tensor.dtype, order="C")


def load(path: StrPath, model: Model, pixels: str | None = None) -> Samples:
    """The samples for all of a model's inputs. `pixels` says how images are scaled.

    Values of a tensor's own type are taken as they are, and all others as real values.
    """
    found = _load(Path(path), model, pixels)
    if len(found.feeds) < len(model.inputs):
        arrays = ", ".join(f"x{position}=..." for position in range(len(model.inputs)))
        raise SparseError(
            f"{path} feeds one input, and the model has {len(model.inputs)}. "
            f"Save one array for each with numpy.savez(path, {arrays})."
        )
    return found


def for_model(path: StrPath | None, model: Model, pixels: str | None = None) -> Samples | None:
    """The samples, or None without a path. Unlike in `load`, they may feed one input alone."""
    return None if path is None else _load(Path(path), model, pixels)


def _load(path: Path, model: Model, pixels: str | None) -> Samples:
    if not model.inputs:
        raise SparseError(f"The model has no input to take the samples in {path}. Leave them out.")
    stored = _read(path, model, pixels)
    feeds = tuple(_feed(path, *pair) for pair in zip(stored.inputs, model.inputs, strict=False))
    counts = [feed.rows.shape[0] for feed in feeds]
    if len({*counts}) > 1:
        raise SparseError(
            f"The inputs in {path} have {', '.join(map(str, counts))} samples. Give each as many."
        )
    labels = None if stored.labels is None else np.atleast_1d(stored.labels)
    if labels is not None and len(labels) != counts[0]:
        raise SparseError(
            f"{path} has {counts[0]} samples, and its labels have shape {labels.shape}. "
            "Give one label for each sample."
        )
    return Samples(path, feeds, *_numbered(labels))


def _read(path: Path, model: Model, pixels: str | None) -> Stored:
    try:
        path.stat()
        if path.is_dir() or path.suffix.lower() in images.SUFFIXES:
            return images.read(path, model, pixels)
        read = table.read if path.suffix.lower() in table.SUFFIXES else arrays.read
        return read(path, model)
    except OSError as error:
        raise SparseError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _numbered(labels: NDArray[Any] | None) -> tuple[NDArray[Any] | None, tuple[str, ...]]:
    """The labels as numbers, and the names that those stand for, unless the names are numbers."""
    if labels is None or labels.dtype.kind not in "SU":
        return labels, ()
    with suppress(ValueError):
        return labels.astype(np.float64), ()
    names, numbers = np.unique(labels.astype(str), return_inverse=True)
    return numbers, tuple(map(str, names))


def _feed(path: Path, rows: Rows, tensor: Tensor) -> _Feed:
    if rows.dtype.kind not in "biuf":
        raise SparseError(f"{path} holds {rows.dtype} values. Save the samples as numbers.")
    if not rows.shape or significant(rows.shape[1:]) != significant(tensor.shape):
        raise SparseError(
            f"{path} has shape {rows.shape}, and the model takes {tensor.shape}. "
            "Give it samples of that shape, stacked along the first axis."
        )
    if not rows.shape[0]:
        raise SparseError(f"{path} holds no samples. Give a file with at least one.")
    feed = _Feed(rows, tensor.affine if rows.dtype.type is tensor.dtype.type else (1.0, 0), tensor)
    if tensor.dtype.kind in "iu" and not feed.is_ready:
        _check_range(path, feed)
    return feed


def _check_range(path: Path, feed: _Feed) -> None:
    """Catches the usual slip: 0..255 for a model that takes 0..1, or the reverse."""
    count, tensor = feed.rows.shape[0], feed.tensor
    wanted = min(count, _RANGE_PROBE_SAMPLES, _RANGE_PROBE_VALUES // max(tensor.size, 1) + 1)
    probe = np.array([feed.rows[number * count // wanted] for number in range(wanted)])
    probe = probe[np.isfinite(probe)]
    if not probe.size:
        return
    steps, limits = feed.steps(probe), np.iinfo(tensor.dtype)
    clipped = np.mean((steps < limits.min - 1) | (steps > limits.max + 1))
    flattened = np.ptp(steps) < _FEWEST_STEPS and not np.allclose(steps, np.rint(steps))
    if clipped > _MOST_CLIPPED or flattened:
        scale, zero_point = tensor.affine
        low, high = ((limit - zero_point) * scale for limit in (limits.min, limits.max))
        raise SparseError(
            f"The values in {path} run from {probe.min():g} to {probe.max():g}, and the model's "
            f"input from {low:.4g} to {high:.4g}. Preprocess the samples as in training, "
            f"or save them already quantised, as {tensor.dtype} in a .npy or .npz file."
        )
