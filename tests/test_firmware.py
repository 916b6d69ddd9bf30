"""Exports, built for each core with warnings as errors and run on a stand-in for TFLM."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from builders import Net, random_layer
from firmware_cases import (
    FAKE,
    M4,
    WARNINGS,
    fake_headers,
    fake_tflm,
    only_layers,
    pack_all,
    streaming,
)

import tflm_sparse
from tflm_sparse.base.errors import CheckFailed, SparseError
from tflm_sparse.cli import main
from tflm_sparse.compiler import load
from tflm_sparse.firmware import folder, link
from tflm_sparse.model import Op, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Kind, Precision, reference
from tflm_sparse.run.emulator import machine, toolchain, tools
from tflm_sparse.run.emulator.program import Program
from tflm_sparse.run.parity import stress
from tflm_sparse.targets.cores import EMULATED, TARGETS

GENERATIONS = {"cortex-m3": ["MOVED"], "cortex-m55": ["MOVED"], "cortex-m0plus": ["ARDUINO_TFLM"]}


@pytest.fixture(scope="module")
def include(tmp_path_factory):
    return fake_headers(tmp_path_factory.mktemp("tflm"))


def render(model):
    return folder.render({link.NAME: write(model)}, M4)


def run(files, model, tflm, target=M4):
    return link.run_linked(files, target, tflm, bytes(model.inputs[0].nbytes))


@pytest.mark.parametrize("core", EMULATED)
def test_an_export_builds_cleanly_and_passes_its_self_test(include, tmp_path, monkeypatch, core):
    target, model = TARGETS[core], only_layers(TARGETS[core])
    tflm = fake_tflm(include, target, *GENERATIONS.get(core, ()))
    result = tflm_sparse.export(write(model), tmp_path, name="bench")
    (exported,) = result.models
    assert (exported.layers_checked, exported.outputs_checked) == (4, 1)
    monkeypatch.setattr(toolchain, "FLAGS", (*toolchain.FLAGS, *WARNINGS))
    image, operators = run(result.files, model, tflm, target)
    assert len(operators) == 4
    assert 0.98 < sum(operator.cycles for operator in operators) / image.cycles < 1.02
    assert image.flash_bytes > exported.model_bytes


@pytest.mark.parametrize("precision", [Precision.INT16X8, Precision.FLOAT32])
def test_other_types_pass_their_self_test(include, precision):
    model = only_layers(precision=precision)
    export = render(model)
    assert export.models[0].layers_checked == 4
    run(export.files, model, fake_tflm(include))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("bench_model_self_test.cpp", r"0x[0-9a-f]{8}u", "1u", r"op 0 \(CONV_2D\): its output"),
        ("bench_model_self_test.cpp", r"0x[0-9a-f]{8}u,\n}", "1u}", "model's output"),
        ("kernels/tfs_config.h", "#define TFS_WITH_TAPS 1", "", "leaves out TFS_WITH_TAPS"),
        ("kernels/tfs_config.h", "#define TFS_WITH_INT8 1", "", "leaves out TFS_WITH_INT8"),
    ],
)
def test_a_wrong_answer_or_a_missing_kernel_is_named(include, file, old, new, message):
    model = only_layers()
    files = dict(render(model).files)
    files[f"src/{file}"] = re.sub(old, new, files[f"src/{file}"].decode(), count=1).encode()
    with pytest.raises(CheckFailed, match=message):
        run(files, model, fake_tflm(include))


def test_programs_with_state_pass_their_self_test(include):
    data = tflm_sparse.convert(streaming(), optimize="ram").data
    assert tflm_sparse.bench(data, tflm=fake_tflm(include).libraries, include=[include]).firmware


def test_a_stock_kernel_that_differs_is_named(include):
    model = pack_all(Net((1, 4, 4, 8)).conv(8).flatten().dense(4).model())
    run(render(model).files, model, fake_tflm(include))
    with pytest.raises(CheckFailed, match=r"op 1 \(RESHAPE\): a stock kernel differs"):
        run(render(model).files, model, fake_tflm(include, M4, "WRONG_RESHAPE"))


def test_layers_are_checked_behind_an_operator_that_the_host_cannot_run(include, monkeypatch):
    model = pack_all(Net((1, 4, 4, 8)).conv(8).flatten().dense(4).model())
    monkeypatch.setattr(load, "is_foreign", lambda operator: operator.code == Op.RESHAPE)
    export = render(model)
    assert export.models[0].layers_checked == 2 and "RESHAPE" in export.models[0].notes[0]
    run(export.files, model, fake_tflm(include, M4, "WRONG_RESHAPE"))


@pytest.mark.parametrize("standalone", [False, True])
def test_the_sketch_compiles(include, tmp_path, standalone):
    tflm_sparse.export(write(only_layers()), tmp_path, name="wake", standalone=standalone)
    (tmp_path / "Chirale_TensorFlowLite.h").touch()
    (tmp_path / "Arduino.h").write_text(
        "#include <string.h>\nunsigned long millis(), micros();\nvoid delay(int);\n"
        "struct Port { operator bool(); void begin(int), print(long), println(const char*); };\n"
        "extern Port Serial;"
    )
    flags = "-std=c++11", "-fsyntax-only", "-DARDUINO_TFLM", "-Isrc", "-I.", f"-I{include}"
    sketch = "-include", "Arduino.h", "-x", "c++", "examples/wake_model/wake_model.ino"
    tools.output(M4.toolchain.tool("g++"), *flags, *WARNINGS, *sketch, cwd=tmp_path)


def test_models_of_one_firmware_share_their_kernels(include, tmp_path):
    models = {"bench": only_layers(), "other": only_layers(precision=Precision.FLOAT32)}
    for name, model in models.items():
        (tmp_path / name).write_bytes(write(model))
    result = tflm_sparse.export([tmp_path / name for name in models], tmp_path / "out")
    assert {"INT8", "FLOAT32"} <= result.features
    run(result.files, models["bench"], fake_tflm(include))
    with pytest.raises(SparseError, match="names differ"):
        tflm_sparse.export([tmp_path / "bench"] * 2, tmp_path / "out")


def test_the_port_takes_the_scale_product_of_its_tflm(include):
    """The expected outputs are those of the double product, on a layer that tells them apart."""
    layer = random_layer(rows=4, channels=4, zeros=1.0, per_channel=False)
    for seed in range(1000):
        scales = np.float32(np.random.default_rng(seed).uniform(1e-3, 2e-3, 1))
        quantization = replace(layer.quantization, weight_scales=scales, output_zero_point=0)
        ratio = quantization.input_scale * float(scales[0]) / quantization.output_scale
        bias = np.int64((np.arange(100, 104) + 0.5) / ratio)
        layer = replace(layer, quantization=quantization, bias=bias)
        zeros = np.zeros(4, np.int8)
        if (reference.run(layer, zeros) != reference.run(layer, zeros, True)).any():
            break
    model = pack_all(layers.one_op_model(layer))
    export = render(model)
    assert "October 2026" in export.models[0].notes[0]
    for defines in [], ["FLOAT_PRODUCT"]:
        run(export.files, model, fake_tflm(include, M4, *defines))
    with pytest.raises(CheckFailed, match="differs from the known answer"):
        run(export.files, model, fake_tflm(include, M4, "TFS_PRODUCT=TFS_PRODUCT_FLOAT"))

    files, path = dict(export.files), "src/bench_model_self_test.cpp"
    files[path] = files[path].replace(b"TFS_PRODUCT_DOUBLE", b"TFS_PRODUCT_FLOAT")
    with pytest.raises(CheckFailed, match="differs from the known answer"):
        run(files, model, fake_tflm(include, M4, "FLOAT_PRODUCT"))


@pytest.mark.parametrize(
    "define", ["TFLITE_SINGLE_ROUNDING=1", "CMSIS_NN_USE_SINGLE_ROUNDING", "CONFIG_NN_SKIP_NUDGE"]
)
def test_other_rounding_does_not_compile(include, define):
    model = only_layers()
    with pytest.raises(SparseError, match="double rounding"):
        run(render(model).files, model, fake_tflm(include, M4, define))


@pytest.mark.parametrize("core", ["cortex-m3", "cortex-m55"])
def test_another_core_family_does_not_compile_unless_asked(include, core):
    model, target = only_layers(), TARGETS[core]
    files = render(model).files
    with pytest.raises(SparseError, match="tflm-sparse convert MODEL --target"):
        run(files, model, fake_tflm(include, target), target)
    run(files, model, fake_tflm(include, target, "TFS_ANY_CORE"), target)


def test_a_library_may_leave_out_its_log_but_nothing_else(include, tmp_path):
    source, builder = tmp_path / "main.c", link.Builder(M4, fake_tflm(include))
    source.write_text(
        "#include <stdarg.h>\nvoid LOG(const char *, va_list);\n"
        "static void say(const char *f, ...) { va_list a; va_start(a, f); LOG(f, a); }\n"
        'int main(void) { say("op %d", 7); return 0; }\n'
    )
    path = builder.link([builder.compile(source, "-DLOG=DebugLog")], tmp_path / "log.elf")
    assert machine.execute(M4, Program(path, M4.toolchain), b"").log == "op 7"
    with pytest.raises(SparseError, match=r"No --tflm library defines uart_print\. Give"):
        builder.link([builder.compile(source, "-DLOG=uart_print")], tmp_path / "log.elf")


def test_a_library_for_another_architecture_is_refused(include):
    with pytest.raises(SparseError, match="not built for a core like rv32imc"):
        link.Builder(TARGETS["rv32imc"], fake_tflm(include))


def test_cmake_inherits_the_defines_of_the_tflm_target(include, tmp_path):
    tflm_sparse.export(write(only_layers()), tmp_path / "my model", name="bench", section=".far")
    (tmp_path / "main.cpp").write_text(
        '#include "bench_model.h"\n'
        "bench_model::Resolver resolver;\n"
        "int main() { return bench_model::SelfTest(resolver, nullptr, 0).cycles; }\n"
    )
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.20)
        project(app C CXX)
        set(CMAKE_CXX_STANDARD 11)
        add_library(tflm STATIC "{FAKE}/fake_tflm.cpp")
        target_include_directories(tflm PUBLIC "{include}")
        target_compile_definitions(tflm PRIVATE MOVED)
        set(TFLM_SPARSE_TFLM tflm)
        add_subdirectory("my model")
        add_executable(app main.cpp)
        target_compile_definitions(app PRIVATE MOVED)
        target_link_libraries(app PRIVATE tflm_sparse)
        """
    )
    flags = " ".join(M4.toolchain.flags)
    settings = {"SYSTEM_NAME": "Generic", "C_COMPILER": M4.toolchain.tool("gcc"), "C_FLAGS": flags}
    settings |= {"CXX_COMPILER": M4.toolchain.tool("g++"), "CXX_FLAGS": flags}
    options = (f"-DCMAKE_{name}={value}" for name, value in settings.items())
    tools.output("cmake", "-B", "build", *options, cwd=tmp_path)
    tools.output("cmake", "--build", "build", cwd=tmp_path)
    sections = tools.output(M4.toolchain.tool("size"), "-A", tmp_path / "build/app").decode()
    size, address = map(int, re.search(r"\.far +(\d+) +(\d+)", sections).groups())
    assert (size, address % 16) == (len(write(only_layers())), 0)


