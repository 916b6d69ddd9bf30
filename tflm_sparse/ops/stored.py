"""How the operators' records are stored. docs/records.md describes the bytes."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, TypeVar

import numpy as np

from tflm_sparse.model import Tensor
from tflm_sparse.ops.builtin import FLOAT32
from tflm_sparse.ops.record import Access, Shape

MAX_BYTES = 1 << 28
"""The most bytes in a tensor. The device allows each element four bytes, up to TFS_MAX_BYTES."""
_ELEMENT_BYTES = {"INT16": 2, "FLOAT32": 4}
_Kind = TypeVar("_Kind", bound="Stored")


@dataclass(frozen=True)
class Stored:
    """A kind, a variant, and int32 words: the fields in order, of which the last is a tuple."""

    KIND: ClassVar[int]
    NAME: ClassVar[str]
    VARIANTS: ClassVar[tuple[str, ...]]
    """The variants, by stored number. Each has a switch, and most end in their type's name."""

    variant: str

    @property
    def shape(self) -> Shape:
        raise NotImplementedError

    def counts(self, rows: int) -> Mapping[str, float]:
        """What a call over `rows` rows does, besides being a call."""
        raise NotImplementedError

    @property
    def features(self) -> frozenset[str]:
        return frozenset({self.NAME, f"{self.NAME}_{self.variant}"})

    @property
    def is_exact(self) -> bool:
        """False if its float results may differ from TFLM's in their last bits."""
        return True

    @property
    def follows_product(self) -> bool:
        """Whether its results depend on `tfs_call.product`."""
        return False

    @property
    def element_bytes(self) -> int:
        return _ELEMENT_BYTES.get(self.variant.rpartition("_")[2], 1)

    def lines(self, count: int, elements: int, **rule: int) -> Access:
        """An operand of the variant's type."""
        size = self.element_bytes
        return Access(count, elements * size, alignment=size, **rule)

    def work(self, rows: int) -> Mapping[str, float]:
        counts = {"call": 1, **self.counts(rows)}
        return {f"{self.NAME}_{self.variant} {name}": count for name, count in counts.items()}

    def to_bytes(self) -> bytes:
        *words, last = (getattr(self, field.name) for field in fields(self)[1:])
        number = self.VARIANTS.index(self.variant)
        return struct.pack(f"<2H{len(words) + len(last)}i", self.KIND, number, *words, *last)

    @classmethod
    def from_bytes(cls: type[_Kind], data: bytes) -> _Kind:
        _, number, *words = struct.unpack(f"<2H{max(len(data) // 4 - 1, 0)}i", data)
        single = len(fields(cls)) - 2
        values: list[Any] = [words[index] for index in range(single)]
        return cls(cls.VARIANTS[number], *values, *[tuple(words[single:])])


def variant_of(function: str, tensor: Tensor) -> str:
    return f"{function}_{tensor.type_name.upper()}"


def float_bits(value: float) -> int:
    return int(np.float32(value).view(np.int32))


def range_words(tensor: Tensor, limits: tuple[Any, Any]) -> tuple[int, int]:
    """The least and greatest value of an output, as words."""
    convert = float_bits if tensor.type == FLOAT32 else int
    return convert(limits[0]), convert(limits[1])


def generations(newer: tuple[int, ...], older: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
    """Where the terms for an older TFLM start, and the terms of both, once if they are equal."""
    return (0, newer) if newer == older else (len(newer), newer + older)


def element_counts(elements: int, pieces: int = 1) -> dict[str, float]:
    """The work of an elementwise loop that is entered `pieces` times for `elements` each."""
    return {"element": elements * pieces, "odd element": elements % 4 * pieces}
