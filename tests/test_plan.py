from math import inf

import pytest
from builders import Net, small_cnn

import tflm_sparse
from tflm_sparse.compiler import plan
from tflm_sparse.compiler.plan import Option, objective
from tflm_sparse.compiler.settings import Settings
from tflm_sparse.model import Operator, Tensor, write
from tflm_sparse.ops.layers import Precision
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import TARGETS

M4, M55, GENERIC = (TARGETS[name] for name in ("cortex-m4", "cortex-m55", "generic"))


def converted(model, target, goal="balanced"):
    return tflm_sparse.convert(write(model), target=target.name, optimize=goal, verify=False)


def make_plan(model, target, goal="balanced", format="auto", in_programs=True):
    return plan.make_plan(model, Settings(target, goal, format), in_programs=in_programs)


def mlp(zeros=0.8, **options):
    return Net((1, 256)).dense(256, zeros=zeros, per_channel=False, **options).model()


def cnn(zeros):
    net = Net((1, 16, 16, 3)).conv(32, kernel=3, zeros=0).conv(64, kernel=3, stride=2, zeros=zeros)
    return net.depthwise().conv(128, zeros=zeros).pool(4).flatten().dense(64, zeros=zeros).model()


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize("zeros", [0, 0.3, 0.6, 0.9])
def test_the_default_keeps_its_promises(target, zeros):
    for model in (cnn(zeros), mlp(zeros), small_cnn(0, Precision.INT16X8, zeros)):
        result = converted(model, target)
        assert not result.speed or result.speed.converted <= result.speed.dense
        if result.flash.converted > result.flash.dense:
            assert result.image.converted.total < result.image.dense.total
            assert 1.25 * result.speed.converted <= result.speed.dense
        for arena in (result.arena, result.target_arena):
            assert arena.converted <= arena.dense


@pytest.mark.parametrize("zeros", [0.5, 0.8, 0.95])
def test_goals_trade_bytes_for_cycles(zeros):
    model = cnn(zeros)
    results = [converted(model, M4, goal) for goal in ("size", "balanced", "speed")]
    size, balanced, speed = (result.image.converted.total for result in results)
    bands = costs.code_bytes({"BANDS", "ROLLS", "MOVE", "RUNS"}, M4)  # They save RAM, not flash.
    assert size <= balanced <= min(1.15 * size, speed + 1.1 * bands)
    assert results[1].flash.converted <= 1.1 * results[0].flash.converted
    assert results[2].flash.converted <= len(write(model))
    cycles = [result.speed.converted for result in results]
    assert cycles == sorted(cycles, reverse=True)


def test_a_nearly_dense_layer_of_a_large_model_is_not_stored_larger_and_slower():
    net = Net((1, 6, 6, 256)).conv(1024, zeros=0.8).depthwise().conv(512, zeros=0.01)
    choices = make_plan(net.conv(1024, zeros=0.5).pool(6).flatten().dense(99).model(), M4).choices
    assert choices[2].encoding.is_dense


@pytest.mark.parametrize(
    ("options", "label"),
    [
        ({"zeros": 0.5}, "bitmap"),
        ({"zeros": 0.87}, "csr4"),
        ({"zeros": 0.97}, "csr8"),
        ({"block": (1, 4)}, "block 1x4"),
        ({"block": (4, 1)}, "block 4x1"),
        ({"block": (4, 4)}, "block 4x4"),
        ({"nm": (2, 4)}, "nm 2:4"),
        ({"nm": (1, 8)}, "nm 1:8"),
    ],
)
def test_each_pattern_gets_its_smallest_format(options, label):
    model = Net((1, 512)).dense(512, **options).model()
    assert make_plan(model, M4, "size").choices[0].encoding.label == label


@pytest.mark.parametrize(("nm", "format"), [((2, 4), "nm"), ((1, 4), "nm"), ((3, 16), "csr")])
def test_the_default_keeps_a_pattern_only_if_it_has_a_fast_loop(nm, format):
    model = Net((1, 16, 16, 256)).conv(256, nm=nm).model()
    assert make_plan(model, M4).choices[0].encoding.format == format


