import csv
import itertools

import numpy as np
import pytest
from builders import Net

from tflm_sparse.model import Op, Operator, Tensor, TensorType, read
from tflm_sparse.model.tflite import names
from tflm_sparse.ops.layers import Kind, Precision
from tflm_sparse.targets.cores import TARGETS
from tflm_sparse.targets.costs.builtin import builtin_cycles, stock_code_bytes
from tflm_sparse.targets.costs.builtin_work import work
from tflm_sparse.targets.costs.cmsis import Kernel, dispatch

CORES = [target for target in TARGETS.values() if target.timing]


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
    assert work(net.operators[0], "dsp")[1]["multiply"] == inside


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3), (1, 4, 4, 2)])
def test_any_operator_gets_an_estimate(shape):
    for code in names(Op):
        tensors = [Tensor(shape, TensorType.INT8) for _ in range(4)]
        assert builtin_cycles(Operator(code, tensors[:3], tensors[3:]), CORES[2]) > 0


@pytest.mark.parametrize("target", CORES, ids=lambda target: target.name)
def test_stock_kernels_share_code(target):
    each = [stock_code_bytes([kind], target) for kind in Kind]
    assert max(each) < stock_code_bytes(Kind, target) < sum(each)
    assert stock_code_bytes([], target) == 0


def test_estimates_follow_real_firmware(shared):
    with (shared / "baselines/cmsis_nn_ops.csv").open() as file:
        rows = list(csv.DictReader(file))
    for (name, core), group in itertools.groupby(rows, lambda row: (row["model"], row["core"])):
        measured = np.array([int(row["cycles"]) for row in group])
        operators = read(next(shared.glob(f"models/*/{name}.tflite"))).operators
        estimated = np.array([builtin_cycles(op, TARGETS[f"cortex-{core}"]) for op in operators])
        assert np.median(abs(estimated / measured - 1)) < 0.05
        assert estimated.sum() == pytest.approx(measured.sum(), rel=0.05)
