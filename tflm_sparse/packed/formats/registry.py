"""Finds a scheme's module, and the encodings that are worth weighing for a matrix."""

from typing import Any, Protocol

import numpy as np

from tflm_sparse.base.choices import FORMAT_NAMES
from tflm_sparse.base.errors import SparseError, require_choice
from tflm_sparse.packed.formats import (
    bitmap,
    block,
    coo,
    csc,
    csr4,
    csr16,
    dense,
    ell,
    nibble_bitmap,
    nibble_csr4,
    nibble_csr8,
    nibbles,
    nm,
    paired,
    patterns,
    quad,
    slabs,
    taps,
)
from tflm_sparse.packed.formats.encoding import Encoding, Scheme, Shape, Size
from tflm_sparse.packed.formats.matrix import Array, Matrix


class Codec(Protocol):
    """The module of one scheme."""

    def size(self, matrix: Matrix, block: Shape) -> Size | None:
        """What `encode` would give, or None if the scheme cannot hold the matrix."""

    def encode(self, matrix: Matrix, block: Shape) -> bytes: ...

    def decode(self, data: Array, block: Shape, out: Array) -> None:
        """Fill the zeroed `out`. Damaged data raises IndexError or ValueError."""


_CODECS: dict[Scheme, Codec] = {
    Scheme.DENSE: dense,
    Scheme.TAPS: taps,
    Scheme.CSR4: csr4,
    Scheme.CSR8: block,
    Scheme.CSR16: csr16,
    Scheme.BITMAP: bitmap,
    Scheme.BLOCK: block,
    Scheme.NM: nm,
    Scheme.ELL: ell,
    Scheme.COO: coo,
    Scheme.CSC: csc,
    Scheme.QUAD: quad,
    Scheme.NIBBLES: nibbles,
    Scheme.NIBBLE_BITMAP: nibble_bitmap,
    Scheme.NIBBLE_CSR4: nibble_csr4,
    Scheme.NIBBLE_CSR8: nibble_csr8,
    Scheme.PAIRED: paired,
    **slabs.CODECS,
}
_UNSTRUCTURED = (
    Scheme.CSR4,
    Scheme.CSR8,
    Scheme.CSR16,
    Scheme.BITMAP,
    Scheme.ELL,
    Scheme.COO,
    Scheme.CSC,
    *(scheme for scheme in Scheme if scheme.has_nibbles),
)


def size(matrix: Matrix, encoding: Encoding) -> Size | None:
    """The encoded size, or None if the encoding cannot hold this matrix."""
    if encoding.scheme.has_nibbles and not matrix.fits_nibbles:
        return None
    return _CODECS[encoding.scheme].size(matrix, encoding.block)


def encode(weights: Array, encoding: Encoding) -> bytes:
    matrix = Matrix(weights)
    if encoding.scheme.has_nibbles and not matrix.fits_nibbles:
        raise ValueError(f"{encoding.label} holds only integers from -8 to 7")
    return _CODECS[encoding.scheme].encode(matrix, encoding.block)


def decode(data: bytes, encoding: Encoding, shape: Shape, dtype: Any) -> Array:
    out = np.zeros(shape, dtype)
    try:
        _CODECS[encoding.scheme].decode(np.frombuffer(data, np.uint8), encoding.block, out)
    except (IndexError, ValueError) as error:
        raise SparseError(
            f"the {encoding.label} weights of a converted layer are damaged; "
            "convert the original model again"
        ) from error
    return out


def _blocks(matrix: Matrix, forced: bool) -> list[Encoding]:
    found = patterns.pruned_blocks(matrix)
    if forced and not found:
        found = [*patterns.block_shapes(matrix)[:1], (1, min(4, matrix.columns)), (4, 1)]
    blocks = [Encoding(Scheme.BLOCK, shape) for shape in dict.fromkeys(found)]
    return [*blocks, Encoding(Scheme.QUAD)] if (1, quad.WIDTH) in found else blocks


def _n_of_m(matrix: Matrix, forced: bool) -> list[Encoding]:
    if shape := patterns.pruned_n_of_m(matrix):
        return [Encoding(Scheme.BITMAP, shape), Encoding(Scheme.NM, shape)]
    return [Encoding(Scheme.NM, patterns.n_of_m(matrix))] if forced else []


def candidates(weights: Array, name: str = "auto") -> dict[Encoding, Size]:
    """The encodings of format `name` that can hold the matrix, with their sizes.

    For "auto", those are the block and N:M shapes that its pattern shows, then all the rest.
    """
    require_choice("format", name, FORMAT_NAMES)
    matrix = Matrix(weights)
    encodings = []
    if name in ("auto", "block"):
        encodings += _blocks(matrix, forced=name != "auto")
    if name in ("auto", "nm"):
        encodings += _n_of_m(matrix, forced=name != "auto")
    encodings += [e for e in map(Encoding, _UNSTRUCTURED) if name in ("auto", e.format)]
    sizes = {encoding: size(matrix, encoding) for encoding in encodings}
    return {encoding: found for encoding, found in sizes.items() if found is not None}
