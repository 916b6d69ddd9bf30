"""Writes an export's files without touching any that it did not write."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.files import read_bytes, writable, write_atomically, write_together

MANIFEST = ".tflm-sparse-export.json"
"""The file that lists, for each file written, the digests that it may have."""

_MOST_BYTES = 1 << 31


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Writes `files`, and removes those of an earlier export that are no longer needed."""
    if folder.exists() and not folder.is_dir():
        raise SparseError(f"{folder} is not a folder. Choose another path for -o.")
    writable(folder / MANIFEST)
    earlier = _read_manifest(folder)
    digests = {name: [_digest(content)] for name, content in files.items()}
    either = {name: earlier.get(name, []) + digests.get(name, []) for name in earlier | digests}
    if others := sorted(name for name in either if not _is_ours(folder, name, either[name])):
        raise SparseError(
            f"{folder} holds {', '.join(others[:3])}{' and more' * (len(others) > 3)}, which "
            "export did not write or which changed since. Nothing was written: move them away, or "
            "choose another folder."
        )

    changed = {  # leaving the others alone spares the user a rebuild
        path: content
        for name, content in files.items()
        if not (path := folder / name).exists() or path.read_bytes() != content
    }
    # Both generations count as ours until the end, so an export that is killed can be run again.
    write_together({folder / MANIFEST: _manifest(either), **changed})
    for name in earlier.keys() - files.keys():
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            (folder / name).parent.rmdir()
    write_atomically(folder / MANIFEST, _manifest(digests))


def _digest(content: bytes) -> str:
    # Git may have changed the line ends.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:32]


def _is_ours(folder: Path, name: str, digests: list[str]) -> bool:
    path = folder / name
    if path.resolve() != folder.resolve() / name:  # behind a link, or outside the folder
        return False
    if any(parent.exists() and not parent.is_dir() for parent in path.parents):
        return False
    return not path.exists() or (path.is_file() and _digest(path.read_bytes()) in digests)


def _read_manifest(folder: Path) -> dict[str, list[str]]:
    path = folder / MANIFEST
    if not path.exists():
        return {}
    with suppress(ValueError, AttributeError, TypeError, RecursionError):
        entries = json.loads(read_bytes(path, _MOST_BYTES))
        if not any(PurePosixPath(name).is_absolute() for name in entries):
            return {name: list(digests) for name, digests in entries.items()}
    raise SparseError(f"{path} is damaged. Restore it, or export to an empty folder.")


def _manifest(digests: Mapping[str, list[str]]) -> bytes:
    return f"{json.dumps(digests, indent=1, sort_keys=True)}\n".encode()
