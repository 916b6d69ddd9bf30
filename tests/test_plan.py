from collections import namedtuple

import pytest
from builders import Net, small_cnn

from tflm_sparse.compiler.backends import kernels
from tflm_sparse.compiler.plan import knapsack, make_plan
from tflm_sparse.model import Operator, Tensor, write
from tflm_sparse.ops.layers import Precision
from tflm_sparse.targets.arena import Arena
from tflm_sparse.targets.cores import TARGETS

M4, M55, GENERIC = (TARGETS[name] for name in ("cortex-m4", "cortex-m55", "generic"))


def converted(model, *options):
    """The plan for a copy of the model, and that copy with the plan carried out."""
    result = model.copy()
    plan = make_plan(result, *options)
    kernels.rewrite(result, plan)
    return plan, result


def mlp(zeros=0.8, **options):
    return Net((1, 256)).dense(256, zeros=zeros, per_channel=False, **options).model()


def cnn(zeros):
    net = Net((1, 16, 16, 3)).conv(32, kernel=3, zeros=0).conv(64, kernel=3, stride=2, zeros=zeros)
    return net.depthwise().conv(128, zeros=zeros).pool(4).flatten().dense(64, zeros=zeros).model()


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize("zeros", [0, 0.3, 0.6, 0.9])
def test_the_default_keeps_its_promises(target, zeros):
    for model in (cnn(zeros), mlp(zeros), small_cnn(0, Precision.INT16X8, zeros)):
        plan, result = converted(model, target)
        assert plan.cycles <= plan.dense_cycles
        assert len(write(result)) <= len(write(model))
        for on in (None, target):
            assert Arena(result, on).size() <= Arena(model, on).size()


@pytest.mark.parametrize("zeros", [0.5, 0.8, 0.95])
def test_goals_trade_bytes_for_cycles(zeros):
    model = cnn(zeros)
    goals = "size", "balanced", "speed"
    plans, results = zip(*(converted(model, M4, goal) for goal in goals), strict=True)
    size, balanced, speed = (len(write(result)) for result in results)
    assert size <= balanced <= 1.1 * size
    assert speed <= len(write(model))
    assert plans[0].cycles >= plans[1].cycles >= plans[2].cycles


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
    model = Net((1, 16, 16, 64)).conv(256, nm=nm).model()
    assert make_plan(model, M4).choices[0].encoding.format == format


def test_a_layer_that_sparsity_would_slow_stays_dense_and_says_what_size_saves():
    (choice,) = make_plan(mlp(0.7), M55).choices
    assert choice.encoding is None or choice.encoding.format == "packed"
    assert "--optimize size saves" in choice.reason


def test_an_unknown_core_gets_only_large_savings_and_no_speed_claim():
    plans = [make_plan(mlp(zeros), GENERIC) for zeros in (0.35, 0.6)]
    assert [plan.choices[0].encoding is None for plan in plans] == [True, False]
    assert "a third" in plans[0].choices[0].reason
    assert plans[1].cycles == plans[1].dense_cycles == 0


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
    plan = make_plan(model, M4, "size")
    assert {(c.encoding, c.reason) for c in plan.choices} == {(None, "its weights are shared")}


@pytest.mark.parametrize(
    ("offset", "overlaps"), [(0, False), (16, True), (496, True), (512, False)]
)
def test_a_layer_that_an_offline_plan_runs_in_place_stays_builtin(offset, overlaps):
    model = mlp(0.9)
    model.inputs[0].arena_offset, model.outputs[0].arena_offset = 256, offset
    (choice,) = make_plan(model, M4).choices
    assert (choice.encoding is None) == ("overlaps" in choice.reason) == overlaps


def test_the_knapsack_spends_bytes_where_they_save_most():
    item = namedtuple("item", "bytes cycles")
    layers = [[item(10, 100), item(20, 90)], [item(10, 100), item(20, 40), item(25, 45)]]
    assert knapsack.choose(layers, 30, 0) == [item(10, 100), item(20, 40)]
    assert knapsack.choose(layers, 99, 0) == [item(20, 90), item(20, 40)]
    assert knapsack.choose(layers, 99, 200) == [item(10, 100), item(10, 100)]
