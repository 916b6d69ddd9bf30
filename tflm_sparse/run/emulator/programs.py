"""Whole programs on an emulated core, in an arena full of noise."""

import io
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.base.errors import CheckFailed
from tflm_sparse.compiler.opened import Opened
from tflm_sparse.model import Tensor
from tflm_sparse.packed.calls import calls
from tflm_sparse.run.emulator import machine
from tflm_sparse.run.emulator.kernels import harness
from tflm_sparse.run.emulator.machine import Span
from tflm_sparse.run.layout import Layout
from tflm_sparse.targets.cores import Target


@dataclass(frozen=True, eq=False)
class Case:
    opened: Opened
    values: Mapping[Tensor, NDArray[Any]]
    """The values of the program's inputs and state."""
    is_timed: bool = False


@dataclass(frozen=True, eq=False)
class ProgramRun:
    results: dict[Tensor, NDArray[Any]]
    steps: list[machine.Cost]
    """The cost of each step of a timed run: all its calls, with the runner's work around them."""
    stack_bytes: int
    bytes_read: int
    """The bytes loaded from the program, re-reads included, if they were counted."""


def run_programs(
    target: Target,
    cases: Sequence[Case],
    features: Iterable[str] | None = None,
    count_reads: bool = False,
) -> Iterator[ProgramRun]:
    """Runs the cases in one start of QEMU. Raises CheckFailed on reaching one that failed."""
    image = harness(target, None if features is None else frozenset(features), "programs.c")
    layouts = [Layout.of(case.opened.spaces) for case in cases]
    flash = image.symbols["harness_flash"]
    longest = max((len(case.opened.as_program) for case in cases), default=0)
    watch = range(flash, flash + longest) if count_reads else None
    data = b"".join(map(_request, cases, layouts))
    cuts = cuts_by_step(*([case.opened] for case in cases if case.is_timed))
    outcome = machine.execute(target, image, data, watch=watch, cuts=cuts, timed=bool(cuts.calls))
    replies, spans = io.BytesIO(outcome.output), iter(outcome.spans)
    for case, layout in zip(cases, layouts, strict=True):
        if len(reply := replies.read(4 + layout.size)) < 4 + layout.size:
            raise CheckFailed(f"it failed on the emulated {target.name}: {outcome.log}")
        arena = np.frombuffer(reply, np.uint8, offset=4)
        steps = spans_by_step(case.opened, spans) if case.is_timed else []
        yield ProgramRun(
            results={tensor: layout.read(arena, tensor) for tensor in case.opened.results},
            steps=[machine.cost(target, image, span) for span in steps],
            stack_bytes=int.from_bytes(reply[:4], "little"),
            bytes_read=sum(span.bytes_read for span in steps),
        )


def _request(case: Case, layout: Layout) -> bytes:
    code, tensors = case.opened.as_program, layout.tensors
    return b"".join(
        [
            struct.pack("<4I", len(code), len(tensors), layout.size, case.is_timed),
            code,
            np.array([(t.nbytes, t.data is None) for t in tensors], "<u4").tobytes(),
            np.array(layout.offsets, "<u4").tobytes(),
            layout.arena(case.values).tobytes(),
        ]
    )


def cuts_by_step(*spans: Sequence[Opened]) -> machine.Cuts:
    """Cuts spans, each of which runs these programs, wherever another step takes its turn."""
    starts = []
    for programs in spans:
        turns = [(opened, step) for opened in programs for step in _walk(opened)]
        starts += [before != turn for before, turn in pairwise(turns[:1] + turns)]
    return machine.Cuts("tfs_next", starts)


def spans_by_step(opened: Opened, spans: Iterator[Span]) -> list[Span]:
    """Takes the pieces that `cuts_by_step` made of one program's run, and adds up each step's."""
    pieces: list[list[Span]] = [[] for _ in opened.records]
    for step, _ in groupby(_walk(opened)):
        pieces[step].append(next(spans))
    return list(map(_joined, pieces))


def _walk(opened: Opened) -> list[int]:
    """The step for each call of tfs_next(). The one that finds the end counts for the last."""
    steps = [call.step for call in calls(opened.program, [r.shape for r in opened.records])]
    return steps + steps[-1:]


def _joined(spans: list[Span]) -> Span:
    edges: Counter[tuple[int, ...]] = Counter()
    for span in spans:
        edges.update({edge[:-1]: edge[-1] for edge in span.edges})
    return Span(
        [(*edge, count) for edge, count in edges.items()],
        [stall for span in spans for stall in span.stalls],
        sum(span.bytes_read for span in spans),
    )
