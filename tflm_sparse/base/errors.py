"""The two ways a job ends badly. Each message names the cause and the remedy."""

from collections.abc import Collection


class SparseError(Exception):
    """The job could not be done: bad input or a missing tool. The command line exits 2."""


class DamagedOperator(SparseError):
    """A converted operator cannot be read back. `op_index` counts in the dense file."""

    def __init__(self, op_index: int | None, name: str, cause: object) -> None:
        super().__init__(f"Op {op_index} ({name}): {cause}")
        self.op_index, self.name, self.cause = op_index, name, cause

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.op_index, self.name, str(self.cause))


class CheckFailed(Exception):
    """The job ran and a check failed: parity, a budget or accuracy. The command line exits 1."""


def require_choice(option: str, value: str, allowed: Collection[str]) -> None:
    if value not in allowed:
        raise SparseError(f"unknown {option} {value!r}; choose one of {', '.join(allowed)}")
