"""Read, validate, edit and write `.tflite` models. No other package knows flatbuffers."""

from tflm_sparse.model.graph import Model, Operator, Quirk, Scales, Signature, Subgraph, Tensor
from tflm_sparse.model.source import Source, path_of, read, read_bytes, read_with_bytes
from tflm_sparse.model.tflite import Activation, Op, Padding, TensorType, schema
from tflm_sparse.model.writer import write

__all__ = [
    "Activation",
    "Model",
    "Op",
    "Operator",
    "Padding",
    "Quirk",
    "Scales",
    "Signature",
    "Source",
    "Subgraph",
    "Tensor",
    "TensorType",
    "path_of",
    "read",
    "read_bytes",
    "read_with_bytes",
    "schema",
    "write",
]
