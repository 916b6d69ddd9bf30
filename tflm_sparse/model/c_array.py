"""The bytes of a model that `xxd -i`, Arduino or TFLM's tools wrote out as a C array."""

import json
import re
from collections.abc import Iterator

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model.tflite import IDENTIFIER

# Unterminated comments and strings run to the end, so that no text is scanned twice.
_NOT_CODE = re.compile(r'//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)|"[^"\r\n]*"?|\\\r?\n')
_INITIALIZER = re.compile(r"\{([^{}]{15,})(\}|\Z)")
_NAME = re.compile(r"(\w+)\s*(?:\[[^\[\]]*\][^;\[]*|=\s*)$")
_NUMBER = re.compile(
    r"(?:\([a-z0-9_ ]+\)\s*)?([-+]?)\s*(0x[0-9a-f]{1,16}|0b[01]{1,8}|0[0-7]{0,8}|[1-9][0-9]{0,18})"
    r"[ul]{0,3}",
    re.IGNORECASE,
)
_CHUNK = 1 << 20


class _Bytes(dict[str, int]):
    """Each element's value by its spelling, worked out once, since arrays have millions."""

    def __missing__(self, element: str) -> int:
        number = _NUMBER.fullmatch(element.strip())
        if number is None:
            raise ValueError(element)
        sign, digits = number.groups()
        value = int(sign + digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
        if not -128 <= value <= 255:
            raise ValueError(element)
        if len(self) < 1 << 14:
            self[element] = value & 0xFF
        return value & 0xFF


def parse(source: bytes, label: str) -> bytes:
    """The one array in the source that holds a model."""
    text = _NOT_CODE.sub(" ", source.decode(json.detect_encoding(source), "replace"))
    if "{" not in text and re.match(r"\s*0[xX][0-9a-fA-F]+\s*,", text):
        text = f"{{{text}}}"  # `xxd -i < model.tflite` writes the elements alone.
    values = _Bytes()
    models = [m for m in _INITIALIZER.finditer(text) if _starts_like_a_model(m[1][:2000], values)]
    if not models:
        raise SparseError(
            f"{label} is text, with no array of bytes that holds a .tflite model. Give the .tflite "
            "file, or the C file that defines the array rather than the header that declares it."
        )
    if len(models) > 1:
        names = ", ".join(_name(text, model.start()) for model in models[:4])
        raise SparseError(
            f"{label} holds {len(models)} models ({names}). Put the one you mean in its own file."
        )
    if not models[0][2]:
        raise SparseError(f"The array in {label} has no closing brace. Copy the whole file again.")
    try:
        return b"".join(bytes(map(values.__getitem__, part)) for part in _elements(models[0][1]))
    except ValueError as error:
        element = " ".join(error.args[0][:200].split())[:40]
        raise SparseError(
            f"The array in {label} has the element {element!r}, which is not one byte. "
            "Write it again with `xxd -i`, or give the .tflite file."
        ) from error


def _starts_like_a_model(start: str, values: _Bytes) -> bool:
    try:
        return bytes(values[element] for element in start.split(",", 8)[4:8]) == IDENTIFIER
    except ValueError:
        return False


def _name(text: str, brace: int) -> str:
    name = _NAME.search(text[max(brace - 200, 0) : brace])
    return name[1] if name else "unnamed"


def _elements(body: str) -> Iterator[list[str]]:
    """Yields the elements a megabyte of text at a time, since strings take ten times that."""
    body, start = body.rstrip().removesuffix(","), 0
    while (end := body.find(",", start + _CHUNK)) >= 0:
        yield body[start:end].split(",")
        start = end + 1
    yield body[start:].split(",")
