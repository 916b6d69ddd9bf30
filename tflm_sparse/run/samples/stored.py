"""What each kind of sample file is read into."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

LABEL_NAME = re.compile(r"y|y_\w+|\w*labels?|targets?|class(es|_?id)?|category", re.IGNORECASE)


class Rows(Protocol):
    """Samples stacked along the first axis, of which only one need be in memory."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, index: int, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Stored:
    inputs: Sequence[Rows]
    """The samples for each of the model's leading inputs."""
    labels: NDArray[Any] | None = None
    """The samples' labels, as numbers or names."""


def significant(shape: tuple[int, ...]) -> list[int]:
    """The axes that are longer than one, in which a sample and its tensor must agree."""
    return [length for length in shape if length != 1]
