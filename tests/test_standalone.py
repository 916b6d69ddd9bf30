"""Standalone exports: built for each core with warnings as errors, and run whole."""

import ctypes
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from builders import Net, assert_same_outputs, run_steps, small_cnn
from firmware_cases import M4, WARNINGS, pack_all, streaming
from graphs import random_graph, random_steps

import tflm_sparse
from tflm_sparse.base.errors import CheckFailed, SparseError
from tflm_sparse.cli import main
from tflm_sparse.compiler import load
from tflm_sparse.firmware import bare, folder, link
from tflm_sparse.firmware.standalone import Standalone, is_all_programs
from tflm_sparse.model import Op, read, write
from tflm_sparse.run.emulator import toolchain, tools
from tflm_sparse.run.host import library, wheel
from tflm_sparse.targets.cores import EMULATED

STREAMING = streaming()


@pytest.fixture(scope="module")
def fused():
    return tflm_sparse.convert(STREAMING, optimize="ram").data


class Result(ctypes.Structure):
    """tfs_test_result."""

    _fields_ = (
        ("failure", ctypes.c_char_p),
        *((name, ctypes.c_int) for name in ("op_index", "layers_checked", "outputs_checked")),
        ("loops", ctypes.c_char_p),
        ("cycles", ctypes.c_uint32),
        ("op_name", ctypes.c_char_p),
    )


