"""Layers as matrices: the one view of Conv and FullyConnected that the rest of the tool uses."""

from tflm_sparse.ops.layers.layer import Geometry, Kind, Layer, Precision, Quantization, window
from tflm_sparse.ops.layers.operators import activations, one_op_model, store, to_operator
from tflm_sparse.ops.layers.sites import (
    KINDS,
    PRECISIONS,
    Site,
    bias_types,
    find,
    has_refused_int4,
    zero_share,
)

__all__ = [
    "KINDS",
    "PRECISIONS",
    "Geometry",
    "Kind",
    "Layer",
    "Precision",
    "Quantization",
    "Site",
    "activations",
    "bias_types",
    "find",
    "has_refused_int4",
    "one_op_model",
    "store",
    "to_operator",
    "window",
    "zero_share",
]
