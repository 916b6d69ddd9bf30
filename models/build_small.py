"""Train the small models on synthetic data, pruning all but one gradually as they learn."""

import argparse
from pathlib import Path

import full_int8
import keras
import numpy as np
from keras import layers
from samples import CLASSES, Dataset, draw, shapes, vibration, whistles

from tflm_sparse.pruning import patterns

EPOCHS = 12


def conv(filters: int, kernel: int, stride: int = 1) -> layers.Layer:
    return layers.Conv2D(filters, kernel, stride, "same", activation="relu")


def depthwise(stride: int) -> layers.Layer:
    return layers.DepthwiseConv2D(3, stride, "same", activation="relu")


def dense(units: int) -> layers.Layer:
    return layers.Dense(units, "relu")


def cnn() -> list[layers.Layer]:
    return [conv(16, 3, 2), conv(32, 3, 2), conv(64, 3, 2), layers.Flatten(), dense(64)]


def recipes() -> dict[str, tuple[Dataset, str, float, list[layers.Layer]]]:
    """Each file's data, pattern, sparsity and hidden layers."""
    separable = [conv(32, 3, 2), depthwise(2), conv(64, 1), depthwise(2), conv(64, 1)]
    return {
        "shapes_unstructured": (shapes, "unstructured", 0.8, cnn()),
        "vibration_block": (vibration, "1x4", 0.75, [dense(128), dense(128), dense(64)]),
        "whistles_2of4": (whistles, "2:4", 0.5, [*separable, layers.Flatten(), dense(64)]),
        "shapes": (shapes, "unstructured", 0, cnn()),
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
    parser.add_argument("folder", type=Path, help="where to write each NAME.tflite")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(0)
    for name, (dataset, *recipe) in recipes().items():
        converted = full_int8.convert(train(dataset, *recipe), draw(dataset, 300, seed=1)[0])
        (folder / f"{name}.tflite").write_bytes(converted)
