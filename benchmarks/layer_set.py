"""The eleven layers that measured/layers.csv has the stock kernels' figures for."""

import zlib
from typing import Any

import baselines
import numpy as np
from numpy.typing import NDArray

from tflm_sparse.model import Activation
from tflm_sparse.ops.layers import Geometry, Kind, Layer, Precision, Quantization
from tflm_sparse.targets.cores import Target

# height, width, input channels, output channels
SHAPES = {
    "fc": {
        "fc128x128": (1, 1, 128, 128),
        "fc512x512": (1, 1, 512, 512),
        "fc128x640": (1, 1, 640, 128),
    },
    "1x1": {
        "pw25x5_64_64": (25, 5, 64, 64),
        "pw12x12_64_64": (12, 12, 64, 64),
        "pw6x6_128_128": (6, 6, 128, 128),
        "pw3x3_256_256": (3, 3, 256, 256),
        "pw14x14_96_576": (14, 14, 96, 576),
    },
    "3x3": {
        "c3_16x16_32_32": (16, 16, 32, 32),
        "c3_8x8_64_64": (8, 8, 64, 64),
        "c3_32x32_16_16": (32, 32, 16, 16),
    },
}


def baseline(target: Target) -> dict[str, int]:
    """Returns the stock library's cost for each layer, in the target's unit."""
    return {row["layer"]: row["cycles"] for row in baselines.rows("layers.csv", target)}


def build(
    group: str, name: str, zeros: float, block: tuple[int, int] = (1, 1)
) -> tuple[Layer, NDArray[Any]]:
    """Gaussian weights pruned by magnitude, and an input that is half ReLU zeros."""
    height, width, channels, rows = SHAPES[group][name]
    side = 3 if group == "3x3" else 1
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    real = rng.normal(size=(rows, side * side * channels))
    scores = abs(real).reshape(rows // block[0], block[0], -1, block[1]).sum(axis=(1, 3))
    kept = scores >= np.quantile(scores, zeros)
    real *= kept.repeat(block[0], 0).repeat(block[1], 1)
    peaks = abs(real).max(axis=None if group == "fc" else 1, keepdims=True).clip(1e-3)
    weights = np.round(127 * real / peaks).astype(np.int8)

    size, pad = (height, width), (side // 2, side // 2)
    geometry = Geometry(1, channels, size, size, (side, side), padding=pad, same_padding=side > 1)
    output_scale = float(np.float32(np.sqrt((real**2).sum(axis=1).mean()) / 100))
    scales = np.float32(peaks.ravel() / 127)
    layer = Layer(
        Kind.FULLY_CONNECTED if group == "fc" else Kind.CONV_2D,
        Precision.INT8,
        weights,
        rng.integers(-8000, 8000, rows),
        geometry,
        Activation.RELU,
        Quantization(1 / 64, -128, output_scale, -128, scales),
    )
    inputs = np.clip(rng.normal(size=(1, *size, channels)) * 80, 0, 255).astype(int) - 128
    return layer, inputs.astype(np.int8)
