"""TensorFlow's conversion to a model that is int8 from its input to its output."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf


def convert(function: Callable[[tf.Tensor], tf.Tensor], samples: np.ndarray) -> bytes:
    """Convert `function` for a batch of one, with activation ranges taken from `samples`."""
    signature = tf.TensorSpec((1, *samples.shape[1:]), tf.float32, "input")
    graph = tf.function(function, autograph=False).get_concrete_function(signature)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([sample[None]] for sample in samples)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    return converter.convert()
