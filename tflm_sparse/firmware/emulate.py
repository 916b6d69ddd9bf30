"""A model's programs on an emulated core, each held to the host's outputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tflm_sparse.base.errors import CheckFailed
from tflm_sparse.compiler.load import Seen
from tflm_sparse.compiler.opened import Opened
from tflm_sparse.compiler.program.pricing import Priced
from tflm_sparse.firmware import bare
from tflm_sparse.firmware.link import LinkedRun
from tflm_sparse.firmware.standalone import Standalone
from tflm_sparse.run.emulator.machine import Cost
from tflm_sparse.run.emulator.programs import Case, ProgramRun, run_programs
from tflm_sparse.run.host import Arrays, plain
from tflm_sparse.run.host.programs import Values, run_program
from tflm_sparse.run.parity import inputs as made_up
from tflm_sparse.run.parity.outputs import largest_error
from tflm_sparse.run.parity.steps import single_steps
from tflm_sparse.targets.cores import Target


@dataclass(frozen=True)
class Emulated:
    steps: Mapping[Opened, Sequence[Cost]]
    """The cost of each step of each program that was timed."""
    stack_bytes: int
    bytes_read: int
    inputs_checked: int
    firmware: LinkedRun | None = None


def emulate(
    target: Target, programs: Sequence[Opened], activations: Values, count_reads: bool = False
) -> Emulated:
    """Times each program on `activations`, or else on noise, and stresses each step."""
    cases = [*_stress(programs)]
    for opened in programs:
        inputs = [tensor for tensor in opened.operator.inputs if tensor and tensor.data is None]
        noise = dict(zip(inputs, made_up.for_tensors(inputs, 1)[0], strict=True))
        values = {tensor: activations.get(tensor, noise[tensor]) for tensor in inputs}
        place = f"The program from op {opened.outline.operators[0].index}"
        cases.append((Case(opened, values, is_timed=True), place))
    timed = _checked_runs(target, cases, count_reads)[len(cases) - len(programs) :]
    return Emulated(
        {opened: run.steps for opened, run in zip(programs, timed, strict=True)},
        max((run.stack_bytes for run in timed), default=0),
        sum(run.bytes_read for run in timed),
        len(cases),
    )


def emulate_whole(
    target: Target, data: bytes, seen: Seen, inputs: Arrays, count_reads: bool = False
) -> Emulated:
    """Stresses each step of a model that is all programs, and runs its standalone firmware.

    `seen` is the view of the file `data`.
    """
    layout = Standalone.of(seen)
    stressed = _checked_runs(target, [*_stress(layout.programs)], count_reads=False)
    with bare.built(data, target, layout) as firmware:
        firmware.self_test()
        inference = firmware.run(inputs, count_reads)
        measured = firmware.measured(inference)
    try:
        largest_error(plain.run(seen.stored, [inputs]), [inference.outputs])
    except CheckFailed as failure:
        raise CheckFailed(f"The whole model on {target.name}: {failure}") from None
    figures = inference.stack_bytes, inference.bytes_read, len(stressed) + 1
    return Emulated(inference.steps, *figures, measured)


def _stress(programs: Sequence[Opened]) -> Iterator[tuple[Case, str]]:
    """Each step by itself, on the inputs that make errors show, with its name for a failure."""
    for single in (single for opened in programs for single in single_steps(opened)):
        for inputs in single.inputs():
            values = dict(zip(single.ours.inputs, inputs, strict=True))
            yield Case(single.opened, values), f"Op {single.operator.index}"


def _checked_runs(
    target: Target, cases: Sequence[tuple[Case, str]], count_reads: bool
) -> list[ProgramRun]:
    """The cases' checked runs, on kernels built with only the switches that they need."""
    if not cases:
        return []
    distinct = dict.fromkeys(case.opened for case, _ in cases)
    features = frozenset({"PROGRAMS"}).union(
        *(Priced(each, target).features() for each in distinct)
    )
    runs, checked = run_programs(target, [case for case, _ in cases], features, count_reads), []
    for case, place in cases:
        try:
            checked.append(next(runs))
            expected = run_program(case.opened, case.values)
            largest_error([[*expected.values()]], [[*checked[-1].results.values()]])
        except CheckFailed as failure:
            raise CheckFailed(f"{place} on {target.name}: {failure}") from None
    return checked
