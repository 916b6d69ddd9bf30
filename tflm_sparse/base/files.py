"""Reading and writing the user's files, with a message for whatever goes wrong."""

import errno
import os
import secrets
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tflm_sparse.base.errors import SparseError

StrPath = str | os.PathLike[str]


def read_bytes(path: StrPath, limit: int) -> bytes:
    """The whole of a regular file of at most `limit` bytes."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
            raise SparseError(f"{path} is {kind}. Give the path of a file.")
        if status.st_size > limit:
            raise SparseError(f"{path} has {status.st_size:,} bytes, and the limit is {limit:,}.")
        return Path(path).read_bytes()
    except OSError as error:
        raise SparseError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def writable(path: StrPath) -> Path:
    """The file that a write to `path` replaces. Raises if that write is bound to fail."""
    target = Path(os.path.realpath(path))
    existing = next(place for place in (target, *target.parents) if os.path.exists(place))
    folder = target.parent if existing == target else existing
    if os.path.isdir(target) or os.fspath(path).endswith(("/", os.sep)):
        cause = "it names a folder"
    elif existing == target and not target.is_file():
        cause = "it is a pipe or a device"
    elif not folder.is_dir():
        cause = f"{folder} is not a folder"
    elif locked := [place for place in (existing, folder) if not os.access(place, os.W_OK)]:
        cause = f"{locked[0]} is read-only"
    else:
        return target
    raise SparseError(f"Cannot write {path}: {cause}. Choose another path.")


def write_atomically(path: StrPath, data: bytes | str) -> None:
    """Write all of `data` (text as UTF-8), or leave whatever was at `path` untouched."""
    write_together({Path(path): data})


def write_together(contents: Mapping[Path, bytes | str]) -> None:
    """Replaces the files in order, and none of them until all are on the disk."""
    targets = {path: writable(path) for path in contents}
    staged = {
        path: target.parent / f".tflm-sparse-{secrets.token_hex(6)}.tmp"
        for path, target in targets.items()
    }
    try:
        for path, data in contents.items():
            staged[path].parent.mkdir(parents=True, exist_ok=True)
            with open(staged[path], "xb") as file:
                file.write(
                    data.encode(errors="backslashreplace") if isinstance(data, str) else data
                )
                file.flush()
                os.fsync(file.fileno())
            if targets[path].exists():
                staged[path].chmod(stat.S_IMODE(targets[path].stat().st_mode))
        for path, target in targets.items():
            staged[path].replace(target)
    except OSError as error:
        remedy = "Free some space" if error.errno == errno.ENOSPC else "Choose another path"
        raise SparseError(f"Cannot write {path}: {error.strerror}. {remedy}.") from error
    finally:
        for temporary in staged.values():
            with suppress(OSError):
                temporary.unlink()
