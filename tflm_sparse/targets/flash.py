"""Flash that makes the core wait, behind caches like an STM32F4's with its prefetch off."""

from dataclasses import dataclass

from tflm_sparse.base.errors import SparseError

LINE_BYTES = 16
DEFAULT_CACHE_BYTES = 1024
_CONSTANT_LINES = 8
_MOST_WAIT_STATES = 1000
_MOST_CACHE_BYTES = 16 << 20


@dataclass(frozen=True)
class Flash:
    """A flash whose code and constants each have a cache that evicts the line used longest ago.

    A miss in either stalls the core for `wait_states` cycles.
    """

    wait_states: int
    cache_bytes: int = DEFAULT_CACHE_BYTES
    """The size of the cache for code. With 0, only the last line of each kind is kept."""

    def __post_init__(self) -> None:
        if not 0 <= self.wait_states <= _MOST_WAIT_STATES:
            raise SparseError(
                f"--wait-states must be from 0 to {_MOST_WAIT_STATES}, not {self.wait_states}"
            )
        if self.cache_bytes % LINE_BYTES or not 0 <= self.cache_bytes <= _MOST_CACHE_BYTES:
            raise SparseError(
                f"--flash-cache must be whole lines of {LINE_BYTES} bytes, up to 16MiB, and "
                f"{self.cache_bytes:,} B is not. Write it like 1KiB."
            )

    @property
    def code_lines(self) -> int:
        return self.cache_bytes // LINE_BYTES or 1

    @property
    def constant_lines(self) -> int:
        return _CONSTANT_LINES if self.cache_bytes else 1
