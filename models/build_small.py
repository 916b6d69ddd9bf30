"""Train the small models on synthetic data, pruning them gradually as they learn."""

import argparse
from collections.abc import Callable
from pathlib import Path

import full_int8
import keras
import numpy as np
from keras import layers

from tflm_sparse.pruning import patterns

CLASSES = 6
EPOCHS = 12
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


def conv(filters: int, kernel: int, stride: int = 1) -> layers.Layer:
    return layers.Conv2D(filters, kernel, stride, "same", activation="relu")


def depthwise(stride: int) -> layers.Layer:
    return layers.DepthwiseConv2D(3, stride, "same", activation="relu")


def dense(units: int) -> layers.Layer:
    return layers.Dense(units, "relu")


def recipes() -> dict[str, tuple[Dataset, str, float, list[layers.Layer]]]:
    """For each file: its data, pattern, sparsity and hidden layers."""
    cnn = [conv(16, 3, 2), conv(32, 3, 2), conv(64, 3, 2), layers.Flatten(), dense(64)]
    separable = [conv(32, 3, 2), depthwise(2), conv(64, 1), depthwise(2), conv(64, 1)]
    return {
        "shapes_unstructured": (shapes, "unstructured", 0.8, cnn),
        "vibration_block": (vibration, "1x4", 0.75, [dense(128), dense(128), dense(64)]),
        "whistles_2of4": (whistles, "2:4", 0.5, [*separable, layers.Flatten(), dense(64)]),
    }


class GradualPruning(keras.callbacks.Callback):
    """Zero the smallest weights after each step, on a cubic ramp over the middle of training."""

    def __init__(self, pattern: patterns.Pattern, sparsity: float) -> None:
        super().__init__()
        self.pattern, self.sparsity = pattern, sparsity

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        ramp = 1 - (1 - np.clip((epoch / EPOCHS - 0.2) / 0.4, 0, 1)) ** 3
        self.masks = []
        for layer in self.model.layers[:-1]:
            if isinstance(layer, layers.Conv2D | layers.Dense) and layer.count_params() > 1024:
                kernel = layer.kernel.numpy()
                matrix = kernel.reshape(-1, kernel.shape[-1]).T
                mask = self.pattern.keep(matrix**2, self.sparsity * ramp)
                self.masks.append((layer.kernel, mask.T.reshape(kernel.shape)))

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        for kernel, mask in self.masks:
            kernel.assign(kernel.numpy() * mask)


def draw(dataset: Dataset, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    labels = rng.integers(CLASSES, size=count)
    return dataset(rng, labels).astype(np.float32), labels


def train(
    dataset: Dataset, pattern: str, sparsity: float, hidden: list[layers.Layer]
) -> keras.Model:
    x, y = draw(dataset, 6000, seed=0)
    model = keras.Sequential([keras.Input(x.shape[1:]), *hidden, layers.Dense(CLASSES, "softmax")])
    model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy")
    pruning = GradualPruning(patterns.parse(pattern), sparsity)
    model.fit(x, y, batch_size=64, epochs=EPOCHS, callbacks=[pruning], verbose=2)
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="where to write NAME.tflite and its test NAME.npz"
    )
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(0)
    for name, (dataset, *recipe) in recipes().items():
        converted = full_int8.convert(train(dataset, *recipe), draw(dataset, 300, seed=1)[0])
        (folder / f"{name}.tflite").write_bytes(converted)
        x, y = draw(dataset, 1000, seed=2)
        np.savez(folder / f"{name}.npz", x=x, y=y)
