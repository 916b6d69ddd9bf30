"""Packed layers on an emulated core."""

import io
import struct
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tflm_sparse.base.errors import CheckFailed
from tflm_sparse.base.sources import KERNELS
from tflm_sparse.run.emulator import machine, toolchain, tools
from tflm_sparse.run.emulator.boards import toolchain_for
from tflm_sparse.run.emulator.program import Program, load_program
from tflm_sparse.targets.cores import Target


@dataclass(frozen=True)
class LayerRun(machine.Cost):
    """One call of tfs_run()."""

    output: bytes
    stack_bytes: int
    packed_bytes_read: int | None
    """Loaded from the packed tensor, re-reads included, if they were counted."""


def run_layers(
    target: Target,
    cases: Sequence[tuple[bytes, bytes]],
    *,
    kernels: Path = KERNELS,
    features: Iterable[str] | None = None,
    float_product: bool = False,
    count_reads: bool = False,
    timeout: float = machine.TIMEOUT_SECONDS,
) -> list[LayerRun]:
    """Runs (packed tensor, input) pairs, all in one start of QEMU.

    `features`, as `packed.features` names them, builds only those. Raises CheckFailed if
    tfs_check() refuses a tensor, or if a kernel faults or writes outside its output and scratch.
    """
    program = _harness(target, kernels, features)
    data = b"".join(
        struct.pack("<3I", len(packed), len(values), float_product) + packed + values
        for packed, values in cases
    )
    flash = program.symbols["harness_flash"]
    longest = max((len(packed) for packed, _ in cases), default=0)
    watch = range(flash, flash + longest) if count_reads else None
    outcome = machine.execute(target, program, data, watch=watch, timeout=timeout)
    replies = io.BytesIO(outcome.output)
    runs = []
    for span in outcome.spans:
        if reply := replies.read(8):
            stack_bytes, output_bytes = struct.unpack("<2I", reply)
            runs.append(
                LayerRun(
                    **vars(machine.cost(target, program, span)),
                    output=replies.read(output_bytes),
                    stack_bytes=stack_bytes,
                    packed_bytes_read=span.bytes_read if count_reads else None,
                )
            )
    if outcome.failed:
        raise CheckFailed(f"run {len(runs)} failed on the emulated {target.name}: {outcome.log}")
    return runs


def kernel_bytes(
    target: Target, features: Iterable[str] | None = None, kernels: Path = KERNELS
) -> int:
    """The flash that tfs_check() and tfs_run() link, with what they use of the C library."""
    objects = _objects(target, kernels, _defines(features))
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "kernels.elf")
        toolchain.link(target, objects, out, "-etfs_run", "-utfs_check")
        return toolchain.flash_bytes(out)


def _defines(features: Iterable[str] | None) -> list[str]:
    if features is None:
        return []
    return ["-DTFS_ONLY_LISTED", *(f"-DTFS_WITH_{feature}=1" for feature in sorted(features))]


def _objects(target: Target, kernels: Path, defines: Sequence[str]) -> list[Path]:
    # No include folder: Arduino builds get none, so the kernels include by relative path.
    return [
        toolchain.compile_source(target, source, defines)
        for source in toolchain.sources_in(kernels)
    ]


def _harness(target: Target, kernels: Path, features: Iterable[str] | None) -> Program:
    chain, defines = toolchain_for(target), _defines(features)

    def build(out: Path) -> None:
        main = toolchain.compile_source(
            target, tools.NATIVE / "layers.c", [f"-I{kernels.resolve()}"]
        )
        toolchain.link_program(target, [main, *_objects(target, kernels, defines)], out)

    files = sorted(path for folder in (kernels, tools.NATIVE) for path in folder.rglob("*"))
    contents = (path.read_bytes() for path in files if path.is_file())
    key: list[str | bytes] = [
        tools.version(chain.tool("gcc")),
        repr((chain, target.board)),
        *toolchain.FLAGS,
        *defines,
        *contents,
    ]
    return load_program(tools.cached(".elf", key, build), chain)
