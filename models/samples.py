"""Write labelled synthetic samples for one of the small models. It needs only NumPy."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

CLASSES = 6
Dataset = Callable[[np.random.Generator, np.ndarray], np.ndarray]


def shapes(rng: np.random.Generator, labels: np.ndarray) -> np.ndarray:
    """Noisy 24x24 pictures of a disc, ring, square, frame, cross or bar, at any angle."""
    cy, cx, radius, angle = rng.uniform((8, 8, 5, 0), (16, 16, 8, np.pi), (len(labels), 4)).T
    y, x = np.mgrid[:24, :24, :1][:2]
    point = (x - cx + 1j * (y - cy)) * np.exp(1j * angle) / radius
    u, v, r = abs(point.real), abs(point.imag), abs(point)
    far, near = np.maximum(u, v), np.minimum(u, v)
    disc, square = r < 1, far < 0.9
    ring, frame = disc & (r > 0.6), square & (far > 0.55)
    pictures = np.choose(
        labels, [disc, ring, square, frame, disc & (near < 0.25), disc & (u < 0.25)]
    )
    return rng.normal(pictures.transpose(2, 0, 1)[..., None], 0.15)


def whistles(rng: np.random.Generator, labels: np.ndarray) -> np.ndarray:
    """Noisy 32x16 spectrograms of a steady, rising, falling, arched, dipping or warbling tone."""
    t = np.linspace(-1, 1, 32)
    contours = np.stack([0 * t, t, -t, 1 - 2 * t**2, 2 * t**2 - 1, np.sin(9 * t)])
    pitch, depth = rng.uniform((5, 1), (11, 4), (len(labels), 2)).T[..., None]
    track = (pitch + depth * contours[labels])[..., None]
    return rng.normal(np.exp(-((np.arange(16) - track) ** 2)), 0.3)[..., None]


def vibration(rng: np.random.Generator, labels: np.ndarray) -> np.ndarray:
    """128-bin spectra of a shaft at any speed, with one of its harmonics raised by a fault."""
    speed = rng.uniform(12, 17, (len(labels), 1, 1))
    orders = np.arange(1, CLASSES + 2)[:, None]
    levels = 1 / orders + 0.6 * (orders == labels[:, None, None] + 2)
    return rng.normal((levels * np.exp(-((np.arange(128) - speed * orders) ** 2) / 4)).sum(1), 0.15)


def draw(dataset: Dataset, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    labels = rng.integers(CLASSES, size=count)
    return dataset(rng, labels).astype(np.float32), labels


if __name__ == "__main__":
    datasets = {dataset.__name__: dataset for dataset in (shapes, vibration, whistles)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=datasets)
    parser.add_argument("folder", type=Path, help="where to write samples.npz and test.npz")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name, seed in ("samples", 1), ("test", 2):
        x, y = draw(datasets[arguments.task], 1000, seed)
        np.savez(arguments.folder / f"{name}.npz", x=x, y=y)
