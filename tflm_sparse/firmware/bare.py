"""A standalone export, linked and run under QEMU."""

import io
import struct
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tflm_sparse.compiler.opened import Opened
from tflm_sparse.firmware import folder
from tflm_sparse.firmware.link import NAME, LinkedRun, succeed, unpack
from tflm_sparse.firmware.standalone import Standalone
from tflm_sparse.run.emulator import machine, toolchain, tools
from tflm_sparse.run.emulator.boards import toolchain_for
from tflm_sparse.run.emulator.program import Program
from tflm_sparse.run.emulator.programs import cuts_by_step, spans_by_step
from tflm_sparse.run.host import Arrays
from tflm_sparse.targets.cores import Target


@dataclass(frozen=True)
class Inference:
    outputs: Arrays
    steps: Mapping[Opened, list[machine.Cost]]
    """The cost of each program's steps. Together they are the whole inference."""
    stack_bytes: int
    bytes_read: int
    """The bytes loaded from the model's constant, re-reads included, if they were counted."""


class BareFirmware:
    """The standalone export of a model, built in `place` with the harness that runs it."""

    def __init__(
        self, files: Mapping[str, bytes], layout: Standalone, target: Target, place: Path
    ) -> None:
        self._layout, self._target, self._place = layout, target, place
        sources, self._main = unpack(files, place, "standalone.c")
        self._objects = [toolchain.compile_source(target, source) for source in sources]

    def image_bytes(self) -> int:
        """Returns the flash of a firmware that only runs the model, with the small C library."""
        small = toolchain_for(self._target).small_library_flags
        return toolchain.flash_bytes(self._link("IMAGE", *small).path)

    def run(self, inputs: Arrays, count_reads: bool = False) -> Inference:
        """Runs the first inference, in an arena full of noise."""
        layout, target, image = self._layout, self._target, self._link("RUN")
        outputs = layout.model.outputs
        data = b"".join(struct.pack("<I", x.nbytes) + x.tobytes() for x in inputs)
        data += b"".join(struct.pack("<I", tensor.nbytes) for tensor in outputs)
        start = image.symbols[f"{NAME}_data"]
        watch = range(start, start + len(layout.data)) if count_reads else None
        outcome = succeed(target, image, data, watch=watch, cuts=cuts_by_step(layout.programs))
        reply, spans = io.BytesIO(outcome.output), iter(outcome.spans)
        stack_bytes = int.from_bytes(reply.read(4), "little")
        return Inference(
            [np.frombuffer(reply.read(t.nbytes), t.dtype).reshape(t.shape) for t in outputs],
            {
                each: [machine.cost(target, image, span) for span in spans_by_step(each, spans)]
                for each in layout.programs
            },
            stack_bytes,
            sum(span.bytes_read for span in outcome.spans),
        )

    def self_test(self) -> None:
        """Raises CheckFailed unless the export's self-test passes."""
        succeed(self._target, self._link("SELF_TEST"), b"", timed=False)

    def measured(self, inference: Inference) -> LinkedRun:
        costs = [cost for steps in inference.steps.values() for cost in steps]
        return LinkedRun(
            flash_bytes=self.image_bytes(),
            arena_bytes=self._layout.arena_bytes,
            stack_bytes=inference.stack_bytes,
            instructions=sum(cost.instructions for cost in costs),
            cycles=sum(cost.cycles for cost in costs),
            standalone=True,
        )

    def _link(self, mode: str, *flags: str) -> Program:
        main = toolchain.compile_source(
            self._target, self._main, [f"-D{mode}", f"-I{tools.NATIVE}"]
        )
        out = self._place / f"{mode}.elf"
        toolchain.link_program(self._target, [main, *self._objects], out, *flags)
        return Program(out, toolchain_for(self._target))


@contextmanager
def built(data: bytes, target: Target, layout: Standalone) -> Iterator[BareFirmware]:
    """Builds a file that `is_all_programs`, in a folder that lasts as long as the context."""
    files = folder.render({NAME: data}, target, standalone=True).files
    with tempfile.TemporaryDirectory(prefix="tflm-sparse-") as name:
        yield BareFirmware(files, layout, target, Path(name))