class OnHost:
    """An export as a program on this machine calls it. It is linked with no libm."""

    def __init__(self, place, name="bench_model"):
        out, sources = place / "model.so", (place / "src").rglob("*.c")
        flags = "-std=c99", "-shared", "-fPIC", "-DTFS_ANY_CORE", "-Wl,-z,defs"
        subprocess.run(["cc", *flags, *WARNINGS, *sources, "-o", out], check=True)
        header = (place / f"src/{name}.h").read_text()
        size = int(re.search(f"#define {name.upper()}_ARENA_BYTES (\\d+)", header)[1])
        self.memory = np.frombuffer(np.random.default_rng(0).bytes(size + 16), np.uint8).copy()
        self.arena = -(-self.memory.ctypes.data // 16) * 16
        self.library, self.name = ctypes.CDLL(out), name

    def call(self, function, returns, *arguments, offset=0):
        found = getattr(self.library, f"{self.name}_{function}")
        found.restype = returns
        return found(ctypes.c_void_p(self.arena + offset), *arguments)

    def run(self, model, steps):
        assert self.call("init", ctypes.c_char_p) is None
        for inputs in steps:
            for index, x in enumerate(inputs):
                ctypes.memmove(self.call("input", ctypes.c_void_p, index), x.tobytes(), x.nbytes)
            self.call("invoke", None)
            yield [self.output(index, tensor) for index, tensor in enumerate(model.outputs)]

    def output(self, index, tensor):
        data = ctypes.string_at(self.call("output", ctypes.c_void_p, index), tensor.nbytes)
        return np.frombuffer(data, tensor.dtype).reshape(tensor.shape)

    def assert_equals_tflm(self, data):
        model = read(data)
        steps = random_steps(model, 1, 4)
        assert_same_outputs(run_steps(data, steps), [*self.run(model, steps)])


def export(data, place, **options):
    return tflm_sparse.export(data, place, name="bench", standalone=True, **options)


@pytest.mark.parametrize("core", EMULATED)
def test_a_model_runs_whole_on_every_core(core, monkeypatch):
    monkeypatch.setattr(toolchain, "FLAGS", (*toolchain.FLAGS, *WARNINGS))
    data = tflm_sparse.convert(STREAMING, target=core, optimize="ram", verify=False).data
    result = tflm_sparse.bench(data)
    firmware, estimate = result.firmware, tflm_sparse.check(data, standalone=True).models[0]
    assert firmware.standalone and not result.estimated
    assert firmware.cycles == result.cycles == sum(layer.cycles for layer in result.layers)
    assert firmware.arena_bytes == estimate.arena.used
    assert firmware.flash_bytes == pytest.approx(estimate.image.used, rel=0.1)
    assert 0 < firmware.stack_bytes <= estimate.footprint.kernel_stack_bytes


def test_wait_states_reach_the_whole_run(fused):
    slow, fast = (tflm_sparse.bench(fused, wait_states=waits).firmware for waits in (5, 0))
    assert slow.cycles > fast.cycles and slow.instructions == fast.instructions


@pytest.mark.parametrize("flags", ["-mpure-code -Os", "-fPIC", "-O0"])
def test_other_builds_pass_the_self_test(fused, monkeypatch, flags):
    monkeypatch.setattr(toolchain, "FLAGS", (*toolchain.FLAGS, *flags.split()))
    with bare.built(fused, M4, Standalone.of(load.seen_through(read(fused)))) as firmware:
        firmware.self_test()


def test_the_portable_loops_keep_their_speed_in_a_debug_build(monkeypatch):
    data = tflm_sparse.convert(write(small_cnn()), target="cortex-m3", verify=False).data
    release = tflm_sparse.bench(data, standalone=True).cycles
    monkeypatch.setattr(toolchain, "FLAGS", (*toolchain.FLAGS, "-Og"))
    assert tflm_sparse.bench(data, standalone=True).cycles < 1.05 * release


def test_the_c_interface_equals_tflm_and_init_resets_the_state(fused, tmp_path):
    result = export(fused, tmp_path)
    assert {Path(path).suffix for path in result.files if path.startswith("src/")} <= {
        *(".c", ".h", ".S", ".def", ".txt")
    }
    assert not any(b"tensorflow" in content for content in result.files.values())
    assert result.models[0].model_bytes < len(next(load.packed_operators(read(fused))).blob)
    host = OnHost(tmp_path)
    for _ in range(2):
        host.assert_equals_tflm(STREAMING)
    assert b"aligned" in host.call("init", ctypes.c_char_p, offset=4)
    assert b"aligned" in host.call("self_test", Result, offset=4).failure
    assert [host.call("output", ctypes.c_void_p, index) for index in (-1, 2)] == [None, None]
    passed = host.call("self_test", Result)
    assert (passed.failure, passed.layers_checked, passed.outputs_checked) == (None, 5, 2)


@pytest.mark.parametrize("seed", [3, 14, 19])
def test_dense_files_of_every_type_are_converted_on_the_way(seed, tmp_path):
    data = write(random_graph(seed))
    assert "Converted with" in export(data, tmp_path, target="generic").models[0].notes[0]
    host = OnHost(tmp_path)
    host.assert_equals_tflm(data)
    passed = host.call("self_test", Result)
    assert passed.failure is None and passed.outputs_checked


def test_a_file_that_needs_tflm_only_by_choice_or_by_age_is_converted_again(tmp_path):
    dense = write(small_cnn())
    by_choice = tflm_sparse.convert(dense, target="esp32s3").data
    for number, data in enumerate([by_choice, write(pack_all(small_cnn()))]):
        assert not is_all_programs(read(data))
        export(data, tmp_path / str(number))
        OnHost(tmp_path / str(number)).assert_equals_tflm(dense)


def test_models_of_one_firmware_share_the_kernels(tmp_path):
    models = {"one": STREAMING, "two": write(small_cnn())}
    for name, data in models.items():
        (tmp_path / name).write_bytes(data)
    paths = [str(tmp_path / name) for name in models]
    assert main(["export", *paths, "-o", str(tmp_path / "out"), "--standalone"]) == 0
    for name, data in models.items():
        OnHost(tmp_path / "out", f"{name}_model").assert_equals_tflm(data)


def test_operators_that_need_tflm_are_named_and_nothing_is_written(tmp_path, capsys):
    net = Net((1, 32)).dense(8).op(Op.L2_NORMALIZATION).op(Op.CUSTOM)
    net.operators[2].custom_code = "Mine"
    (tmp_path / "m.tflite").write_bytes(write(net.model()))
    arguments = ["export", tmp_path / "m.tflite", "-o", tmp_path / "out", "--standalone", "--json"]
    assert main(list(map(str, arguments))) == 2
    error = json.loads(capsys.readouterr().out)["error"]
    assert "L2_NORMALIZATION (op 1)" in error and "Mine (op 2)" in error
    assert not (tmp_path / "out").exists()


def test_a_program_that_the_validator_refuses_is_not_exported(fused, tmp_path):
    blob = next(load.packed_operators(read(fused))).blob
    capacity = fused.index(blob) + 20 + 12
    with pytest.raises(SparseError, match="outside its memory"):
        export(fused[:capacity] + b"\xff\xff\xff\x00" + fused[capacity + 4 :], tmp_path)


def test_an_export_needs_neither_the_wheel_nor_a_compiler(fused, tmp_path, monkeypatch):
    expected = export(fused, tmp_path / "a").files
    monkeypatch.setattr(wheel, "available", lambda: False)
    monkeypatch.setattr(library, "is_built", lambda: False)
    assert export(fused, tmp_path / "b").files == expected


def test_with_no_compiler_convert_says_what_it_checked_and_verify_what_to_do(monkeypatch):
    dense = write(Net((1, 4, 4, 32)).conv(32, zeros=0.8).model())
    monkeypatch.setattr(library, "find_spec", lambda name: None)
    library.library.cache_clear()
    converted = tflm_sparse.convert(dense)
    assert "without a C compiler" in converted.parity.not_run
    with pytest.raises(SparseError, match="Install one"):
        tflm_sparse.verify(dense, converted.data)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("bench_model.c", r"(memset\(.*?, )", r"\g<1>1 + ", r"op \d+ \(READ_VARIABLE\)"),
        ("kernels/tfs_config.h", "#define TFS_WITH_PAIR 1", "", r"op \d+ \(ADD\): its output"),
        ("kernels/program/tfs_program_run.c", r"tfs_move\(", "if (0) tfs_move(", "its output"),
        # State that is lost shows only from the second inference on.
        (
            "bench_model.c",
            r"bench_model_invoke_watched.*\{",
            r"\g<0> bench_model_init(arena);",
            "READ",
        ),
    ],
)
def test_the_self_test_names_the_first_step_that_goes_wrong(
    fused, tmp_path, file, old, new, message
):
    files = dict(folder.render({link.NAME: fused}, M4, standalone=True).files)
    text, count = re.subn(old, new, files[f"src/{file}"].decode(), count=1)
    assert count == 1
    files[f"src/{file}"] = text.encode()
    layout = Standalone.of(load.seen_through(read(fused)))
    with pytest.raises(CheckFailed, match=message):
        bare.BareFirmware(files, layout, M4, tmp_path).self_test()


