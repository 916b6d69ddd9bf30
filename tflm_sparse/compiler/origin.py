"""What a converted file remembers of the user's original, in one entry of its metadata.

    file bytes, count, (target, cycles saved)..., count, index...

All are varints. The indices, each as the step from the one before, are those that the operators
outside programs had in the original.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise

from tflm_sparse.model import Model
from tflm_sparse.packed.varints import Reader, Writer
from tflm_sparse.targets.cores import TARGETS, Target

NAME = "tflm_sparse.origin"


@dataclass(frozen=True)
class Origin:
    file_bytes: int
    saved_cycles: Mapping[int, int]
    """What the graph's passes took off the stock estimate, by the number of each timed core."""
    indices: Sequence[int] = ()

    def saved_on(self, target: Target) -> int:
        return self.saved_cycles.get(TARGETS[target.timing].code, 0) if target.timing else 0

    def store(self, model: Model) -> None:
        out = Writer()
        out.count(self.file_bytes, len(self.saved_cycles))
        for code, cycles in self.saved_cycles.items():
            out.count(code)
            out.signed(cycles)
        out.count(len(self.indices))
        for before, index in pairwise([0, *self.indices]):
            out.signed(index - before)
        others = [entry for entry in model.metadata if entry[0] != NAME]
        model.metadata = [*others, (NAME, bytes(out.data))]


def origin_of(model: Model) -> Origin | None:
    """What the model remembers, or None if that is missing or damaged: no result depends on it."""
    source = Reader(dict(model.metadata).get(NAME, b""))
    with suppress(IndexError, ValueError):
        size = source.count()
        saved = {source.count(): source.signed() for _ in range(source.count())}
        return Origin(size, saved, [*accumulate(source.signed() for _ in range(source.count()))])
    return None