def test_a_layer_that_sparsity_would_slow_stays_dense_and_says_what_size_saves():
    (choice,) = make_plan(mlp(0.7), M55).choices
    assert choice.encoding is None or choice.encoding.format == "packed"
    assert "sparse saves" in choice.reason


def test_an_unknown_core_gets_only_large_savings_and_no_speed_claim():
    plans = [make_plan(mlp(zeros), GENERIC) for zeros in (0.35, 0.6)]
    assert [each.choices[0].encoding is None for each in plans] == [True, False]
    assert "a third" in plans[0].choices[0].reason
    assert plans[1].choices[0].cycles == plans[1].choices[0].dense_cycles == 0


def test_a_forced_format_is_used_and_its_price_is_named():
    (choice,) = make_plan(mlp(0), M4, format="coo").choices
    assert choice.encoding.format == "coo"
    assert choice.reason == "forced; larger and slower than dense"


def test_weights_that_many_operators_share_are_not_copied_for_each():
    model = mlp(0.6)
    first = model.operators[0]
    for _ in range(5):
        source = model.operators[-1].outputs[0]
        output = Tensor(source.shape, source.type, source.quantization)
        inputs = [source, *first.inputs[1:]]
        model.subgraphs[0].operators.append(Operator(first.code, inputs, [output], first.options))
    choices = make_plan(model, M4, "size").choices
    assert {(c.encoding, c.reason) for c in choices} == {(None, "its weights are shared")}


@pytest.mark.parametrize(
    ("offset", "overlaps"), [(0, False), (16, True), (496, True), (512, False)]
)
def test_a_lone_layer_that_an_offline_plan_runs_in_place_stays_builtin(offset, overlaps):
    model = mlp(0.9)
    model.inputs[0].arena_offset, model.outputs[0].arena_offset = 256, offset
    (choice,) = make_plan(model, M4, in_programs=False).choices
    assert (choice.encoding is None) == ("overlaps" in choice.reason) == overlaps


@pytest.mark.parametrize(
    ("goal", "code", "expected"),
    [
        ("size", 0, ["small", "small"]),
        ("balanced", 0, ["small", "fast"]),
        ("balanced", 5000, ["small", "small"]),
        ("speed", 5000, ["fast", "fast"]),
    ],
)
def test_bytes_of_weights_and_of_code_go_where_they_save_most(goal, code, expected):
    def options(saving):
        small, fast = (frozenset([name]) for name in ("small", "fast"))
        return [Option(None, 5000, 1000, 0, small), Option(None, 6000, 1000 - saving, 0, fast)]

    layers = [options(100), options(600)]
    problem = objective.Problem(layers, lambda names: code * ("fast" in names), 0, 0, inf, inf)
    assert [min(option.features) for option in objective.solve(problem, goal)] == expected


@pytest.mark.parametrize("zeros", [0.4, 0.5, 0.6, 0.7])
def test_zeros_cost_the_default_at_most_a_tenth_of_its_speed(zeros):
    def cycles(zeros):
        net = Net((1, 512))
        for _ in range(3):
            net.dense(512, zeros=zeros, per_channel=False)
        return converted(net.model(), M4).speed.converted

    assert cycles(zeros) <= 1.1 * cycles(0)


def test_four_bits_halve_a_fully_connected_layer_by_default():
    model = Net((1, 512)).dense(512, zeros=0, per_channel=False, nibbles=True).model()
    assert make_plan(model, M4).choices[0].encoding.format == "nibbles"


def test_a_plan_for_any_core_leaves_room_for_the_widest_tiles():
    model = Net((1, 16, 16, 64)).conv(64, zeros=0.6).model()
    (on_m55,) = tflm_sparse.check(converted(model, GENERIC).data, target=M55.name).models
    assert on_m55.cycles.used < costs.total_builtin_cycles(model.operators, M55)
