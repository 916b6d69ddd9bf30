"""The command line: the only code that prints or exits.

Each command is a module of this package, loaded only when it is named, with:

- `EXAMPLES`, the lines that end its `--help`;
- `add_arguments(parser)`;
- `run(arguments, output)`, which calls the workflow, shows the result and returns it.

The result's fields are the `--json` object. If its `passed` is false, the exit status is 1.
"""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import NoReturn

from tflm_sparse import __version__
from tflm_sparse.base.errors import CheckFailed, SparseError
from tflm_sparse.cli.output import WIDTH, Output
from tflm_sparse.cli.serialize import to_json

COMMANDS = {
    "convert": "make a model smaller and faster, with the same outputs",
    "inspect": "show what a model would gain, and why not more",
    "verify": "check that a converted model computes what the dense one does",
    "check": "hold models to budgets of flash, RAM, cycles and accuracy",
    "bench": "count cycles on an emulated Cortex-M or RISC-V",
    "export": "write a model and its kernels as sources for firmware",
    "densify": "turn a converted model back into an ordinary one",
    "prune": "zero a model's least useful weights, or round them to four bits",
}
EXAMPLES = """\
tflm-sparse convert model.tflite
tflm-sparse inspect model.tflite --html report.html
tflm-sparse verify model.tflite model.sparse.tflite
tflm-sparse check model.sparse.tflite --max-image 256KiB --max-arena 64KiB
tflm-sparse bench model.sparse.tflite
tflm-sparse export model.sparse.tflite -o firmware/
tflm-sparse densify model.sparse.tflite -o dense.tflite
tflm-sparse prune model.tflite --sparsity 0.7 --calibration samples.npz
"""

DONE, CHECK_FAILED, NOT_DONE = 0, 1, 2
INTERRUPTED, BROKEN_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE
TRACEBACK_VARIABLE = "TFLM_SPARSE_TRACEBACK"


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status."""
    try:
        try:
            return _run(sys.argv[1:] if argv is None else argv)
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:  # while printing; _run() reports an earlier one
        return INTERRUPTED
    except OSError as error:  # _run() has dealt with all others, so this one is from printing
        reader_left = isinstance(error, BrokenPipeError)
        if not reader_left:
            with suppress(OSError):
                Output(sys.stderr).error(f"cannot print the result: {error.strerror}")
        for stream in sys.stdout, sys.stderr:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # drops what is buffered
        return BROKEN_PIPE if reader_left else NOT_DONE


def program() -> NoReturn:
    """The `tflm-sparse` program. SIGTERM is an interrupt too, so no temporary file stays."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open(os.devnull, "w") as nowhere:  # for a stream that the caller closed
        sys.stdout, sys.stderr = sys.stdout or nowhere, sys.stderr or nowhere
        sys.exit(main())


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Fails like any other bad input, so that `--json` still gives its object."""
        self.print_usage(sys.stderr)
        raise SparseError(f"{message}; see `{self.prog} --help`")


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    formatter = partial(argparse.RawDescriptionHelpFormatter, width=WIDTH, max_help_position=30)
    parser = _Parser(
        prog="tflm-sparse",
        description="Run .tflite models in less flash, RAM and time on TFLite Micro, bit for bit.",
        epilog=_examples(EXAMPLES) + "\n\nexit status: 0 done, 1 a check failed, 2 not done",
        formatter_class=formatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            formatter_class=formatter,
            allow_abbrev=False,
        )
        if argv and argv[0] == name:
            module = import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.add_argument(
                "--json", action="store_true", help="print one JSON object; text goes to stderr"
            )
            command.epilog = _examples(module.EXAMPLES)
            command.set_defaults(run=module.run)
    arguments, unknown = parser.parse_known_args(argv)
    if unknown:
        commands.choices[arguments.command].error(f"unrecognized arguments: {' '.join(unknown)}")
    return arguments


def _examples(lines: str) -> str:
    return "\n  ".join(["examples:", *lines.splitlines()])


def _run(argv: Sequence[str]) -> int:
    as_json = "--json" in argv
    try:
        arguments = _parse(argv)
        result = arguments.run(arguments, Output(sys.stderr if as_json else sys.stdout))
        status = DONE if getattr(result, "passed", True) else CHECK_FAILED
    except BrokenPipeError:
        raise
    except (Exception, KeyboardInterrupt) as error:
        if os.environ.get(TRACEBACK_VARIABLE):
            raise
        failure = CHECK_FAILED if isinstance(error, CheckFailed) else NOT_DONE
        status = INTERRUPTED if isinstance(error, KeyboardInterrupt) else failure
        result = {"error": _explain(error)}
        Output(sys.stderr).error(result["error"])
    if as_json:
        print(to_json(argv[0], status, result))
    return status


def _explain(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, SparseError | CheckFailed):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory; free some, or raise the process's limit"
    return (
        f"internal error ({type(error).__name__}: {error}); please report it, "
        f"with the traceback that {TRACEBACK_VARIABLE}=1 shows"
    )