def test_cmake_builds_it_with_no_cxx_and_optimises_a_debug_build(fused, tmp_path):
    export(fused, tmp_path / "my model", section=".far")
    readme = (tmp_path / "my model/README.md").read_text()
    example = readme.partition("```c\n")[2].partition("```")[0]
    (tmp_path / "main.c").write_text(
        example + "int main(void) { return start() || !infer(arena); }"
    )
    (tmp_path / "CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.20)
        project(app C)
        add_subdirectory("my model")
        add_executable(app main.c)
        target_compile_definitions(tflm_sparse PRIVATE TFS_ANY_CORE)
        target_link_libraries(app PRIVATE tflm_sparse)
        """
    )
    options = "BUILD_TYPE=Debug", "EXPORT_COMPILE_COMMANDS=ON", "CXX_COMPILER=none"
    tools.output("cmake", "-B", "build", *(f"-DCMAKE_{each}" for each in options), cwd=tmp_path)
    tools.output("cmake", "--build", "build", cwd=tmp_path)
    tools.output(str(tmp_path / "build/app"))
    commands = json.loads((tmp_path / "build/compile_commands.json").read_text())
    assert all(
        ("-O2" in c["command"]) == bool(re.search(r"/kernels/.*\.c$", c["file"])) for c in commands
    )
    assert b".far" in tools.output("size", "-A", tmp_path / "build/app")
