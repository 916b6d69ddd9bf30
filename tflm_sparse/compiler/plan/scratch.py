"""Shares out the scratch that fits in the arena that the dense model needed."""

from collections.abc import Mapping, Sequence

from tflm_sparse.model import Model, Operator
from tflm_sparse.targets.arena import Arena
from tflm_sparse.targets.cores import Target


class ArenaBudget:
    """Holds both on the target and in the Python interpreter."""

    def __init__(self, model: Model, dense: Model, target: Target) -> None:
        self._limits = [(Arena(model, on), Arena(dense, on).size()) for on in (None, target)]

    def fits(self, scratch: Mapping[Operator, int]) -> bool:
        """Whether it does once these operators are packed, with this much scratch each."""
        return all(arena.size(scratch) <= limit for arena, limit in self._limits)

    def share(self, wishes: Mapping[Operator, Sequence[int]]) -> dict[Operator, int]:
        """The largest of each operator's sizes that fits beside the others'.

        Most wishes fit, so they are tried many at a time.
        """
        granted = dict.fromkeys(wishes, 0)

        def grant(operators: list[Operator]) -> None:
            wanted = {operator: max(wishes[operator]) for operator in operators}
            if self.fits(granted | wanted):
                granted.update(wanted)
            elif len(operators) > 1:
                grant(operators[: len(operators) // 2])
                grant(operators[len(operators) // 2 :])
            else:
                smaller = ({op: size} for op in operators for size in sorted(wishes[op])[-2::-1])
                granted.update(next((one for one in smaller if self.fits(granted | one)), {}))

        grant([operator for operator, sizes in wishes.items() if max(sizes)])
        return granted
