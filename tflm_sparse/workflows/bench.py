"""`bench`: a model's cost on an emulated core."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tflm_sparse.base.choices import PJ_PER_CYCLE, PJ_PER_FLASH_BYTE
from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.files import StrPath
from tflm_sparse.base.quantities import parse_size
from tflm_sparse.compiler import load, origin
from tflm_sparse.compiler.opened import is_packed
from tflm_sparse.firmware import folder, link
from tflm_sparse.firmware.emulate import Emulated, emulate, emulate_whole
from tflm_sparse.firmware.standalone import is_all_programs
from tflm_sparse.model import Model, Operator, Source, read_with_bytes
from tflm_sparse.run import host, samples
from tflm_sparse.run.emulator.boards import board_for
from tflm_sparse.run.emulator.machine import Cost
from tflm_sparse.run.host.programs import Values
from tflm_sparse.run.parity import inputs as made_up
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.costs import power, reads
from tflm_sparse.targets.flash import DEFAULT_CACHE_BYTES, Flash
from tflm_sparse.workflows.standalone import as_programs


@dataclass(frozen=True)
class OperatorCost:
    subgraph: int
    op_index: int
    op: str
    format: str | None
    """The layer's format or the kind of record, or None for an operator that is left to TFLM."""
    instructions: int | None
    """The measured instructions, or None for an operator that was not run."""
    cycles: int
    """The cycles, which are modelled if the operator was run, and otherwise estimated."""
    dense_cycles: int
    """The estimated cycles of the dense operator in TFLM with the target's stock library."""


@dataclass(frozen=True)
class Bench:
    target: Target
    unit: str
    """The unit of every figure called cycles. Cores with no cycle model count instructions."""
    flash: Flash | None
    """The wait states that both sides' cycles include."""
    layers: tuple[OperatorCost, ...]
    """The operators that were run."""
    estimated: tuple[OperatorCost, ...]
    """The operators that were not run."""
    dispatch_cycles: int
    """The interpreter's work around our operators: estimated, unless the model was linked."""
    cycles: int
    dense_cycles: int
    """The estimated cycles of the user's original file on stock TFLM."""
    removed_cycles: int
    """The part of `dense_cycles` for dead channels and operators that the conversion removed."""
    loops: str
    """The inner loops that ran."""
    inputs_checked: int
    """How many outputs of packed layers were found equal to the host's."""
    activations: str
    """What the packed layers were timed on."""
    stack_bytes: int
    """The most stack that a packed layer took."""
    inference: power.Inference | None
    firmware: link.LinkedRun | None
    """The linked run: with the user's TFLM, or else standalone if the model is all programs."""
    unpriced: tuple[str, ...]
    """The operators whose stock kernel counts as no cycles, since none was measured."""
    notes: tuple[str, ...]


