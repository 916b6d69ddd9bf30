"""The few commands that would gain most after a conversion."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path

from tflm_sparse.compiler.footprint import Footprint
from tflm_sparse.compiler.prospects import SPARSITY, Change, Prospect
from tflm_sparse.targets.cores import DEFAULT_TARGET, Target

_SAMPLES = "--calibration", "samples.npz"
_OPTIONS = {
    Change.RAM: ("--optimize", "ram"),
    Change.SPEED: ("--optimize", "speed"),
    Change.SIZE: ("--optimize", "size"),
    Change.PRUNE: ("--sparsity", str(SPARSITY), *_SAMPLES),
    Change.FOUR_BITS: ("--sparsity", "0", "--bits", "4", *_SAMPLES),
}
_LOSSY = Change.PRUNE, Change.FOUR_BITS
_WORTH_A_COMMAND = 0.9
"""A change is advised only if the product of its flash, RAM and time ratios is under this."""
_WORTH_SAYING = 0.03


@dataclass(frozen=True)
class Advice:
    gain: str
    """A rough estimate of the gain, as a phrase."""
    command: tuple[str | Path, ...]
    """The arguments of `tflm-sparse`."""
    is_exact: bool
    """Whether the model's outputs stay the same."""

    def about(self, model: Path | None) -> "Advice":
        """The same advice with the model's path in its command, if it has a file."""
        verb, unnamed, *options = self.command
        return replace(self, command=(verb, model or unnamed, *options))


def advise(
    prospects: Iterable[Prospect], usage: Footprint, model: Path | None, target: Target
) -> tuple[Advice, ...]:
    """The best two commands, exact ones first. Nothing is advised that gains little."""
    rated = [(prod(_ratios(each, usage).values()), each) for each in prospects]
    best = sorted((pair for pair in rated if pair[0] < _WORTH_A_COMMAND), key=lambda p: p[0])[:2]
    advice = []
    for _, prospect in best:
        is_exact = prospect.change not in _LOSSY
        command = "convert" if is_exact else "prune", "MODEL", *_naming(target)
        gain = "about " + ", ".join(_phrases(_ratios(prospect, usage)))
        gain += "" if is_exact else ", at some cost in accuracy"
        advice.append(Advice(gain, (*command, *_OPTIONS[prospect.change]), is_exact).about(model))
    return tuple(sorted(advice, key=lambda each: not each.is_exact))


def advise_standalone(
    alone: Footprint, usage: Footprint, model: Path | None, target: Target
) -> tuple[Advice, ...]:
    """The export of the converted `model`, whose footprint is `alone`, unless it gains little."""
    ratio = alone.image.total / usage.image.total
    if ratio > 1 - _WORTH_SAYING:
        return ()
    gain = f"an image of about {alone.image.total:,} B with no TFLM, {1 - ratio:.0%} less flash"
    command = "export", "MODEL", *_naming(target), "-o", "firmware", "--standalone"
    return (Advice(gain, command, is_exact=True).about(model),)


def _naming(target: Target) -> tuple[str, ...]:
    return ("--target", target.name) * (target != DEFAULT_TARGET)


def _ratios(prospect: Prospect, usage: Footprint) -> dict[str, float]:
    figures = {
        "flash": (prospect.image, usage.image.total),
        "RAM": (prospect.arena, usage.arena_bytes),
        "time": (prospect.cycles, usage.cycles),
    }
    return {name: 1 + added / now for name, (added, now) in figures.items() if now}


def _phrases(ratios: dict[str, float]) -> Iterator[str]:
    for name, ratio in sorted(ratios.items(), key=lambda item: item[1]):
        if abs(ratio - 1) >= _WORTH_SAYING:
            yield f"{abs(ratio - 1):.0%} {'less' if ratio < 1 else 'more'} {name}"
