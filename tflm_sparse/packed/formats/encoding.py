"""The names of the ways to store a weight matrix."""

from dataclasses import dataclass
from enum import IntEnum


class Scheme(IntEnum):
    """A byte layout. Converted models store these numbers, and the kernels share the names."""

    DENSE = 0
    TAPS = 1
    CSR4 = 2
    CSR8 = 3
    CSR16 = 4
    BITMAP = 5
    BLOCK = 6
    NM = 7
    ELL = 8
    COO = 9
    CSC = 10
    QUAD = 11
    NIBBLES = 12
    NIBBLE_BITMAP = 13
    NIBBLE_CSR4 = 14
    NIBBLE_CSR8 = 15
    PAIRED = 16
    WORD_CSR4 = 17
    WORD_CSR8 = 18
    WORD_QUAD = 19
    WORD_CSC = 20

    @property
    def is_for_one_pixel(self) -> bool:
        """Whether only an int8 layer of one window can have it; see `packed.one_pixel`."""
        return Scheme.PAIRED <= self <= Scheme.WORD_CSC

    @property
    def has_nibbles(self) -> bool:
        """Whether its values take four bits, so that it holds only integers from -8 to 7."""
        return Scheme.NIBBLES <= self <= Scheme.NIBBLE_CSR8

    @property
    def has_masks(self) -> bool:
        """Whether it has a bit for each weight."""
        return self in (Scheme.BITMAP, Scheme.NIBBLE_BITMAP)


Shape = tuple[int, int]


@dataclass(frozen=True)
class Encoding:
    """A scheme with its parameters."""

    scheme: Scheme
    block: Shape = (1, 1)
    """A block's rows and columns, or N and M. An N:M pattern may be stored as a bitmap."""

    @property
    def is_dense(self) -> bool:
        """Whether it stores every weight in full, zeros too."""
        return self.scheme in (Scheme.DENSE, Scheme.TAPS, Scheme.PAIRED)

    @property
    def format(self) -> str:
        """The name that --format knows it by, or "packed" as users see a dense encoding."""
        if self.is_dense:
            return "packed"
        if self.scheme is Scheme.BITMAP and self.block != (1, 1):
            return "nm"
        if self._name == "quad":
            return "block"
        return self._name.rstrip("0123456789")

    @property
    def label(self) -> str:
        """The format with its parameters, such as "csr4", "block 1x4" or "nm 2:4"."""
        if self._name == "quad":
            return "block 1x4"
        if self.format == "block":
            return "block {}x{}".format(*self.block)
        if self.format == "nm":
            return "nm {}:{}".format(*self.block)
        return self._name if self.format.endswith("csr") else self.format

    @property
    def _name(self) -> str:
        return self.scheme.name.removeprefix("WORD_").lower().replace("_", "-")


@dataclass(frozen=True)
class Size:
    bytes: int
    """The bytes of the values and the indices."""
    entries: int
    """The stored values, padding included, which are the multiply-accumulates for one pixel."""