def bench(
    model: Source,
    *,
    target: str | None = None,
    standalone: bool = False,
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
    """Runs our operators under QEMU, and estimates the others.

    A model that is all programs runs whole, as standalone firmware, and `standalone` first makes it
    so, as `export` does. Given `tflm`, prebuilt libraries, it links and runs the model with those.
    Raises CheckFailed if an output differs from the host's.
    """
    if standalone and tflm:
        raise SparseError("--standalone links no TFLM. Drop it, or --tflm.")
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
    graph, file = read_with_bytes(model)
    core = load.target_for(target, graph)
    board_for(core)
    notes: tuple[str, ...] = ()
    if standalone:
        graph, file, notes = as_programs(graph, file, core)
    if wait_states is not None:
        cache = DEFAULT_CACHE_BYTES if flash_cache is None else parse_size(flash_cache)
        core = core.with_flash(Flash(wait_states, cache))

    seen, inputs = load.seen_through(graph), _model_inputs(graph, data, pixels)
    counts_reads = flash_bandwidth is not None
    if seen.opened and is_all_programs(graph) and not tflm:
        source = f"the model's own, from {_origin_of_inputs(data)}"
        emulated = emulate_whole(core, file, seen, inputs, counts_reads)
    else:
        activations, source = _activations(seen, inputs, data)
        emulated = emulate(core, seen.opened, activations, counts_reads)
    measured, firmware = _by_operator(seen, emulated), emulated.firmware
    if tflm:
        built = link.Tflm([*map(Path, tflm)], [*map(Path, include)], define)
        files = folder.render({link.NAME: file}, core).files
        firmware, spans = link.run_linked(files, core, built, b"".join(x.tobytes() for x in inputs))
        if len(spans) == len(main := seen.stored.subgraphs[0].operators):
            pairs = zip(main, spans, strict=True)
            measured |= {op: [cost] for op, cost in pairs if not is_packed(op)}
    rows = [
        _operator_cost(number, operator, seen, measured.get(operator), core)
        for number, subgraph in enumerate(seen.model.subgraphs)
        for operator in subgraph.operators
    ]
    own = sum(row.cycles for row in rows)
    cycles = firmware.cycles if firmware else own + len(seen.opened) * costs.dispatch_cycles(core)
    bytes_read = emulated.bytes_read + sum(
        reads.builtin_bytes_read(op, core) for op in seen.model.operators if op not in seen.packed
    )
    noted = origin.origin_of(graph)
    removed = _removed_cycles(noted.saved_on(core) if noted else 0, seen, core)
    return Bench(
        target=core,
        unit=core.unit,
        flash=core.flash,
        layers=tuple(row for row in rows if row.instructions is not None),
        estimated=tuple(row for row in rows if row.instructions is None),
        dispatch_cycles=cycles - own,
        cycles=cycles,
        dense_cycles=sum(row.dense_cycles for row in rows) + removed,
        removed_cycles=removed,
        loops=core.isa,
        inputs_checked=emulated.inputs_checked,
        activations=source,
        stack_bytes=emulated.stack_bytes,
        inference=power.inference(device, cycles, bytes_read) if device else None,
        firmware=firmware,
        unpriced=costs.unpriced(seen.model.operators, core),
        notes=notes,
    )


def _model_inputs(model: Model, data: StrPath | None, pixels: str | None) -> host.Arrays:
    if data is None:
        return made_up.for_model(model, steps=1)[0]
    return samples.load(data, model, pixels)[0]


def _origin_of_inputs(data: StrPath | None) -> str:
    return "the first sample" if data else "random input"


def _activations(seen: load.Seen, inputs: host.Arrays, data: StrPath | None) -> tuple[Values, str]:
    """Inputs for the main subgraph's programs, and where they came from."""
    model = seen.stored
    values = dict(zip(model.inputs, inputs, strict=True))
    made = model.subgraphs[0].producers()
    wanted = [t for each in seen.opened for t in each.operator.inputs if t and t in made]
    try:
        values.update(zip(wanted, host.trace(model, [inputs], wanted)[0], strict=True))
    except SparseError as error:
        return values, f"noise, as the whole model did not run here: {error}"
    return values, f"the model's own, from {_origin_of_inputs(data)}"


def _by_operator(seen: load.Seen, emulated: Emulated) -> dict[Operator, list[Cost]]:
    """The costs of each operator's steps. A view, or one merged into another, has none."""
    found: dict[Operator, list[Cost]] = {}
    for opened in seen.opened:
        found |= {operator: [] for operator in opened.outline.operators}
        for role, cost in zip(opened.outline.roles, emulated.steps[opened], strict=True):
            found[role.operator].append(cost)
    return found


def _operator_cost(
    subgraph: int, operator: Operator, seen: load.Seen, runs: list[Cost] | None, target: Target
) -> OperatorCost:
    place, stock = (
        (subgraph, operator.index or 0, operator.name),
        costs.builtin_cycles(operator, target),
    )
    if runs is None:
        return OperatorCost(*place, None, None, stock, stock)
    label = seen.packed[operator].label(operator) if operator in seen.packed else None
    figures = sum(run.instructions for run in runs), sum(run.cycles for run in runs)
    return OperatorCost(*place, label, *figures, stock)


def _removed_cycles(saved: int, seen: load.Seen, target: Target) -> int:
    """The `saved` cycles, lengthened by wait states as much as those of what is left."""
    slow, fast = (
        costs.total_builtin_cycles(seen.model.operators, core)
        for core in (target, replace(target, flash=None))
    )
    return round(saved * slow / max(fast, 1))
