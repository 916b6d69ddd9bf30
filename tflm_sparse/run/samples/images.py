"""A folder of images, each decoded, resized and scaled when it is asked for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from tflm_sparse.base.choices import PIXELS
from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import Model, Tensor
from tflm_sparse.run.samples.stored import Stored

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
_RANGE_TOLERANCE = 0.01
_Scaling = tuple[NDArray[np.float32], NDArray[np.float32]]
"""The mean and the deviation of pixels from 0 to 255: one of each, or one for each colour."""


@dataclass(frozen=True)
class _Images:
    files: list[Path]
    size: tuple[int, int, int]
    """The image's height, width and colours."""
    colours_first: bool
    scaling: _Scaling
    dtype: np.dtype[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        height, width, colours = self.size
        return len(self.files), *((colours, height, width) if self.colours_first else self.size)

    def __getitem__(self, index: int) -> NDArray[Any]:
        (height, width, colours), (mean, deviation) = self.size, self.scaling
        try:
            with Image.open(self.files[index]) as opened:
                image = ImageOps.exif_transpose(opened)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise SparseError(
                f"{self.files[index]} cannot be read as an image ({error}). Remove it."
            ) from error
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey at 255.
            image = Image.fromarray(np.asarray(image, np.float32) / 257)
        image = image.convert("L" if colours == 1 else "RGB")
        image = image.resize((width, height), Image.Resampling.BILINEAR)
        values = (np.asarray(image, np.float32).reshape(self.size) - mean) / deviation
        return values.transpose(2, 0, 1) if self.colours_first else values


def read(path: Path, model: Model, pixels: str | None) -> Stored:
    """The images in and below a folder, or one image. Its subfolders are their labels."""
    files = sorted(filter(_is_image, _visible(path))) if path.is_dir() else [path]
    if not files:
        raise SparseError(
            f"{path} holds no images. Give a folder with {', '.join(SUFFIXES)} files."
        )
    tensor = model.inputs[0]
    size, colours_first = _layout(tensor)
    scaling = _scaling(pixels or _scaling_that_fills(tensor), size[2])
    places = [file.relative_to(path).parts for file in files]
    loose = [file for file, place in zip(files, places, strict=True) if len(place) < 2]
    if 0 < len(loose) < len(files):
        raise SparseError(
            f"The subfolders of {path} are labels, and {loose[0].name} is in none of them. "
            "Move it into one, or put all the images in one folder."
        )
    labels = None if loose else np.array([place[0] for place in places])
    return Stored([_Images(files, size, colours_first, scaling, np.dtype(np.float32))], labels)


def _visible(folder: Path) -> list[Path]:
    """The files below the folder, without the hidden ones that file managers leave."""
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
    return [file for entry in entries for file in (_visible(entry) if entry.is_dir() else [entry])]


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def _layout(tensor: Tensor) -> tuple[tuple[int, int, int], bool]:
    """The size of the image that the tensor takes, and whether its colours come first."""
    match tensor.shape:
        case (1, height, width, (1 | 3) as colours):
            return (height, width, colours), False
        case (1, (1 | 3) as colours, height, width):
            return (height, width, colours), True
        case (1, height, width):
            return (height, width, 1), False
    raise SparseError(
        f"The model takes {tensor.shape}, which is not one grey or colour image. "
        "Give its samples as a .npy, .npz or .csv file."
    )


def _scaling(pixels: str, colours: int) -> _Scaling:
    try:
        sides = PIXELS.get(pixels, pixels).split("/")
        mean, deviation = (np.array(side.split(","), np.float32) for side in sides)
        if not (np.isfinite([*mean, *deviation]).all() and deviation.min() > 0):
            raise ValueError(pixels)
    except ValueError:
        raise SparseError(
            f"unknown --pixels {pixels!r}; choose one of {', '.join(PIXELS)}, or give MEAN/STD "
            "for pixels from 0 to 255, such as 128/128 or 124,116,104/58,57,57"
        ) from None
    if not {len(mean), len(deviation)} <= {1, colours}:
        raise SparseError(
            f"--pixels {pixels} does not suit an image of {colours} channels. "
            "Give one MEAN and one STD, or one for each channel."
        )
    return mean, deviation


def _scaling_that_fills(tensor: Tensor) -> str:
    """The named scaling whose black and white are the ends of a quantised input's range."""
    takes = "does not say how pixels were scaled in training"
    if tensor.dtype.kind in "iu":
        (scale, zero_point), limits = tensor.affine, np.iinfo(tensor.dtype)
        ends = (np.array([limits.min, limits.max]) - zero_point) * scale
        for name in PIXELS:
            mean, deviation = _scaling(name, 3)
            reach = (-mean / deviation).min(), ((255 - mean) / deviation).max()
            if np.allclose(reach, ends, rtol=0, atol=_RANGE_TOLERANCE * np.ptp(ends)):
                return name
        takes = f"runs from {ends[0]:.4g} to {ends[1]:.4g}, which is no usual range for pixels"
    raise SparseError(
        f"The model's input {takes}. Give --pixels raw (0 to 255), unit (0 to 1), "
        "signed (-1 to 1), imagenet, or MEAN/STD."
    )
