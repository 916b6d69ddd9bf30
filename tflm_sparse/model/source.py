"""From what the user gave to the bytes of a model, or to what the file is instead."""

from tflm_sparse import files
from tflm_sparse.model import limits
from tflm_sparse.model.graph import Model
from tflm_sparse.model.reader import parse
from tflm_sparse.model.validate import validate

Source = files.StrPath | bytes


def read_bytes(source: Source) -> bytes:
    """The `.tflite` bytes of a path, a C array or bytes, before any parsing."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    return files.read_bytes(source, limits.FILE_BYTES)


def read(source: Source) -> Model:
    """Parse and validate a model."""
    model = parse(read_bytes(source))
    validate(model)
    return model
