"""Time and energy for one inference at a given clock, with weights in external flash."""

import re
from dataclasses import dataclass

from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.quantities import parse_count, parse_size


@dataclass(frozen=True)
class Device:
    hertz: int
    flash_bytes_per_second: int | None
    """The flash's bandwidth, or None where the weights lie in memory with no wait states."""
    pj_per_cycle: float
    pj_per_flash_byte: float


@dataclass(frozen=True)
class Inference:
    """An inference's estimates. The core draws power while it waits for each read, uncached."""

    flash_bytes_read: int
    compute_seconds: float
    flash_seconds: float
    seconds: float
    joules: float


def device(
    clock: str | int, bandwidth: str | int | None, pj_per_cycle: float, pj_per_flash_byte: float
) -> Device:
    """The device that the likes of "400MHz" and "40MB/s" describe."""
    try:
        hertz = parse_count(re.sub(r"(?i)hz\s*$", "", str(clock)))
    except SparseError:
        hertz = 0
    if hertz < 1000:
        raise SparseError(f"{clock!r} is not a clock rate; write it like 400MHz")
    if not all(0 <= energy < float("inf") for energy in (pj_per_cycle, pj_per_flash_byte)):
        raise SparseError("An energy must be a number of picojoules, 0 or more.")
    rate = None if bandwidth is None else _bytes_per_second(str(bandwidth))
    return Device(hertz, rate, pj_per_cycle, pj_per_flash_byte)


def _bytes_per_second(text: str) -> int:
    size = text.strip().removesuffix("/s")
    try:
        rate = 0 if re.search("[kKMG]i?b$", size) else parse_size(size)  # Mb/s is bits
    except SparseError:
        rate = 0
    if rate < 1000:
        raise SparseError(f"{text!r} is not a bandwidth in bytes; write it like 40MB/s")
    return rate


def inference(on: Device, cycles: int, bytes_read: int) -> Inference:
    rate = on.flash_bytes_per_second
    bytes_read = bytes_read if rate else 0
    compute, flash = cycles / on.hertz, bytes_read / (rate or 1)
    picojoules = (compute + flash) * on.hertz * on.pj_per_cycle + bytes_read * on.pj_per_flash_byte
    return Inference(bytes_read, compute, flash, compute + flash, picojoules * 1e-12)
