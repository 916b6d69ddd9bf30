"""`bench`: a model's cost on an emulated Cortex-M."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tflm_sparse import packed
from tflm_sparse.base.choices import PJ_PER_CYCLE, PJ_PER_FLASH_BYTE
from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.files import StrPath
from tflm_sparse.base.quantities import parse_size
from tflm_sparse.compiler import load
from tflm_sparse.firmware import folder, link
from tflm_sparse.firmware.emulate import Emulated, emulate
from tflm_sparse.firmware.packed_ops import PackedOp, inputs_of, packed_ops
from tflm_sparse.model import Model, Operator, Source, read
from tflm_sparse.ops.layers import to_operator
from tflm_sparse.run import host, samples
from tflm_sparse.run.emulator.boards import board_for
from tflm_sparse.run.parity import inputs as made_up
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.costs import power, reads
from tflm_sparse.targets.flash import DEFAULT_CACHE_BYTES, Flash


@dataclass(frozen=True)
class OperatorCost:
    subgraph: int
    op_index: int
    op: str
    format: str | None
    """None for an operator that is left to TFLM."""
    instructions: int | None
    """Measured; None for an operator that was not run."""
    cycles: int
    """Modelled if the operator was run, and otherwise estimated."""
    dense_cycles: int
    """Estimated, for the dense operator in TFLM with CMSIS-NN."""


@dataclass(frozen=True)
class Bench:
    target: Target
    unit: str
    """Of every figure called cycles: cores with no cycle model count instructions."""
    flash: Flash | None
    """The wait states that both sides' cycles include."""
    layers: tuple[OperatorCost, ...]
    """The operators that were run."""
    estimated: tuple[OperatorCost, ...]
    """The others."""
    dispatch_cycles: int
    """Estimated, for the interpreter's work around layers that ran without it."""
    cycles: int
    dense_cycles: int
    loops: str
    """The inner loops that ran."""
    inputs_checked: int
    """How many outputs of packed layers were found equal to the host's."""
    activations: str
    """What the packed layers were timed on."""
    stack_bytes: int
    """The most that a packed layer took."""
    inference: power.Inference | None
    firmware: link.LinkedRun | None


def bench(
    model: Source,
    *,
    target: str | None = None,
    data: StrPath | None = None,
    pixels: str | None = None,
    wait_states: int | None = None,
    flash_cache: str | int | None = None,
    clock: str | int | None = None,
    flash_bandwidth: str | int | None = None,
    pj_per_cycle: float = PJ_PER_CYCLE,
    pj_per_flash_byte: float = PJ_PER_FLASH_BYTE,
    tflm: Sequence[StrPath] = (),
    include: Sequence[StrPath] = (),
    define: Sequence[str] = (),
) -> Bench:
    """Runs each packed layer under QEMU, and estimates the other operators.

    Given `tflm`, prebuilt libraries, it links and runs the whole model too. Raises CheckFailed if
    an output differs from the host's.
    """
    if flash_bandwidth is not None and clock is None:
        raise SparseError("--flash-bandwidth needs --clock, such as --clock 400MHz")
    if flash_cache is not None and wait_states is None:
        raise SparseError("--flash-cache needs --wait-states, such as --wait-states 5")
    if wait_states and flash_bandwidth is not None:
        raise SparseError("--wait-states and --flash-bandwidth both time the weights. Drop one.")
    if (include or define) and not tflm:
        raise SparseError("--include and --define need --tflm, your prebuilt TFLM library")
    energies = pj_per_cycle, pj_per_flash_byte
    device = None if clock is None else power.device(clock, flash_bandwidth, *energies)
    graph = read(model)
    core = load.target_for(target, graph)
    board_for(core)
    if wait_states is not None:
        cache = DEFAULT_CACHE_BYTES if flash_cache is None else parse_size(flash_cache)
        core = core.with_flash(Flash(wait_states, cache))

    ops, inputs = packed_ops(graph), _model_inputs(graph, data, pixels)
    activations, source = _activations(graph, ops, inputs, data)
    runs = emulate(
        core, ops, load.features(graph, target=core), activations, flash_bandwidth is not None
    )
    rows = [
        _operator_cost(number, index, operator, runs.get(operator), core)
        for number, subgraph in enumerate(graph.subgraphs)
        for index, operator in enumerate(subgraph.operators)
    ]
    firmware, dispatch = None, len(runs) * costs.dispatch_cycles(core)
    if tflm:
        built = link.Tflm([*map(Path, tflm)], [*map(Path, include)], define)
        firmware, measured = _link(graph, core, built, inputs, rows)
        if measured:
            rows, dispatch = measured, 0

    cycles = dispatch + sum(row.cycles for row in rows)
    bytes_read = sum(
        runs[op].timed.packed_bytes_read or 0 if op in runs else reads.builtin_bytes_read(op, core)
        for op in graph.operators
    )
    return Bench(
        target=core,
        unit=core.unit,
        flash=core.flash,
        layers=tuple(row for row in rows if row.instructions is not None),
        estimated=tuple(row for row in rows if row.instructions is None),
        dispatch_cycles=dispatch,
        cycles=cycles,
        dense_cycles=sum(row.dense_cycles for row in rows),
        loops=core.isa,
        inputs_checked=sum(run.inputs_checked for run in runs.values()),
        activations=source,
        stack_bytes=max((run.stack_bytes for run in runs.values()), default=0),
        inference=power.inference(device, cycles, bytes_read) if device else None,
        firmware=firmware,
    )


def _model_inputs(model: Model, data: StrPath | None, pixels: str | None) -> host.Arrays:
    if data is None:
        return made_up.for_model(model, steps=1)[0]
    return samples.load(data, model, pixels)[0]


def _activations(
    model: Model, ops: Sequence[PackedOp], inputs: host.Arrays, data: StrPath | None
) -> tuple[host.Arrays, str]:
    """Inputs for as many of `ops` as are in the main subgraph, and where they came from."""
    main = [op.op_index for op in ops if op.subgraph == 0]
    try:
        activations = inputs_of(model, main, inputs)
    except SparseError as error:
        return [], f"noise, as the whole model did not run here: {error}"
    return activations, f"the model's own, from {'the first sample' if data else 'random input'}"


def _operator_cost(
    subgraph: int, index: int, operator: Operator, run: Emulated | None, target: Target
) -> OperatorCost:
    if run is None:
        cycles = costs.builtin_cycles(operator, target)
        return OperatorCost(subgraph, index, operator.name, None, None, cycles, cycles)
    dense = to_operator(run.op.layer, operator.tensors[0], operator.outputs[0])
    label = packed.read_header(run.op.blob).encoding.label
    measured = run.timed.instructions, run.timed.cycles
    return OperatorCost(
        subgraph, index, dense.name, label, *measured, costs.builtin_cycles(dense, target)
    )


def _link(
    model: Model, target: Target, tflm: link.Tflm, inputs: host.Arrays, rows: list[OperatorCost]
) -> tuple[link.LinkedRun, list[OperatorCost]]:
    """The linked run, and `rows` as it measured them, if it did. A call includes its subgraphs."""
    files = folder.render({link.NAME: model}, target).files
    data = b"".join(values.tobytes() for values in inputs)
    firmware, operators = link.run_linked(files, target, tflm, data)
    main = [row for row in rows if row.subgraph == 0]
    if len(operators) != len(main):
        return firmware, []
    return firmware, [
        replace(row, instructions=cost.instructions, cycles=cost.cycles)
        for row, cost in zip(main, operators, strict=True)
    ]
