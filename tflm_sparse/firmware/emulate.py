"""A model's programs on an emulated core, each held to the host's outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from tflm_sparse.base.errors import CheckFailed
from tflm_sparse.compiler.opened import Opened
from tflm_sparse.compiler.program.pricing import Priced
from tflm_sparse.model import Tensor
from tflm_sparse.run.emulator.programs import Case, ProgramRun, run_programs
from tflm_sparse.run.host.programs import run_program
from tflm_sparse.run.parity import inputs as made_up
from tflm_sparse.run.parity.outputs import largest_error
from tflm_sparse.run.parity.steps import single_steps
from tflm_sparse.targets.cores import Target


@dataclass(frozen=True)
class Emulated:
    timed: Mapping[Opened, ProgramRun]
    inputs_checked: int


def emulate(
    target: Target,
    programs: Sequence[Opened],
    activations: Mapping[Tensor, NDArray[Any]],
    count_reads: bool = False,
) -> Emulated:
    """Times each program on `activations`, or on noise where it has none, and stresses each step.

    The kernels are built with only the switches that those runs need.
    """
    cases: list[tuple[Case, int | None]] = []
    for opened in programs:
        for single in single_steps(opened):
            fed = (dict(zip(single.ours.inputs, x, strict=True)) for x in single.inputs())
            cases += [(Case(single.opened, values), single.operator.index) for values in fed]
    for opened in programs:
        inputs = [tensor for tensor in opened.operator.inputs if tensor and tensor.data is None]
        noise = dict(zip(inputs, made_up.for_tensors(inputs, 1)[0], strict=True))
        values = {tensor: activations.get(tensor, noise[tensor]) for tensor in inputs}
        cases.append((Case(opened, values, is_timed=True), None))
    if not cases:
        return Emulated({}, 0)
    distinct = dict.fromkeys(case.opened for case, _ in cases)
    features = frozenset({"PROGRAMS"}).union(
        *(Priced(each, target).features() for each in distinct)
    )
    runs = run_programs(target, [case for case, _ in cases], features, count_reads)
    timed = {}
    for case, index in cases:
        try:
            run = timed[case.opened] = next(runs)
            expected = run_program(case.opened, case.values)
            largest_error([[*expected.values()]], [[*run.results.values()]])
        except CheckFailed as failure:
            first = case.opened.outline.operators[0].index if index is None else index
            place = f"Op {first}" if index is not None else f"The program from op {first}"
            raise CheckFailed(f"{place} on {target.name}: {failure}") from None
    return Emulated({opened: timed[opened] for opened in programs}, len(cases))
