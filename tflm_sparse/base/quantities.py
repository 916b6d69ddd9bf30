"""Sizes and counts as people type them."""

import re
from collections.abc import Mapping
from fractions import Fraction

from tflm_sparse.base.errors import SparseError

_COUNT_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_SIZE_UNITS = {
    **dict.fromkeys(("", "b", "byte", "bytes"), 1),
    **{f"{prefix}b": 1000**power for power, prefix in enumerate("kmg", 1)},
    # A bare K or M is binary, as in a linker script.
    **{
        prefix + suffix: 1024**power
        for power, prefix in enumerate("kmg", 1)
        for suffix in ("", "i", "ib")
    },
}
_QUANTITY = re.compile(
    r"""0x(?P<hex>[0-9a-f][0-9a-f_]{0,19})
      | (?: (?P<grouped>[1-9][0-9]{0,2}(?:[,_'\s][0-9]{3}){1,5})
          | (?P<plain>(?:[0-9]{1,18}(?:\.[0-9]{1,9})?|\.[0-9]{1,9})(?:e\+?[0-9]{1,2})?)
        ) \s* (?P<unit>[a-z]*)""",
    re.VERBOSE,
)


def parse_size(size: str | int) -> int:
    """The bytes meant by the likes of 262144, "256KiB", "256 kB", "1.5MB" and "0x40000"."""
    return _parse(size, _SIZE_UNITS, "a size", "262144, 256KiB, 256kB, 1.5MB or 0x40000")


def parse_count(count: str | int) -> int:
    """A number of cycles or instructions, from the likes of 2500000, "2.5M" and "2.5e6"."""
    return _parse(count, _COUNT_UNITS, "a count", "2500000, 2.5M or 2.5e6")


def _parse(value: str | int, units: Mapping[str, int], what: str, examples: str) -> int:
    match = _QUANTITY.fullmatch(str(value).strip().lower())
    if match and match["hex"]:
        return int(match["hex"].replace("_", ""), 16)
    if match and (scale := units.get(match["unit"])):
        grouped, plain = match["grouped"], match["plain"]
        # Half the world reads "1,500 kB" as one and a half, and "256.000" as thousands.
        if grouped and not (scale > 1 and "," in grouped):
            return int(re.sub(r"\D", "", grouped)) * scale
        if plain and (scale > 1 or "." not in plain or "e" in plain):
            return int(Fraction(plain) * scale)
    raise SparseError(f"{value!r} is not {what}; write it like {examples}")
