"""How long jobs report their progress."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Track(Protocol):
    def __call__(self, items: Sequence[Item], description: str, /) -> Iterable[Item]:
        """Yields the items, as `rich.progress.track` does."""


def silently(items: Sequence[Item], description: str, /) -> Iterable[Item]:
    return items


@contextmanager
def quietly() -> Iterator[None]:
    """Drops what native libraries print to standard error as they start."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(kept, 2)
        os.close(kept)
