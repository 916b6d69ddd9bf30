"""Layers as matrices: the one view of Conv and FullyConnected that the rest of the tool uses."""

from tflm_sparse.layers.layer import Geometry, Kind, Layer, Precision, Quantization

__all__ = ["Geometry", "Kind", "Layer", "Precision", "Quantization"]
