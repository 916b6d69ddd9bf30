"""Running a program under QEMU, and costing the spans that it marks."""

import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from tflm_sparse.base.errors import CheckFailed, SparseError
from tflm_sparse.run.emulator import tools
from tflm_sparse.run.emulator.boards import board_for
from tflm_sparse.run.emulator.program import Program
from tflm_sparse.run.emulator.timing import MODELS, CycleModel
from tflm_sparse.targets.cores import Target

TIMEOUT_SECONDS = 900.0
CONTEXT = 12
"""How many instructions of the block before can delay a block."""
_OLDEST_PLUGIN_API = {(0, 0): 1, (9, 0): 2, (11, 1): 7}
"""What QEMU still loads, from each release on."""

Edge = tuple[int, ...]
"""The address and length of a block, then of the block after it, then how often that happened."""


@dataclass(frozen=True)
class Span:
    """What ran between board_begin() and board_end()."""

    edges: Sequence[Edge]
    bytes_read: int
    """From the watched addresses."""


@dataclass(frozen=True)
class Outcome:
    output: bytes
    """What went to board_write()."""
    spans: Sequence[Span]
    log: str
    failed: bool


@dataclass(frozen=True)
class Cost:
    instructions: int
    """Measured."""
    cycles: int
    """Modelled, in `Target.unit`."""
    profile: Mapping[str, int]
    """Cycles by function, the largest first."""


def execute(
    target: Target,
    program: Program,
    data: bytes,
    *,
    watch: range | None = None,
    timeout: float = TIMEOUT_SECONDS,
) -> Outcome:
    """Runs a program that gets `data` from board_read(). Raises CheckFailed if it hangs."""
    board = board_for(target)
    options = {name: program.symbols[f"board_{name}"] for name in ("begin", "end")}
    if watch:
        options |= {"low": watch.start, "high": watch.stop}
    with tempfile.TemporaryDirectory(prefix="tflm-sparse-") as name:
        folder = Path(name)
        (folder / "input").write_bytes(data)
        # A link keeps the cache's path, which may hold commas, out of QEMU's option syntax.
        (folder / "plugin.so").symlink_to(_plugin(board.qemu))
        plugin = ",".join(["./plugin.so", *(f"{key}={value}" for key, value in options.items())])
        try:
            done = tools.run(
                board.qemu,
                *("-M", board.machine, "-kernel", program.path, "-plugin", plugin),
                *("-semihosting", "-display", "none", "-monitor", "none", "-serial", "none"),
                *("-nic", "none"),
                cwd=folder,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise CheckFailed(f"the emulated {target.name} did not stop in {timeout:g} s") from None
        log = _explain(done.stderr.decode(errors="replace"), program)
        if not (folder / "output").exists():
            raise SparseError(
                f"{board.qemu} did not start (it must be 7.2 or later, with plugins): {log}"
            )
        if log.startswith("too large for the emulated board"):
            raise SparseError(f"The model is {log}. `tflm-sparse inspect` estimates its cycles.")
        spans = _read_spans((folder / "spans").read_text())
        return Outcome((folder / "output").read_bytes(), spans, log, failed=done.returncode != 0)


def cost(target: Target, program: Program, span: Span) -> Cost:
    model = MODELS[target.timing]
    instructions = 0
    profile: Counter[str] = Counter()
    for *before, address, length, count in span.edges:
        instructions += count * length
        cycles = _block_cycles(model, program, *before, address, length)
        profile[program.function_at(address)] += count * cycles
    return Cost(instructions, profile.total(), dict(profile.most_common()))


@lru_cache(maxsize=1 << 16)
def _block_cycles(
    model: CycleModel, program: Program, before: int, before_length: int, address: int, length: int
) -> int:
    context = program.block(before, before_length)[-CONTEXT:]
    return model(context + program.block(address, length)) - model(context)


def _read_spans(text: str) -> list[Span]:
    spans = []
    edges: list[Edge] = []
    for line in text.splitlines():
        tag, *numbers = line.split()
        if tag == "edge":
            edges.append(tuple(map(int, numbers)))
        else:
            spans.append(Span(edges, int(numbers[0])))
            edges = []
    return spans


def _explain(log: str, program: Program) -> str:
    """Drops QEMU's warnings about unused devices, and names the function that faulted."""
    log = re.sub("(?m)^qemu-system-.*: warning: .*\n", "", log).strip()
    return re.sub(
        "fault at 0x([0-9a-f]{8})",
        lambda fault: f"{fault[0]}, in {program.function_at(int(fault[1], 16))}",
        log,
    )


@cache
def _plugin(qemu: str) -> Path:
    release = tuple(map(int, re.findall(r"\d+", tools.version(qemu))[:2]))
    api = max(api for since, api in _OLDEST_PLUGIN_API.items() if since <= release)
    source = tools.NATIVE / "plugin.c"
    flags = ["-O2", "-shared", "-fPIC", f"-DAPI_VERSION={api}"]
    return tools.cached(
        ".so",
        [tools.version("cc"), *flags, source.read_bytes()],
        lambda out: tools.output("cc", *flags, source, "-o", out),
    )
