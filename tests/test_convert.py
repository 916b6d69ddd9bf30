"""`convert` and `densify`: their promises, inputs and reports."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from builders import Net, random_input, run_stock, small_cnn

import tflm_sparse
from tflm_sparse import CheckFailed, SparseError, packed
from tflm_sparse.base.choices import GOALS, RUNTIMES
from tflm_sparse.compiler import load
from tflm_sparse.compiler.memory import plan
from tflm_sparse.compiler.memory.placement import place_blocks
from tflm_sparse.model import read, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Precision
from tflm_sparse.run import host
from tflm_sparse.run.parity import structure

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def dense():
    """Large enough for its zeros to pay for the kernels."""
    net = Net((1, 8, 8, 32)).conv(128, kernel=3, zeros=0.9).depthwise().conv(256, zeros=0.9)
    return write(net.pool(8).flatten().dense(64, zeros=0.9).softmax().model())


@pytest.fixture
def path(dense, tmp_path):
    (tmp_path / "m.tflite").write_bytes(dense)
    return tmp_path / "m.tflite"


def test_the_default_keeps_its_promises_and_reports_what_it_wrote(dense, path):
    result = tflm_sparse.convert(path)
    flash, written = result.flash, path.with_name("m.sparse.tflite").read_bytes()
    assert path.read_bytes() == dense and written == result.data
    assert (flash.dense, flash.converted) == (len(dense), len(written))
    assert flash.converted < flash.dense / 3 and flash.sparsity > flash.container > 0
    assert flash.sparsity + flash.dead_channels + flash.container == len(dense) - len(written)
    assert host.smallest_arena(written) == result.arena.converted <= host.smallest_arena(dense)
    assert result.speed.converted < result.speed.dense
    assert tflm_sparse.convert(dense, verify=False).data == written


@pytest.mark.parametrize("seed", range(12))
def test_small_models_of_any_shape_get_no_larger_and_need_no_more_arena(seed):
    rng = np.random.default_rng(seed)
    net = Net((1, *rng.integers(2, 12, 2).tolist(), int(rng.integers(1, 24))), seed=seed)
    for _ in range(rng.integers(1, 4)):
        net.conv(int(rng.integers(1, 160)), kernel=int(rng.integers(1, 4)), zeros=rng.random())
    dense = write(net.flatten().dense(int(rng.integers(1, 20)), zeros=rng.random()).model())
    result = tflm_sparse.convert(dense, optimize=("balanced", "size")[seed % 2], verify=False)
    assert len(result.data) <= len(dense)
    assert result.target_arena.converted <= result.target_arena.dense
    assert result.plan is not None


def test_a_plan_that_breaks_a_promise_is_not_used(dense, monkeypatch):
    def wasteful(blocks, least):
        return {block: at + (1 << 16) for block, at in place_blocks(blocks, least).items()}

    monkeypatch.setattr(plan, "place_blocks", wasteful)
    result = tflm_sparse.convert(dense)
    assert result.arena.converted <= result.arena.dense
    assert {layer.format for layer in result.layers} == {"dense"}


def test_dead_channels_stay_where_their_removal_would_grow_the_arena():
    def kill(layer):
        layer.weights[0] = 0

    net = Net((1, 16, 16, 1)).conv(64, edit=kill, zeros=0).conv(64).conv(64).conv(64, edit=kill)
    dense = write(net.conv(64).conv(64).pool(16).model())
    for goal in GOALS:
        arena = tflm_sparse.convert(dense, optimize=goal, verify=False).arena
        assert arena.converted < arena.dense + 16 * 16 * 32


def test_a_mismatch_names_the_layer_and_writes_nothing(path, monkeypatch):
    def faulty_pack(layer, *arguments):
        return pack(replace(layer, bias=layer.bias + (layer.geometry.pixels == 1)), *arguments)

    pack = packed.pack
    monkeypatch.setattr(packed, "pack", faulty_pack)
    with pytest.raises(CheckFailed, match=r"op 5 \(FULLY_CONNECTED\)"):
        tflm_sparse.convert(path, format="csr")
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("command", [tflm_sparse.convert, tflm_sparse.densify])
def test_the_input_is_never_the_output(command, dense, path):
    (path.parent / "soft").symlink_to(path)
    (path.parent / "hard").hardlink_to(path)
    for name in ("m.tflite", "soft", "hard", "absent/../m.tflite"):
        with pytest.raises(SparseError, match="is the input"):
            command(path, path.parent / name)
    assert path.read_bytes() == dense


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimize": "fast"}, "choose one of balanced"),
        ({"format": "csr4"}, "choose one of auto"),
        ({"runtime": "tflm"}, "choose one of kernels"),
        ({"target": "m4"}, "cortex-m4"),
        ({"runtime": "stock", "format": "csr"}, "Leave out --format"),
        ({"output": "model.cc"}, "export"),
    ],
)
def test_wrong_options_name_the_right_ones(dense, options, message):
    with pytest.raises(SparseError, match=message):
        tflm_sparse.convert(dense, **options)


def test_converting_again_equals_converting_the_original(dense):
    for_m55 = tflm_sparse.convert(dense, target="cortex-m55", verify=False)
    assert tflm_sparse.convert(for_m55.data, verify=False).target.name == "cortex-m55"
    again = tflm_sparse.convert(for_m55.data, target="cortex-m4")
    assert again.layers == tflm_sparse.convert(dense, verify=False).layers
    assert again.flash.input == len(for_m55.data) < again.flash.dense
    assert load.recorded_target(read(again.data)).name == "cortex-m4"
    assert tflm_sparse.verify(dense, again.data).passed


@pytest.mark.parametrize("precision", Precision)
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_densify_gives_back_the_layers_for_stock_tflm(runtime, precision):
    model = small_cnn(precision=precision, zeros=0.6)
    forced = {"optimize": "size"} if runtime == "stock" else {"format": "csr"}
    converted = tflm_sparse.convert(write(model), runtime=runtime, **forced)
    assert converted.parity.layers and ("LiteRT" in converted.parity.checker) == (
        runtime == "litert"
    )
    result = tflm_sparse.densify(converted.data)
    assert result.runtime == runtime and result.output is None
    for before, after in zip(layers.find(model), layers.find(read(result.data)), strict=True):
        assert structure.layer_difference(before.layer, after.layer) is None
    values = [random_input(model.inputs[0])]
    np.testing.assert_array_equal(run_stock(result.data, values), run_stock(model, values))


def test_names_stay_on_request(dense):
    def names(**options):
        model = load.open_model(tflm_sparse.convert(dense, verify=False, **options).data)
        return {tensor.name for tensor in model.tensors} - {None}

    assert names() == {"input", "output"}
    assert "net/conv_2d_1" in names(keep_names=True)


@pytest.mark.parametrize(("goal", "ratio"), [("balanced", 1.35), ("size", 1.45)])
def test_the_example_mobilenet(goal, ratio):
    model = ROOT / "models" / "mobilenetv2.tflite"
    result = tflm_sparse.convert(model, optimize=goal, verify=goal == "balanced", write=False)
    assert result.flash.dense / result.flash.converted >= ratio


@pytest.mark.parametrize(
    "name",
    [
        "pruned/ad01_80",
        "pruned/kws_80",
        "pruned/resnet8_80",
        "third_party/mlperf_vww_int8",
        "third_party/microwakeword_okay_nabu_v2",
        "third_party/ambiq_nnid_16x8",
        "third_party/litert_while",
    ],
)
def test_real_models_convert_exactly(shared, name):
    result = tflm_sparse.convert(shared / "models" / f"{name}.tflite", write=False)
    assert result.parity.inputs and not result.parity.float_error and not result.warnings
    assert result.flash.converted < result.flash.dense
    assert result.arena.measured and result.arena.converted <= result.arena.dense


def test_converter_made_sparse_files_give_their_twins_outputs(shared):
    broken = ("denseodd_b16x1_int8", "conv1x1_unstr_int16x8", "dense_b16x1_int16x8")
    files = sorted((shared / "models" / "converter").glob("*_sparse.tflite"))
    sound = [path for path in files if not path.name.startswith(broken)]
    assert len(sound) == len(files) - len(broken) > 0
    for path in sound:
        converted = tflm_sparse.convert(path, format="csr", verify=False, write=False).data
        twin = path.with_name(path.name.replace("_sparse", "_dense"))
        assert tflm_sparse.verify(twin, converted).passed, path.name


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("converter/denseodd_b16x1_int8_sparse", "Give the dense file"),
        ("converter/conv1x1_unstr_int16x8_sparse", "without Optimize.EXPERIMENTAL_SPARSITY"),
        ("third_party/mobilenetv1_0.25_128_uint8", "uint8"),
        ("third_party/tflm_person_detect_vela", "before Vela"),
        ("third_party/pruned90_mnist_dynrange", "dynamic-range"),
        ("reports/mnist_dynamic_range", "representative_dataset"),
        ("reports/gather_int16", "no GATHER kernel for int16"),
    ],
)
def test_models_that_cannot_run_get_the_cause(shared, name, message):
    with pytest.raises(SparseError, match=message):
        tflm_sparse.convert(shared / "models" / f"{name}.tflite", write=False)


def test_a_model_that_the_converter_damaged_converts_with_a_warning(shared):
    path = shared / "models" / "converter" / "dense_b16x1_int16x8_sparse.tflite"
    result = tflm_sparse.convert(path, format="csr", write=False)
    assert result.parity.layers == 1 and "int32 bias" in " ".join(result.warnings)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_target_is_recorded_even_if_no_layer_is_packed(runtime):
    model = write(Net((1, 1, 1, 64)).conv(64, zeros=0).conv(64, zeros=0).model())
    data = tflm_sparse.convert(model, target="generic", runtime=runtime).data
    assert not load.recorded_target(read(data))
    assert tflm_sparse.check(data).models[0].target.name == "generic"
    again = tflm_sparse.convert(data, target="cortex-m4", runtime="stock").data
    for other in (again, tflm_sparse.densify(data).data):
        assert load.target_for(None, read(other)).name == "cortex-m4"
