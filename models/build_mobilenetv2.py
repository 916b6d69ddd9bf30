"""Build the dense int8 MobileNetV2 from timm's pretrained weights."""

import argparse
from functools import partial
from pathlib import Path

import full_int8
import numpy as np
import tensorflow as tf
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

SOURCE = "timm/mobilenetv2_100.ra_in1k"
STAGES = [(2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1)]
"""The number of blocks, and the first one's stride, in each stage of inverted residuals."""


def conv_bn(
    weights: dict[str, np.ndarray], x: tf.Tensor, conv: str, norm: str, stride: int = 1
) -> tf.Tensor:
    """A convolution with its batch normalisation folded in."""
    gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
    kernel = weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * gain
    padding = "SAME"
    if stride == 2:  # PyTorch pads above and to the left, where SAME pads below and to the right.
        x, padding = tf.pad(x, [(0, 0), (1, 0), (1, 0), (0, 0)]), "VALID"
    strides = (1, stride, stride, 1)
    if conv.endswith("dw"):
        return tf.nn.depthwise_conv2d(x, kernel.swapaxes(2, 3), strides, padding) + bias
    return tf.nn.conv2d(x, kernel, strides, padding) + bias


def mobilenetv2(weights: dict[str, np.ndarray], x: tf.Tensor) -> tf.Tensor:
    layer = partial(conv_bn, weights)
    x = tf.nn.relu6(layer(x, "conv_stem", "bn1", 2))
    x = tf.nn.relu6(layer(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1"))
    x = layer(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2")
    for stage, (blocks, stride) in enumerate(STAGES, 1):
        for block in range(blocks):
            name = f"blocks.{stage}.{block}"
            y = tf.nn.relu6(layer(x, f"{name}.conv_pw", f"{name}.bn1"))
            y = tf.nn.relu6(layer(y, f"{name}.conv_dw", f"{name}.bn2", 1 if block else stride))
            y = layer(y, f"{name}.conv_pwl", f"{name}.bn3")
            x = x + y if block else y
    x = tf.reduce_mean(tf.nn.relu6(layer(x, "conv_head", "bn2")), (1, 2))
    return tf.matmul(x, weights["classifier.weight"].T) + weights["classifier.bias"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, help="an .npz from imagenet.py, for the ranges")
    parser.add_argument("output", type=Path, help="the .tflite to write")
    arguments = parser.parse_args()
    pretrained = load_file(hf_hub_download(SOURCE, "model.safetensors"))
    samples = np.load(arguments.samples)["x"]
    arguments.output.write_bytes(full_int8.convert(lambda x: mobilenetv2(pretrained, x), samples))
