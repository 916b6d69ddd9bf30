"""Memory plans: what they save, what they cost, and that they are safe."""

import os
import random
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from builders import Net, assert_same_outputs, run_steps
from graphs import random_graph, random_steps
from program_cases import bulging, closing_mean, converted, even, programs

import tflm_sparse
from tflm_sparse import CheckFailed, SparseError
from tflm_sparse.compiler.memory import plan
from tflm_sparse.compiler.memory.placement import Block, place_blocks, span_of
from tflm_sparse.compiler.schedule.rhythm import Rhythm
from tflm_sparse.model import Op, Operator, Tensor, TensorType, read, write
from tflm_sparse.packed.program import Verb
from tflm_sparse.run import host
from tflm_sparse.run.emulator.programs import Case, run_programs
from tflm_sparse.run.host.programs import run_program
from tflm_sparse.run.parity.inputs import for_tensors
from tflm_sparse.targets.cores import TARGETS

EMULATED_GRAPHS = int(os.environ.get("EMULATED_GRAPHS", 6))


def largest(model):
    return max(tensor.nbytes for tensor in model.tensors if tensor.data is None)


def test_layers_of_one_size_run_in_little_more_than_one_tensor():
    model = even(64)
    result = converted(model, optimize="ram")
    assert result.target_arena.converted < 1.2 * largest(model)
    verbs = {command.verb for command in programs(result.data)[0].program.commands}
    assert {Verb.FORWARD, Verb.BACKWARD} <= verbs


@pytest.mark.parametrize("build", [bulging, closing_mean])
def test_a_chain_never_holds_its_widest_tensor_whole(build):
    model = build()
    assert converted(model, optimize="ram").target_arena.converted < 0.5 * largest(model)


@pytest.mark.parametrize("build", [even, bulging, closing_mean])
def test_each_goal_spends_no_more_cycles_on_ram_than_it_says(build):
    goals = {"max_arena": "1MB"}, {}, {"optimize": "ram"}
    results = [converted(build(), format="csr", **goal) for goal in goals]
    fastest, default, least = (tflm_sparse.bench(result.data).cycles for result in results)
    assert default <= 1.035 * fastest and least <= 1.15 * fastest
    arenas = [result.target_arena.converted for result in results]
    assert arenas[0] >= arenas[1] >= arenas[2] and arenas[0] > arenas[2]


def test_a_limit_gets_the_fastest_plan_that_fits_or_the_least_possible():
    model = bulging()
    with pytest.raises(
        CheckFailed, match=r"least possible is [\d,]+ B\. The .* sets the peak"
    ) as error:
        tflm_sparse.convert(write(model), max_arena=1000)
    least = int(str(error.value).split("least possible is ")[1].split()[0].replace(",", ""))
    limits = least, 2 * least, 4 * least, 100 * least
    results = [converted(model, max_arena=limit) for limit in limits]
    assert all(r.target_arena.converted <= limit for r, limit in zip(results, limits, strict=True))
    cycles = [result.speed.converted for result in results]
    assert cycles == sorted(cycles, reverse=True) and cycles[0] > cycles[-1]


def test_a_float_input_that_sets_the_peak_is_named_with_what_int8_would_save():
    net = Net((1, 32, 32, 4))
    source = Tensor(net.input.shape, TensorType.FLOAT32)
    net.operators.append(Operator(Op.QUANTIZE, [source], [net.input]))
    net.input = source
    with pytest.raises(CheckFailed, match="An int8 input would be 12,288 B smaller"):
        tflm_sparse.convert(write(net.conv(4, kernel=3).model()), max_arena="8KiB")


def test_only_our_kernels_can_save_ram():
    with pytest.raises(SparseError, match="need our kernels"):
        tflm_sparse.convert(write(even()), runtime="stock", optimize="ram")


