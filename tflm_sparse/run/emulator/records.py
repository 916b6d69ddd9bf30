"""The operators' records on an emulated core."""

import io
import struct
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tflm_sparse.base.errors import CheckFailed
from tflm_sparse.base.sources import KERNELS
from tflm_sparse.ops.registry import KINDS
from tflm_sparse.run.emulator import machine, toolchain, tools
from tflm_sparse.run.emulator.boards import toolchain_for
from tflm_sparse.run.emulator.program import load_program
from tflm_sparse.run.trials import Trial
from tflm_sparse.targets import loops
from tflm_sparse.targets.cores import Target

_EVERY_SWITCH = {
    *("CLAMP", "EXP", "GREATEST", "RUNS"),
    *(kind.NAME for kind in KINDS.values()),
    *(f"{kind.NAME}_{variant}" for kind in KINDS.values() for variant in kind.VARIANTS),
}
_NATIVE_FILES = sorted(tools.NATIVE.iterdir())


@dataclass(frozen=True)
class TrialRun:
    output: bytes
    calls: Sequence[machine.Cost]
    stack_bytes: int


def _request(trial: Trial) -> bytes:
    record = trial.record.to_bytes()
    sizes = struct.pack(
        "<4I", len(record), len(trial.memory), len(trial.calls), trial.float_product
    )
    calls = (struct.pack("<10I", *call.inputs, *call[1:]) for call in trial.calls)
    return b"".join([sizes, record, trial.memory, *calls])


def _objects(target: Target, features: Iterable[str] | None, *others: Path) -> list[Path]:
    flags = [f"-I{KERNELS}"]
    if features is not None:
        flags += ["-DTFS_ONLY_LISTED", *(f"-DTFS_WITH_{name}=1" for name in sorted(features))]
    names = loops.sources(_EVERY_SWITCH if features is None else set(features), target.isa)
    sources = *(KERNELS / name for name in names), *others
    return [toolchain.compile_source(target, source, flags) for source in sources]


def run_trials(
    target: Target, trials: Sequence[Trial], features: Iterable[str] | None = None
) -> list[TrialRun]:
    """Runs the trials in one start of QEMU, in a build with these switches, or with all.

    Raises CheckFailed if a record is refused, faults or writes where it should not.
    """
    objects = _objects(target, features, tools.NATIVE / "records.c")
    linked = tools.cached(
        ".elf",
        [repr(target.board), *map(str, objects), *(path.read_bytes() for path in _NATIVE_FILES)],
        lambda out: toolchain.link_program(target, objects, out),
    )
    program = load_program(linked, toolchain_for(target))
    outcome = machine.execute(target, program, b"".join(map(_request, trials)))
    if outcome.failed:
        raise CheckFailed(f"a record failed on the emulated {target.name}: {outcome.log}")
    replies, spans, runs = io.BytesIO(outcome.output), iter(outcome.spans), []
    for trial in trials:
        stacks = [int.from_bytes(replies.read(4), "little") for _ in trial.calls]
        costs = [machine.cost(target, program, next(spans)) for _ in trial.calls]
        runs.append(TrialRun(trial.output(replies.read(len(trial.memory))), costs, max(stacks)))
    return runs


def record_sizes(target: Target, features: Iterable[str]) -> tuple[int, int]:
    """The flash that running these switches' records links, alone and with their checks."""
    switches = set(features)
    names = [f"tfs_{kind.NAME.lower()}" for kind in KINDS.values() if kind.NAME in switches]
    objects = _objects(target, switches)

    def linked(*jobs: str) -> int:
        kept = (f"-u{name}_{job}" for name in names for job in jobs)
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "records.elf")
            toolchain.link(target, objects, out, f"-e{names[0]}_run", *kept)
            return toolchain.flash_bytes(out)

    return linked("run"), linked("run", "check", "describe")
