"""Turn JPEG images into a sample file, preprocessed as MobileNetV2 expects."""

import argparse
import io
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image

SIZE = 224
CROP = 0.875
MEAN = np.float32([0.485, 0.456, 0.406])
STD = np.float32([0.229, 0.224, 0.225])


def preprocess(image: Image.Image) -> np.ndarray:
    """The central square, resized and normalised. An image of the model's size is already cut."""
    side = SIZE if image.size == (SIZE, SIZE) else min(image.size) * CROP
    left, top = (image.width - side) / 2, (image.height - side) / 2
    box = (left, top, left + side, top + side)
    square = image.convert("RGB").resize((SIZE, SIZE), Image.Resampling.BICUBIC, box)
    return (np.asarray(square, np.float32) / 255 - MEAN) / STD


def load(path: Path) -> dict[str, np.ndarray]:
    """A JPEG folder, or an .npz with labels `y` and images `jpeg[offsets[i]:offsets[i + 1]]`."""
    if path.is_dir():
        files = sorted(f for f in path.rglob("*") if f.suffix.lower() in (".jpg", ".jpeg"))
        return {"x": np.stack([preprocess(Image.open(file)) for file in files])}
    with np.load(path) as archive:
        jpeg, offsets, labels = archive["jpeg"], archive["offsets"], archive["y"]
    images = (Image.open(io.BytesIO(jpeg[start:end])) for start, end in pairwise(offsets))
    return {"x": np.stack([preprocess(image) for image in images]), "y": labels}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help=load.__doc__)
    parser.add_argument("output", type=Path, help="the .npz to write")
    arguments = parser.parse_args()
    np.savez(arguments.output, **load(arguments.images))
