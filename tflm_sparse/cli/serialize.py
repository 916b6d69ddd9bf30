"""A command's result as the one object that `--json` prints."""

import dataclasses
import json
import math
from collections.abc import Mapping
from enum import Enum
from pathlib import PurePath
from typing import Any

from tflm_sparse.targets.cores import Target

SCHEMA_VERSION = 1


def to_json(command: str, status: int, result: object) -> str:
    frame = {"schema_version": SCHEMA_VERSION, "command": command, "exit_status": status}
    return json.dumps(frame | _plain(result), indent=2)


def _plain(value: Any) -> Any:
    """The value in JSON's types. Dataclasses lose their bulky `repr=False` fields."""
    if isinstance(value, Target | Enum):
        return value.name
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        return {field.name: _plain(getattr(value, field.name)) for field in fields if field.repr}
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value))
    if isinstance(value, PurePath):
        return str(value)
    if hasattr(value, "tolist"):  # a NumPy scalar or array
        return _plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
