"""Runs a program under QEMU, and costs the spans that it marks."""

import re
import struct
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
from tflm_sparse.targets.flash import LINE_BYTES

TIMEOUT_SECONDS = 900.0
CONTEXT = 12
"""How many instructions of the block before can delay a block."""
_OLDEST_PLUGIN_API = {(0, 0): 1, (9, 0): 2, (11, 1): 7}
"""The oldest plugin API that QEMU still loads, from each release on."""

Edge = tuple[int, ...]
"""The address and length of a block, then of the block after it, then how often that happened."""


@dataclass(frozen=True)
class Span:
    """What ran between board_begin() and board_end()."""

    edges: Sequence[Edge]
    stalls: Sequence[tuple[int, ...]]
    """A block's address, its extra transfers, and its misses in the code and constant caches."""
    bytes_read: int
    """The bytes loaded from the watched addresses."""


@dataclass(frozen=True)
class Cuts:
    """Where to cut spans into pieces, with no instruction added and no cache emptied."""

    function: str
    calls: Sequence[bool]
    """For each call of it within a span, whether a new piece starts there."""


@dataclass(frozen=True)
class Outcome:
    output: bytes
    """What went to board_write()."""
    spans: Sequence[Span]
    log: str
    failed: bool


@dataclass(frozen=True)
class Stalls:
    """The cycles that depend on addresses."""

    unaligned: int
    code: int
    """The cycles spent waiting for instructions from `Target.flash`."""
    constants: int


@dataclass(frozen=True)
class Cost:
    instructions: int
    """The measured number of instructions."""
    cycles: int
    """The modelled cost, in `Target.unit`."""
    profile: Mapping[str, int]
    """Cycles by function, the largest first."""
    stalls: Stalls
    """The part of `cycles` that depends on addresses."""


def execute(
    target: Target,
    program: Program,
    data: bytes,
    *,
    watch: range | None = None,
    cuts: Cuts | None = None,
    timed: bool = True,
    timeout: float = TIMEOUT_SECONDS,
) -> Outcome:
    """Runs a program that gets `data` from board_read(). Raises CheckFailed if it hangs.

    Unless it is `timed`, it runs several times faster and has no spans.
    """
    board = board_for(target)
    options = {name: program.symbols[f"board_{name}"] for name in ("begin", "end")}
    if watch:
        options |= {"low": watch.start, "high": watch.stop}
    if cuts:
        options["cut"] = program.symbols[cuts.function]
    if flash := target.flash:
        options |= {name: program.symbols[f"board_{name}"] for name in ("flash", "flash_end")}
        options |= {"code_lines": flash.code_lines, "constant_lines": flash.constant_lines}
    model = MODELS.get(target.timing)
    checks_alignment = board.hides_unaligned or (model and model.splits_unaligned)
    sites = program.unaligned_sites if checks_alignment and timed else []
    with tempfile.TemporaryDirectory(prefix="tflm-sparse-") as name:
        folder = Path(name)
        (folder / "input").write_bytes(data)
        (folder / "cuts").write_bytes(bytes(cuts.calls if cuts else ()))
        (folder / "sites").write_bytes(struct.pack(f"={len(sites)}I", *sites))
        # A link keeps the cache's path, which may hold commas, out of QEMU's option syntax.
        (folder / "plugin.so").symlink_to(_plugin(board.qemu))
        plugin = ",".join(["./plugin.so", *(f"{key}={value}" for key, value in options.items())])
        try:
            done = tools.run(
                board.qemu,
                *("-M", board.machine, "-kernel", program.path),
                *(("-plugin", plugin) if timed else ()),
                *("-semihosting", "-display", "none", "-monitor", "none", "-serial", "none"),
                *("-nic", "none", *board.arguments),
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
        spans = _read_spans((folder / "spans").read_text()) if timed else []
        output = (folder / "output").read_bytes()
    if board.hides_unaligned:
        _refuse_unaligned(target, program, spans)
    return Outcome(output, spans, log, failed=done.returncode != 0)


def _refuse_unaligned(target: Target, program: Program, spans: Sequence[Span]) -> None:
    for address, transfers, *_ in (stall for span in spans for stall in span.stalls):
        if transfers:
            raise CheckFailed(
                f"{program.function_at(address)} makes an unaligned access, which is a fault on "
                f"some {target.name} cores"
            )


def cost(target: Target, program: Program, span: Span) -> Cost:
    model = MODELS[target.timing] if target.unit == "cycles" else None
    instructions = 0
    profile: Counter[str] = Counter()
    for *before, address, length, count in span.edges:
        instructions += count * length
        cycles = _block_cycles(model, program, *before, address, length) if model else length
        profile[program.function_at(address)] += count * cycles
    wait = target.flash.wait_states if target.flash else 0
    unaligned = code = constants = 0
    for address, transfers, code_misses, constant_misses in span.stalls:
        profile[program.function_at(address)] += transfers + wait * (code_misses + constant_misses)
        unaligned += transfers
        code += wait * code_misses
        constants += wait * constant_misses
    stalls = Stalls(unaligned, code, constants)
    return Cost(instructions, profile.total(), dict(profile.most_common()), stalls)


@lru_cache(maxsize=1 << 16)
def _block_cycles(
    model: CycleModel, program: Program, before: int, before_length: int, address: int, length: int
) -> int:
    context = program.block(before, before_length)[-CONTEXT:]
    return model.cycles(context + program.block(address, length)) - model.cycles(context)


def _read_spans(text: str) -> list[Span]:
    spans = []
    rows: dict[str, list[tuple[int, ...]]] = {"edge": [], "stall": []}
    for line in text.splitlines():
        tag, *numbers = line.split()
        if tag == "end":
            spans.append(Span(rows["edge"], rows["stall"], int(numbers[0])))
            rows = {"edge": [], "stall": []}
        else:
            rows[tag].append(tuple(map(int, numbers)))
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
    flags = ["-O2", "-shared", "-fPIC", f"-DAPI_VERSION={api}", f"-DLINE_BYTES={LINE_BYTES}"]
    return tools.cached(
        ".so",
        [tools.version("cc"), *flags, source.read_bytes()],
        lambda out: tools.output("cc", *flags, source, "-o", out),
    )
