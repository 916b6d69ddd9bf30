"""Calls functions in a child process, where a crash or a hang in a runtime costs only the call.

One child serves call after call. It is a fresh interpreter rather than a `multiprocessing` one,
which would run the caller's script again or fork its threads.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

from tflm_sparse.base.errors import SparseError

Result = TypeVar("Result")

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_LOG_LINES = 4
_lock = threading.Lock()


class RunFailed(SparseError):
    """A runtime refused a model, crashed or hung. The message is what it said."""


def call(function: Callable[..., Result], *arguments: object, seconds: float = 60) -> Result:
    """The result of a module-level function that may use `seconds` of CPU time."""
    with _lock:
        child = _child(os.getpid())
        try:
            returned, value = child.exchange((function, arguments, seconds))
        except (EOFError, OSError, pickle.UnpicklingError):
            returned, value = False, _ending(child.process.wait(), seconds)
        except BaseException:
            child.stop()
            raise
        if returned:
            return cast(Result, value)
        said = child.read_log()
        if child.process.returncode is not None:
            child.stop()
        raise value if isinstance(value, SparseError) else RunFailed("; ".join([*said, value]))


class _Child:
    def __init__(self) -> None:
        self.log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (see stop)
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        self.owner = os.getpid()
        atexit.register(self.stop)

    def exchange(self, request: object) -> Any:
        assert self.process.stdin and self.process.stdout
        self.log.seek(0)
        self.log.truncate()
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def read_log(self) -> list[str]:
        """The last lines that the runtime printed during this call."""
        self.log.seek(0)
        lines = self.log.read().decode(errors="replace").splitlines()
        return [line.strip(" .") for line in lines if line.strip()][-_LOG_LINES:]

    def stop(self) -> None:
        atexit.unregister(self.stop)
        if self.owner == os.getpid():
            _child.cache_clear()
            with suppress(OSError), self.log, self.process:
                self.process.kill()


@cache
def _child(pid: int) -> _Child:
    """The child of process `pid`, so that a fork of the caller starts one of its own."""
    return _Child()


def _ending(status: int, seconds: float) -> str:
    if sys.platform != "win32" and status == -signal.SIGPROF:
        return f"it did not finish in {seconds:.0f} s"
    return f"it crashed ({signal.strsignal(-status) if status < 0 else f'status {status}'})"


def serve() -> None:
    """The child's side: answers requests until the parent goes."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a runtime prints goes to the log
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # crashes are expected here
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        function, arguments, seconds = pickle.load(sys.stdin.buffer)
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            reply = True, function(*arguments)
        except SparseError as error:
            reply = False, error
        except Exception as error:
            reply = False, " ".join(str(error).split()) or type(error).__name__
        pickle.dump(reply, replies)
        replies.flush()
