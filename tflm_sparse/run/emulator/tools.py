"""Runs the external programs, and keeps what they build in the user's cache."""

import hashlib
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from tflm_sparse.base.errors import SparseError
from tflm_sparse.targets.cores import TARGETS

NATIVE = Path(__file__).parent / "native"
"""The C side of the emulator: start-up code, harnesses and the QEMU plugin."""


def install_advice(program: str) -> str:
    """Returns how to install `program`, and all else that emulating its cores takes."""
    packages = ["gcc"]
    for target in TARGETS.values():
        chain, board = target.toolchain, target.board
        if chain and board and (program.startswith(chain.prefix) or program == board.qemu):
            packages = ["gcc", chain.packages, board.package]
    return f"on Debian or Ubuntu, run: sudo apt install {' '.join(packages)}"


def run(
    program: str,
    *arguments: str | Path,
    cwd: Path | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
) -> "subprocess.CompletedProcess[bytes]":
    """Runs a program to its end, whatever its exit status."""
    if shutil.which(program) is None:
        raise SparseError(f"{program} is not on the PATH; {install_advice(program)}")
    return subprocess.run(
        [program, *arguments], cwd=cwd, input=stdin, capture_output=True, timeout=timeout
    )


def output(
    program: str, *arguments: str | Path, cwd: Path | None = None, stdin: bytes = b""
) -> bytes:
    """What a program that has to succeed prints."""
    done = run(program, *arguments, cwd=cwd, stdin=stdin)
    if done.returncode:
        raise SparseError(f"{program} failed:\n{done.stderr.decode(errors='replace').strip()}")
    return done.stdout


@cache
def version(program: str) -> str:
    return output(program, "--version").decode(errors="replace").splitlines()[0]


def cached(suffix: str, key: Iterable[str | bytes], build: Callable[[Path], object]) -> Path:
    """The file that `build` writes, built once for each key. Processes may share the cache."""
    digest = hashlib.sha256()
    for part in key:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    path = user_cache_path("tflm-sparse") / (digest.hexdigest()[:32] + suffix)
    if path.exists():
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        workspace = tempfile.TemporaryDirectory(dir=path.parent)
    except OSError as error:
        raise SparseError(
            f"Cannot keep builds in {path.parent}: {error.strerror}. "
            "Set XDG_CACHE_HOME to a folder that you can write."
        ) from None
    with workspace as folder:
        build(Path(folder, path.name))
        Path(folder, path.name).replace(path)
    return path
