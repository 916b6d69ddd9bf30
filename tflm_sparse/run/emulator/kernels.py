"""Packed layers on an emulated core."""

import io
import struct
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from tflm_sparse.base.errors import CheckFailed
from tflm_sparse.base.sources import KERNELS
from tflm_sparse.run.emulator import machine, toolchain, tools
from tflm_sparse.run.emulator.boards import toolchain_for
from tflm_sparse.run.emulator.program import Program, load_program
from tflm_sparse.targets import loops
from tflm_sparse.targets.cores import Target


@dataclass(frozen=True)
class Call:
    """How to call a layer. The input that goes with a band is the lines that it touches."""

    first: int = 0
    count: int = 0
    """The number of rows, or 0 for the whole layer."""
    scratch_bytes: int = -1
    """The scratch to give the call or, if negative, as much as the header asks for."""
    offset: int = 0
    """How far the input and the output lie from a 16-byte boundary."""
    shift: int = 0
    """If not 0, the output starts this many bytes after the input's start."""


_WHOLE = Call()


def _request(float_product: bool, packed: bytes, values: bytes, call: Call = _WHOLE) -> bytes:
    sizes = len(packed), len(values)
    return struct.pack("<5I3i", *sizes, float_product, *astuple(call)) + packed + values


@dataclass(frozen=True)
class LayerRun(machine.Cost):
    """One call of tfs_layer_run()."""

    output: bytes
    stack_bytes: int
    packed_bytes_read: int | None
    """The bytes loaded from the packed tensor, re-reads included, if they were counted."""


def run_layers(
    target: Target,
    cases: Sequence[tuple[bytes, bytes] | tuple[bytes, bytes, Call]],
    *,
    kernels: Path = KERNELS,
    features: Iterable[str] | None = None,
    float_product: bool = False,
    count_reads: bool = False,
    timeout: float = machine.TIMEOUT_SECONDS,
) -> list[LayerRun]:
    """Runs (packed tensor, input) pairs, all in one start of QEMU. A `Call` may follow a pair.

    `features`, as `loops.features` names them, builds only those. Raises CheckFailed if
    the validator refuses a tensor, or if a kernel faults or writes outside its output and scratch.
    """
    program = harness(target, None if features is None else frozenset(features), kernels=kernels)
    data = b"".join(_request(float_product, *case) for case in cases)
    flash = program.symbols["harness_flash"]
    longest = max((len(case[0]) for case in cases), default=0)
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
    """The flash that a layer's three functions link, with what they use of the C library."""
    return kernel_sizes(target, features, kernels)[1]


def kernel_sizes(
    target: Target, features: Iterable[str] | None = None, kernels: Path = KERNELS
) -> tuple[int, int]:
    """The flash that tfs_layer_run() links, alone and with the functions that check a layer."""
    objects = _objects(target, kernels, None if features is None else frozenset(features))

    def linked(*kept: str) -> int:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "kernels.elf")
            toolchain.link(target, objects, out, "-etfs_layer_run", *kept)
            return toolchain.flash_bytes(out)

    return linked(), linked("-utfs_layer_check", "-utfs_layer_describe")


def _defines(features: Iterable[str] | None) -> list[str]:
    if features is None:
        return []
    return ["-DTFS_ONLY_LISTED", *(f"-DTFS_WITH_{feature}=1" for feature in sorted(features))]


def _objects(target: Target, kernels: Path, features: frozenset[str] | None) -> list[Path]:
    """The kernels' object files: all, or those that the table of loops lists for `features`."""
    sources = toolchain.sources_in(kernels)
    if features is not None:
        sources = [kernels / name for name in loops.sources({"LAYER", *features}, target.isa)]
    # No include folder: Arduino builds get none, so the kernels include by relative path.
    return [toolchain.compile_source(target, source, _defines(features)) for source in sources]


def harness(
    target: Target, features: frozenset[str] | None, main: str = "layers.c", kernels: Path = KERNELS
) -> Program:
    """The kernels, linked with one of the programs in native/."""
    chain, defines = toolchain_for(target), _defines(features)

    def build(out: Path) -> None:
        own = toolchain.compile_source(target, tools.NATIVE / main, [f"-I{kernels.resolve()}"])
        toolchain.link_program(target, [own, *_objects(target, kernels, features)], out)

    files = sorted(path for folder in (kernels, tools.NATIVE) for path in folder.rglob("*"))
    contents = (path.read_bytes() for path in files if path.is_file())
    key: list[str | bytes] = [
        tools.version(chain.tool("gcc")),
        repr((chain, target.board)),
        *toolchain.FLAGS,
        main,
        *defines,
        *contents,
    ]
    return load_program(tools.cached(".elf", key, build), chain)
