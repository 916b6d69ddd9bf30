"""The two ways a job ends badly. Each message names the cause and the remedy."""

from collections.abc import Collection


class SparseError(Exception):
    """The job could not be done: bad input or a missing tool. The command line exits 2."""


class CheckFailed(Exception):
    """The job ran and a check failed: parity, a budget or accuracy. The command line exits 1."""


def require_choice(option: str, value: str, allowed: Collection[str]) -> None:
    if value not in allowed:
        raise SparseError(f"unknown {option} {value!r}; choose one of {', '.join(allowed)}")
