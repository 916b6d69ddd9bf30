"""The models from real products, as they are and with zeros."""

from dataclasses import replace

import numpy as np
from baselines import model_names, model_path

from tflm_sparse.compiler import load
from tflm_sparse.model import write
from tflm_sparse.ops import layers
from tflm_sparse.pruning import real

OTHER_TYPES = "ambiq_se_rnn", "arm_dscnn_16x8", "himax_magic_wand"
INT8 = [name for name in model_names("field") if name not in OTHER_TYPES]
_SPARED_WEIGHTS = 1024


def with_zeros(models, name, zeros=0.7):
    """The model's file, with the smallest real weights zeroed in each sizeable matrix layer."""
    model = load.open_model(model_path(models, name))
    for site in layers.find(model):
        layer = site.layer
        is_matrix = site.kind is not layers.Kind.DEPTHWISE_CONV_2D
        if layer and is_matrix and layer.weights.size >= _SPARED_WEIGHTS:
            order = np.argsort(abs(real.weights(layer)), axis=None, kind="stable")
            weights = layer.weights.copy()
            weights.flat[order[: round(zeros * order.size)]] = 0
            layers.store(replace(layer, weights=weights), site.operator)
    return write(model)
