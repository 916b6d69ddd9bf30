"""What the user asks of a conversion, and what it promises in return."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tflm_sparse.base.choices import FORMAT_NAMES, GOALS, RUNTIMES
from tflm_sparse.base.errors import SparseError, require_choice
from tflm_sparse.targets.cores import Target

_LAYER_ERROR = 0.2


@dataclass(frozen=True)
class Settings:
    target: Target
    optimize: str = "balanced"
    format: str = "auto"
    runtime: str = "kernels"
    keep_names: bool = False
    max_arena: int | None = None
    standalone: bool = False
    """Whether to run whatever we can, even where a stock kernel would be the better choice."""
    most_scratch: Mapping[int, int] = field(default_factory=dict)
    """The scratch limit of each layer, by index, that an earlier attempt found short of scratch."""
    live_shares: Mapping[int, float] = field(default_factory=dict)
    """The share of each layer's weights, by its index, that met a non-zero input in the samples."""

    def __post_init__(self) -> None:
        for option, allowed in ("optimize", GOALS), ("format", FORMAT_NAMES), ("runtime", RUNTIMES):
            require_choice(option, getattr(self, option), allowed)
        if self.runtime == "stock" and self.format != "auto":
            raise SparseError(
                "--runtime stock has one format, TFLM_DECODE's bitmap, and uses it where it pays. "
                "Leave out --format; --optimize size uses it on more layers."
            )
        if self.runtime != "kernels" and self.saves_ram:
            raise SparseError(
                "--optimize ram and --max-arena need our kernels, which run layers in place and "
                "together. Leave out --runtime."
            )

    @property
    def saves_ram(self) -> bool:
        return self.optimize == "ram" or self.max_arena is not None

    @property
    def takes_all(self) -> bool:
        """Whether no layer stays builtin by choice."""
        return self.standalone or self.saves_ram

    @property
    def promises_size(self) -> bool:
        """Whether the file may be no larger than the dense one."""
        return self.format == "auto" and self.runtime != "litert" and not self.takes_all

    @property
    def arenas_promised(self) -> tuple[Target | None, ...]:
        """Where the arena may be no larger than the dense model's. None is the host."""
        if not self.promises_size or self.optimize == (
            "size" if self.runtime == "stock" else "speed"
        ):
            return ()
        is_measured = self.runtime == "kernels" and self.target.timing
        return (self.target,) if is_measured else (None, self.target)

    def doubt(self, layers: int) -> float:
        """The share by which the default's estimate must beat stock, as one layer's may be off."""
        return _LAYER_ERROR / max(layers, 1) * (self.optimize == "balanced")

    @property
    def promises_speed(self) -> bool:
        return self.promises_size and self.optimize != "size"
