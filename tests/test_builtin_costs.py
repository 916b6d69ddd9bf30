import itertools

import baselines
import check_estimates
import numpy as np
import pytest
from builders import Net
from seeded_operators import LAYER_SHAPES, layer
from stock_runner import OPERATORS, REGISTRATIONS

from tflm_sparse.model import Op, Operator, Tensor, TensorType, read
from tflm_sparse.model.tflite import names
from tflm_sparse.ops.layers import Kind, Precision
from tflm_sparse.targets.cores import TARGETS
from tflm_sparse.targets.costs import prices
from tflm_sparse.targets.costs.builtin import (
    builtin_cycles,
    is_priced,
    price_list,
    registered_bytes,
    stock_code_bytes,
)
from tflm_sparse.targets.costs.builtin_work import work
from tflm_sparse.targets.costs.cmsis import Kernel, dispatch
from tflm_sparse.targets.flash import Flash

CORES = [target for target in TARGETS.values() if target.timing == target.name]
M4 = TARGETS["cortex-m4"]


@pytest.mark.parametrize(
    ("net", "kernels"),
    [
        (Net((1, 64)).dense(8, per_channel=False), "FULLY_CONNECTED " * 3),
        (Net((1, 5, 5, 8)).conv(8, stride=2), "POINTWISE " * 3),
        (Net((1, 5, 5, 8)).conv(8, groups=2), "CONV " * 3),
        (Net((1, 1, 20, 8)).conv(8, kernel=(1, 3)), "CONV CONV ONE_ROW"),
        (Net((1, 5, 5, 8)).depthwise(), "DEPTHWISE_3X3 DEPTHWISE_3X3 DEPTHWISE_FAST"),
        (Net((1, 5, 5, 8)).depthwise(5), "DEPTHWISE DEPTHWISE_FAST DEPTHWISE_FAST"),
        (Net((1, 5, 5, 8)).depthwise(dilation=2), "DEPTHWISE " * 3),
        (Net((1, 5, 5, 1)).depthwise(multiplier=8), "DEPTHWISE_BY_4 DEPTHWISE_BY_4 CONV"),
        (Net((1, 5, 5, 8), Precision.INT16X8).conv(8), "CONV_16 " * 3),
        (Net((1, 5, 5, 8), Precision.FLOAT32).conv(8), "REFERENCE_CONV " * 3),
    ],
)
def test_dispatch_and_every_kernel_has_a_price(net, kernels):
    operator = net.operators[0]
    found = [dispatch(operator, isa).kernel for isa in ("portable", "dsp", "helium")]
    assert found == [Kernel[name] for name in kernels.split()]
    macs = operator.outputs[0].size // 8 * operator.inputs[1].size
    for target in CORES:
        assert 0.1 * macs < builtin_cycles(operator, target) < 500 * macs


@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (2, 1), (1, 3), (3, 2)])
def test_taps_on_the_padding_are_not_counted(stride, dilation):
    net = Net((1, 7, 4, 1), Precision.FLOAT32).conv(1, kernel=3, stride=stride, dilation=dilation)
    g = dispatch(net.operators[0], "dsp").geometry
    inside = sum(
        0 <= y * stride + ky * dilation - g.padding[0] < 7
        and 0 <= x * stride + kx * dilation - g.padding[1] < 4
        for y, x, ky, kx in itertools.product(*map(range, (*g.output, 3, 3)))
    )
    assert work(net.operators[0], M4)[1]["multiply"] == inside


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3), (1, 4, 4, 2)])
def test_no_operator_breaks_the_estimate(shape):
    for code in names(Op):
        tensors = [Tensor(shape, TensorType.INT8) for _ in range(4)]
        operator = Operator(code, tensors[:3], tensors[3:])
        assert (builtin_cycles(operator, M4) > 0) <= is_priced(operator, M4)


@pytest.mark.parametrize("target", CORES, ids=lambda target: target.name)
def test_every_operator_of_tflm_has_a_price_and_a_size(target):
    measured = {kernel.split()[0] for kernel in prices.read(price_list(target.timing))["cycles"]}
    assert set(OPERATORS) - {kind.name for kind in Kind} - measured == set()
    assert [name for name in REGISTRATIONS if not registered_bytes(frozenset([name]), target)] == []


@pytest.mark.parametrize("target", CORES, ids=lambda target: target.name)
def test_layers_that_the_fit_never_saw_have_a_price(target):
    rng = np.random.default_rng(1)
    for shape_of, precision in itertools.product(LAYER_SHAPES * 3, Precision):
        (operator,) = layer(rng, shape_of, precision)[0].operators
        assert is_priced(operator, target), work(operator, target)


def test_what_was_not_measured_takes_no_other_price():
    foreign = Net((1, 64)).op(Op.CUSTOM).operators[0]
    foreign.custom_code = "Mine"
    refused = Net((1, 64), Precision.INT16X8).op(Op.CEIL).operators[0]
    for operator in (foreign, refused):
        assert (is_priced(operator, M4), builtin_cycles(operator, M4)) == (False, 0)


def test_the_estimate_waits_longer_behind_a_smaller_cache():
    (operator,) = Net((1, 8, 8, 16)).conv(16, kernel=3).operators
    flashes = Flash(0), Flash(2, 4096), Flash(5, 4096), Flash(5, 256), Flash(5, 128), Flash(5, 0)
    cycles = [builtin_cycles(operator, M4.with_flash(flash)) for flash in flashes]
    assert cycles[0] == builtin_cycles(operator, M4)
    assert cycles == sorted(set(cycles))


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_stock_kernels_share_code(target):
    operators = Net((1, 4, 4, 4)).conv(4).depthwise().dense(4).operators
    each = [stock_code_bytes([operator], target) for operator in operators]
    assert max(each) < stock_code_bytes(operators, target) < sum(each)
    assert stock_code_bytes([], target) == 0


def test_one_layer_of_another_type_links_the_general_kernel():
    narrow, wide = (Net((1, 4, 4, 4), p).conv(4).operators for p in list(Precision)[:2])
    assert stock_code_bytes(narrow + wide, M4) == stock_code_bytes(wide, M4)
    assert stock_code_bytes(wide, M4) > 1.5 * stock_code_bytes(narrow, M4)


@pytest.mark.parametrize("name", baselines.model_names())
def test_estimates_follow_real_firmware(shared, name):
    path = baselines.model_path(shared, name)
    operators = read(path).operators
    for target in CORES:
        assert [work(op, target)[0] for op in operators if not is_priced(op, target)] == []
    found = check_estimates.errors(path, M4, baselines.by_model("models.csv", M4)[name])
    assert not check_estimates.misses(path, found), found


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("seeed_yolov5_face", "RESIZE_NEAREST_NEIGHBOR"),
        ("ambiq_se_rnn", "LOGISTIC"),
        ("ambiq_se_rnn", "TANH"),
        ("mlperf_resnet8_float", "CONV_2D"),
    ],
)
def test_cheap_operators_are_not_priced_as_dear_ones(shared, name, kind):
    operators = read(baselines.model_path(shared, name)).operators
    rows = [r for r in baselines.rows("operators.csv", M4) if (r["model"], r["op"]) == (name, kind)]
    estimate = sum(builtin_cycles(operators[row["op_index"]], M4) for row in rows)
    assert estimate == pytest.approx(sum(row["cycles"] for row in rows), rel=0.25)
    assert rows
