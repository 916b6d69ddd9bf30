"""Reading and writing the user's files, with a message for whatever goes wrong."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from tflm_sparse.errors import SparseError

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


def write_atomically(path: StrPath, data: bytes | str) -> None:
    """Write all of `data` (text as UTF-8), or leave whatever was at `path` untouched."""
    target = Path(os.path.realpath(path))
    temporary = target.parent / f".tflm-sparse-{secrets.token_hex(6)}.tmp"
    try:
        if target.exists() and not target.is_file():
            raise SparseError(f"Cannot write {path}: it is not a file. Choose another path.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(temporary, "xb") as file:
            file.write(data.encode() if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            temporary.chmod(stat.S_IMODE(target.stat().st_mode))
        temporary.replace(target)
    except OSError as error:
        raise SparseError(
            f"Cannot write {path}: {error.strerror}. Free some space or choose another path."
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()
