"""How long jobs report their progress."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Track(Protocol):
    def __call__(self, items: Sequence[Item], description: str, /) -> Iterable[Item]:
        """Yields the items, as `rich.progress.track` does."""


def silently(items: Sequence[Item], description: str, /) -> Iterable[Item]:
    return items
