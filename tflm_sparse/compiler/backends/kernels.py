"""`--runtime kernels`: whatever our kernels can run becomes programs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from tflm_sparse import packed
from tflm_sparse.compiler.backends.stored import Outcome, unchanged
from tflm_sparse.compiler.memory.plan import MemoryPlan
from tflm_sparse.compiler.memory.simulator import simulate
from tflm_sparse.compiler.opened import packed_operator
from tflm_sparse.compiler.plan import Choice, make_plan
from tflm_sparse.compiler.program import fitting, state
from tflm_sparse.compiler.program.assemble import assemble
from tflm_sparse.compiler.program.kernels import StepKernel, chain_prices
from tflm_sparse.compiler.program.stretches import Graph, Stretch, divide, results_of
from tflm_sparse.compiler.program.units import Fitted, find_units, unshare_paddings
from tflm_sparse.compiler.schedule.chains import Chains
from tflm_sparse.compiler.settings import Settings
from tflm_sparse.model import Model, Operator, Subgraph
from tflm_sparse.ops.layers import KINDS
from tflm_sparse.packed.program import MAX_SPACE_BYTES
from tflm_sparse.packed.record import LayerRecord
from tflm_sparse.targets import costs
from tflm_sparse.targets.arena import Arena
from tflm_sparse.targets.cores import Target

_WORTH_OUR_CODE = 0.05
"""The share of the cycles that a program must save in a model whose layers all stay builtin."""
_WORTH_HOST_ARENA = 1.25
"""The factor of cycles that is paid to keep within the dense model's arena on the host too."""


def rewrite(model: Model, dense: Model, settings: Settings) -> Outcome:
    """Converts the model in place. `dense` is what it was before any pass shrank it."""
    main = model.subgraphs[0]
    obstacle = _why_no_program(main)
    plannable = not obstacle
    if plannable and settings.target.timing:
        unshare_paddings(main, set(results_of(main)))
    plan = make_plan(model, settings, dense, plannable)
    stored, records = [], {}
    for choice, before in zip(plan.choices, unchanged(model), strict=True):
        stored.append(replace(before, reason=choice.reason))
        if choice.encoding and choice.fitted:
            record = _record(choice, settings.target)
            overhead = packed.overhead_bytes(choice.fitted.layer, record.header.wide_rows)
            size = len(record.blob) - overhead
            stored[-1] = replace(stored[-1], format=choice.encoding.label, bytes=size)
            if plannable and choice.site.subgraph == 0:
                records[choice.site.operator] = choice.fitted, record
            else:
                _make_lone_layer(model.subgraphs[choice.site.subgraph], choice, record)
    outcome = Outcome(
        stored, plan, declined=dict.fromkeys(main.operators, obstacle) if obstacle else {}
    )
    if plannable and (records or settings.target.timing or settings.takes_all):
        return _make_programs(model, dense, records, settings, outcome)
    return outcome


def _why_no_program(subgraph: Subgraph) -> str:
    """Why the subgraph can have no program, or "" if it can."""
    writes = Counter(tensor for operator in subgraph.operators for tensor in operator.outputs)
    writes.update(subgraph.inputs)
    values = [tensor for tensor in subgraph.tensors if tensor.data is None]
    unset = (t.nbytes and not t.is_variable and t not in writes for t in values)
    total = sum(tensor.nbytes for tensor in values)
    if max(writes.values(), default=0) != 1 or any(unset):
        return "a tensor of the graph is written twice, or never"
    return f"the graph has over {MAX_SPACE_BYTES >> 20} MiB of tensors" * (total >= MAX_SPACE_BYTES)


def _record(choice: Choice, target: Target) -> LayerRecord:
    assert choice.fitted and choice.encoding
    blob = packed.pack(choice.fitted.layer, choice.encoding, target.code)
    return LayerRecord(blob, choice.entries)


def _make_lone_layer(subgraph: Subgraph, choice: Choice, record: LayerRecord) -> None:
    blob = record.with_header(replace(record.header, scratch_bytes=choice.scratch_bytes)).blob
    operator = choice.site.operator
    subgraph.replace(operator, packed_operator(blob, operator.tensors[:1], operator.outputs))


def _make_programs(
    model: Model,
    dense: Model,
    records: Mapping[Operator, tuple[Fitted, LayerRecord]],
    settings: Settings,
    outcome: Outcome,
) -> Outcome:
    target = settings.target
    if records or settings.takes_all:
        state.to_tensors(model)
    main = model.subgraphs[0]
    units = find_units(main, records, set(results_of(main)))
    if target.stock.outruns_us and not settings.takes_all:
        units = [replace(u, lowered=u.lowered * _is_essential([u.main])) for u in units]
    arena = Arena(model, target)
    stock_cycles = {
        op: costs.builtin_cycles(op, target) for op in main.operators if not state.is_state(op)
    }
    least = 0 if records else _WORTH_OUR_CODE * sum(stock_cycles.values())

    def is_worth_it(stretch: Stretch) -> bool:
        operators = [operator for unit in stretch.units for operator in unit.operators]
        if settings.takes_all or _is_essential(operators):
            return True
        ours = sum(task.whole[-1].cycles for task in stretch.tasks) + costs.dispatch_cycles(target)
        return sum(stock_cycles[operator] for operator in operators) - ours > least

    def builtin(operator: Operator) -> tuple[int, int]:
        return arena.scratch_bytes(operator), stock_cycles[operator]

    graph = divide(main, units, partial(StepKernel, target=target), builtin, is_worth_it)
    reasons = {unit.main: unit.reason for unit in units if unit.reason}
    if not any(stretch.is_program for stretch in graph.stretches):
        return replace(outcome, declined=reasons)
    chains = Chains(graph.tasks, graph.lives, chain_prices(target))
    model.drop_offline_plan()
    memory, is_squeezed = _fit(model, dense, graph, chains, settings)
    assembled = assemble(graph, memory, target)
    main.operators = assembled.operators
    simulate(main, assembled.programs, graph.tensors)
    starved = fitting.starved(memory) if is_squeezed else {}
    return replace(outcome, chains=chains, memory=memory, declined=reasons, starved=starved)


def _is_essential(operators: Sequence[Operator]) -> bool:
    """Whether the operators include a packed layer, or state that only a program can run."""
    return any(operator.code in KINDS or state.is_state(operator) for operator in operators)


def _fit(
    model: Model, dense: Model, graph: Graph, chains: Chains, settings: Settings
) -> tuple[MemoryPlan, bool]:
    """The memory plan, and whether it was squeezed into the user's or the dense model's arena."""

    def excess(plan: MemoryPlan, limits: Mapping[Target | None, int]) -> int:
        model.subgraphs[0].operators = assemble(graph, plan, settings.target).operators
        return max(Arena(model, on).size() - limit for on, limit in limits.items())

    def within(limits: Mapping[Target | None, int]) -> MemoryPlan:
        return fitting.fastest_within(chains, partial(excess, limits=limits))

    if settings.max_arena is not None:
        return within({settings.target: settings.max_arena}), True
    plan = fitting.least_arena(chains, settings.optimize)
    if not settings.arenas_promised:
        return plan, False
    both = {on: Arena(dense, on).size() for on in (None, settings.target)}
    if excess(plan, both) <= 0:
        return plan, False
    # The host's stock kernels take no scratch, so its arena can be the harder one to keep to.
    promised = {on: both[on] for on in settings.arenas_promised}
    frugal, fast = within(both), within(promised)
    return frugal if frugal.cycles <= _WORTH_HOST_ARENA * fast.cycles else fast, True
