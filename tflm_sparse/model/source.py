"""Reads a model from what the user gave, or says what the file is instead."""

import re
from pathlib import Path

from tflm_sparse.base import files
from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import c_array, limits
from tflm_sparse.model.graph import Model
from tflm_sparse.model.reader import parse
from tflm_sparse.model.tflite import IDENTIFIER
from tflm_sparse.model.validate import validate

Source = files.StrPath | bytes

_CONVERT = "Convert it to .tflite with tf.lite.TFLiteConverter first."
_FOREIGN = {
    rb"\Z": "is empty. Copy or export it again.",
    rb"version https://git-lfs": "is a Git LFS pointer. Fetch the model with `git lfs pull`.",
    rb"/annex/objects/": "is a git-annex pointer. Fetch the model with `git annex get`.",
    rb"\x89HDF": f"is a Keras HDF5 model. {_CONVERT}",
    rb"PK\x03\x04.{26}(metadata|config)\.json": f"is a Keras model. {_CONVERT}",
    rb"PK\x03\x04.{26,200}data\.pkl": "is a PyTorch model. Convert it to .tflite first.",
    rb"PK\x03\x04|\x1f\x8b\x08": "is a compressed archive. Unpack it and give the .tflite file.",
    rb"\x08\x01\x12": f"is a TensorFlow SavedModel. {_CONVERT}",
    rb"\x08[\x02-\x14][\x12\x3a\x42]": "is an ONNX model. Convert it to .tflite first.",
    rb"\x93NUMPY": "is a NumPy array. Give the .tflite file as the model.",
    rb"\s{0,99}<(?i:!doctype|html)": "is a web page. Download the raw .tflite file instead.",
}
# A flatbuffer starts with a small 32-bit offset. Text has no zero byte there, unless it is UTF-16.
_TEXT = re.compile(rb"\xff\xfe|\xfe\xff|[^\0]{8}")


def path_of(source: Source) -> Path | None:
    """The source's path, or None for a model that is given as bytes."""
    return None if isinstance(source, bytes | bytearray | memoryview) else Path(source)


def read_bytes(source: Source) -> bytes:
    """The `.tflite` bytes in a file, a C array or bytes, before any parsing."""
    if isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
    else:
        data = files.read_bytes(source, limits.C_SOURCE_BYTES)
    if data[4:8] != IDENTIFIER:
        for start, verdict in _FOREIGN.items():
            if re.match(start, data, re.DOTALL):
                raise SparseError(f"{_label(source)} {verdict}")
        if _TEXT.match(data) and (b"\0" not in data[:4096] or data[0] >= 0xFE):
            data = c_array.parse(data, _label(source))
    limits.require(len(data), limits.FILE_BYTES, "bytes")
    return data


def read(source: Source) -> Model:
    """Parse and validate a model."""
    return read_with_bytes(source)[0]


def read_with_bytes(source: Source) -> tuple[Model, bytes]:
    """The validated model, and the `.tflite` bytes that it was parsed from."""
    data = read_bytes(source)
    try:
        model = parse(data)
        validate(model)
    except SparseError as error:
        # TFLM runs a model that lacks the identifier, so only a failure shows a foreign file.
        if data[4:8] != IDENTIFIER:
            raise SparseError(
                f"{_label(source)} is not a .tflite model. Give a .tflite file or a C array of one."
            ) from error
        if path_of(source) is None:
            raise
        raise SparseError(f"{_label(source)}: {error}") from error
    return model, data


def _label(source: Source) -> str:
    return str(source) if path_of(source) else "The input"
