"""Where the C library lies: inside the installed package, or beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]

CUSTOM_OPS = (_PACKAGE if (_PACKAGE / "custom_ops").is_dir() else _PACKAGE.parent) / "custom_ops"
KERNELS = CUSTOM_OPS / "kernels"