def test_the_make_fragment_lists_every_source(tmp_path):
    tflm_sparse.export(write(only_layers()), tmp_path / "out")
    makefile = b"include out/tflm_sparse.mk\nall:\n\t@echo $(TFLM_SPARSE_SOURCES)\n"
    listed = tools.output("make", "-s", "-f", "-", cwd=tmp_path, stdin=makefile).decode().split()
    assert sorted(tmp_path / path for path in listed) == toolchain.sources_in(tmp_path)


@pytest.mark.parametrize("seed", range(20))
def test_extremes_reach_the_bounds_of_a_row(seed):
    rng = np.random.default_rng(seed)
    kernel, stride, dilation = (tuple(rng.integers(1, 4, 2).tolist()) for _ in range(3))
    window = {"kernel": kernel, "stride": stride, "dilation": dilation}
    layer = random_layer(rng, Kind.CONV_2D, rows=4, channels=6, size=12, groups=2, **window)
    real = replace(layer, precision=Precision.FLOAT32, quantization=None, bias=np.zeros(4))
    outputs = [reference.run(real, x) for x in stress.extremes(layer, stress.pattern(layer))]
    weights = layer.weights.astype(int)
    row = np.abs(weights[2:]).sum(1).argmax() + 2
    sums = np.stack(outputs)[..., row]
    assert (sums == np.maximum(127 * weights[row], -128 * weights[row]).sum()).any()
    assert (sums == np.minimum(127 * weights[row], -128 * weights[row]).sum()).any()


def test_bench_reports_the_smallest_arena_of_a_linked_model(include, tmp_path, capsys):
    (tmp_path / "m.tflite").write_bytes(write(pack_all(Net((1, 32)).dense(16).model())))
    (library,) = fake_tflm(include).libraries
    arguments = ["bench", tmp_path / "m.tflite", "--tflm", library, "-I", include, "--json"]
    assert main(list(map(str, arguments))) == 0
    firmware = json.loads(capsys.readouterr().out)["firmware"]
    assert firmware["arena_bytes"] == 32 + 16 + 1008  # the stand-in's planner takes 1,000 B