@pytest.mark.parametrize("build", [even, bulging, closing_mean])
def test_results_do_not_depend_on_the_runtime_honouring_the_plan(build):
    model = build()
    unplanned = read(converted(model, optimize="ram").data)
    for tensor in unplanned.tensors:
        tensor.arena_offset = None
    steps = random_steps(model, 5, 2)
    assert_same_outputs(run_steps(model, steps), host.run(unplanned, steps))


def test_a_users_own_plan_gives_way_to_one_that_is_valid_for_the_program():
    model = even()
    for number, tensor in enumerate(t for t in model.tensors if t.data is None):
        tensor.arena_offset = number % 2 * tensor.nbytes
    result = converted(model)
    assert result.arena.converted <= result.arena.dense


def too_close(monkeypatch):
    lead = Rhythm.lead
    monkeypatch.setattr(Rhythm, "lead", lambda *arguments: lead(*arguments) + 64)


def too_small(monkeypatch):
    held = Rhythm.held
    monkeypatch.setattr(
        Rhythm, "held", lambda self, at: np.minimum(held(self, at) + 8, self.stages[at].written[0])
    )


def too_short(monkeypatch):
    def place(blocks, least):
        brief = {replace(b, last=max(b.first, b.last - 1), allowed={}): b for b in blocks}
        return {brief[block]: at for block, at in place_blocks(list(brief), least).items()}

    monkeypatch.setattr(plan, "place_blocks", place)


@pytest.mark.parametrize(
    ("fault", "build"), [(too_close, even), (too_small, bulging), (too_short, bulging)]
)
def test_the_simulator_catches_a_planner_that_is_slightly_wrong(monkeypatch, fault, build):
    fault(monkeypatch)
    model = build()
    result = tflm_sparse.convert(write(model), optimize="ram", format="csr", verify=False)
    assert "memory plan" in result.warnings[0] and not programs(result.data)


@pytest.mark.parametrize("seed", range(30))
def test_placed_blocks_overlap_only_where_they_may(seed):
    rng, blocks = random.Random(seed), []
    for time in range(30):
        size, alignment = 4 * rng.randint(1, 300), rng.choice([4, 16])
        blocks.append(Block(size, time, time + rng.choice([1, 1, 1, 2, 9]), alignment))
        if time and rng.random() < 0.5:
            blocks[-1].allow(blocks[-2], rng.choice([[(0, 0)], [(-1e9, -40), (400, 1e9)]]))
    offsets = place_blocks(blocks, max(block.size for block in blocks))
    assert all(at >= 0 and at % block.alignment == 0 for block, at in offsets.items())
    for a, b in combinations(blocks, 2):
        distance = offsets[b] - offsets[a]
        if b.first <= a.last and -b.size < distance < a.size:
            assert any(low <= distance <= high for low, high in b.allowed.get(a, ()))
    fullest = max(sum(b.size for b in blocks if b.first <= t <= b.last) for t in range(40))
    assert span_of(offsets) <= 1.25 * fullest


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "cortex-m55"])
def test_whole_programs_equal_the_host_on_the_tuned_loops(core):
    """EMULATED_GRAPHS=100 makes a longer run."""
    seeds = range(1000 + len(core), 1000 + len(core) + EMULATED_GRAPHS)
    models = [even(), bulging(), closing_mean(), *map(random_graph, seeds)]
    cases = []
    for number, model in enumerate(models):
        goal = "balanced" if number % 4 == 3 else "ram"
        data = tflm_sparse.convert(write(model), target=core, optimize=goal, verify=False).data
        for each in programs(data):
            inputs = [t for t in each.operator.inputs if t.data is None]
            cases.append(Case(each, dict(zip(inputs, for_tensors(inputs, 1)[0], strict=True))))
    for case, run in zip(cases, run_programs(TARGETS[core], cases), strict=True):
        expected = run_program(case.opened, case.values)
        assert_same_outputs([[*expected.values()]], [[*run.results.values()]])
