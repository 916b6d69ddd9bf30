import baselines
import numpy as np
import pytest
from builders import Net, small_cnn

from tflm_sparse import packed
from tflm_sparse.compiler.opened import packed_operator
from tflm_sparse.model import Op, Tensor, read, schema, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Precision
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import host
from tflm_sparse.targets.arena import Arena
from tflm_sparse.targets.arena.greedy import Buffer, planned_bytes
from tflm_sparse.targets.cores import TARGETS

M4, M55 = TARGETS["cortex-m4"], TARGETS["cortex-m55"]


def residual():
    net = Net((1, 12, 12, 8)).conv(16, kernel=3)
    skip = net.tip
    net.conv(48).depthwise().conv(16).add(skip)
    axes = Tensor.constant(np.int32([1, 2]))
    return net.op(Op.MEAN, axes, shape=(1, 16), options=schema.ReducerOptionsT()).dense(4).model()


def planned_offline():
    model = Net((1, 64)).dense(64).dense(64).model()
    model.inputs[0].arena_offset = 4096
    return model


MODELS = {
    "int8": small_cnn,
    "int16x8": lambda: small_cnn(precision=Precision.INT16X8),
    "float32": lambda: small_cnn(precision=Precision.FLOAT32),
    "residual": residual,
    "offline plan": planned_offline,
    "the planner's temporaries are the peak": lambda: (
        Net((1, 4)).dense(4).dense(4).dense(4).model()
    ),
    "Prepare's temporaries are the peak": lambda: Net((1, 4)).dense(600).dense(2).model(),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_host_figure_is_the_smallest_that_allocates(name):
    model = read(write(MODELS[name]()))
    assert Arena(model, None).size() == pytest.approx(host.smallest_arena(model), abs=96)


@pytest.mark.parametrize("scratch", [0, 5000])
def test_lone_layers_take_their_scratch_from_the_arena(scratch):
    model = read(write(residual()))
    sites = layers.find(model)[::2]
    for site in sites:
        blob = packed.pack(site.layer, Encoding(Scheme.CSR8), M4.code, scratch)
        ends = site.operator.inputs[:1], site.operator.outputs
        model.subgraphs[0].replace(site.operator, packed_operator(blob, *ends))
    assert Arena(model, None).size() == pytest.approx(host.smallest_arena(model), abs=96)


def test_live_bytes_include_a_skipped_tensor():
    model = residual()
    assert Arena(model, M4).live_bytes(model.operators[2]) == 12 * 12 * (16 + 48 + 48)


@pytest.mark.parametrize(
    ("core", "conv", "depthwise"),
    [("cortex-m4", 4 * 72, 0), ("cortex-m55", 4 * 80, 4 * 124 * 9), ("generic", 0, 0)],
)
def test_scratch_is_that_of_the_cores_kernels(core, conv, depthwise):
    model = small_cnn()
    arena = Arena(model, TARGETS[core])
    assert [arena.scratch_bytes(op) for op in model.operators[:3]] == [conv, depthwise, 0]


def test_the_planner_reuses_a_gap_and_keeps_offline_places():
    assert planned_bytes([Buffer(64, 0, 1), Buffer(48, 1, 2), Buffer(32, 2, 3)]) == 112
    assert planned_bytes([Buffer(16, 0, 1, offset=32), Buffer(32, 0, 0), Buffer(48, 1, 1)]) == 96


def test_target_figures_cover_real_firmware_closely(shared):
    models = {n: read(baselines.model_path(shared, n)) for n in baselines.model_names()}
    for row in baselines.rows("models.csv"):
        model, used = models[row["model"]], row["arena_bytes"]
        size = Arena(model, TARGETS[row["core"]]).size()
        tables = 256 * sum(operator.name in ("LOGISTIC", "TANH") for operator in model.operators)
        assert used <= size <= used + tables + max(2048, used // 20), row


@pytest.mark.parametrize("code", [Op.LOGISTIC, Op.TANH])
def test_there_is_room_for_the_tables_that_some_builds_keep(code):
    """Ambiq's builds for Cortex-M4 were measured to need 896 B for this model."""
    assert 896 <= Arena(Net((1, 72), Precision.INT16X8).op(code).model(), M4).size() < 1024


def test_a_cortex_m_build_without_cmsis_nn_has_room_too():
    model = Net((1, 4, 4, 2), Precision.FLOAT32).conv(128, kernel=3).depthwise().model()
    assert Arena(model, M4).size() >= Arena(model, TARGETS["generic"]).size()
