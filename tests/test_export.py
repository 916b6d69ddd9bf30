"""What `export` writes, and what it refuses."""

import errno
import itertools
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from builders import Net, small_cnn
from firmware_cases import only_layers, pack_all

import tflm_sparse
from tflm_sparse.base.errors import SparseError
from tflm_sparse.cli import main
from tflm_sparse.firmware import manifest
from tflm_sparse.firmware.folder import identifier
from tflm_sparse.firmware.resolver import resolver_for
from tflm_sparse.model import Op, TensorType, write
from tflm_sparse.ops.layers import Precision
from tflm_sparse.targets.cores import TARGETS

MODEL = write(pack_all(small_cnn()))


def tree(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_command_writes_the_model_and_exactly_its_operators(tmp_path, capsys):
    (tmp_path / "wake word.sparse.tflite").write_bytes(MODEL)
    arguments = ["export", tmp_path / "wake word.sparse.tflite", "-o", tmp_path / "out", "--json"]
    assert main(list(map(str, arguments))) == 0
    assert json.loads(capsys.readouterr().out)["models"][0]["name"] == "wake_word_model"
    source = (tmp_path / "out/src/wake_word_model.cpp").read_text()
    assert bytes.fromhex("".join(re.findall("0x(..),", source))) == MODEL
    assert re.findall(r"Add(\w+)\(", source) == [
        "Ops",
        "AveragePool2D",
        "Reshape",
        "Softmax",
        "Ops",
    ]
    assert "Resolver<4>" in (tmp_path / "out/src/wake_word_model.h").read_text()
    assert json.loads((tmp_path / "out/library.json").read_text())["name"] == "wake_word_model"


@pytest.mark.parametrize(
    ("stem", "name"),
    [
        ("kws_80", "kws_80_model"),
        ("model", "sparse_model"),
        ("my_model", "my_model"),
        ("3d-Net */", "sparse_3d_net_model"),
        ("class", "class_model"),
        ("模型", "sparse_model"),
    ],
)
def test_any_file_name_gives_an_identifier(stem, name):
    assert identifier(stem) == name


def test_a_dense_file_goes_in_as_it_is(tmp_path):
    data = write(small_cnn()) + bytes(7)
    source = tflm_sparse.export(data, tmp_path).files["src/sparse_model.cpp"].decode()
    assert bytes.fromhex("".join(re.findall("0x(..),", source))) == data


def test_the_arena_has_room_for_the_scratch_of_arduinos_cmsis_nn(tmp_path):
    def headroom(net):
        data = write(net.model())
        (exported,) = tflm_sparse.export(data, tmp_path).models
        return exported.arena_bytes - tflm_sparse.check(data).models[0].arena.used

    assert headroom(Net((1, 4, 4, 64)).conv(8)) == 256
    assert headroom(Net((1, 4, 4, 64)).conv(8, stride=2)) == 256 + 256
    assert headroom(Net((1, 4, 4, 64)).depthwise()) == 256 + 1152


def test_int8_registrations_serve_only_int8_operators():
    assert "resolver.AddConv2D(Register_CONV_2D_INT8())" in resolver_for(small_cnn()).calls
    assert "resolver.AddConv2D()" in resolver_for(small_cnn(precision=Precision.INT16X8)).calls


@pytest.mark.parametrize(
    ("name", "method"),
    [("SignalPCAN", "PCAN"), ("CIRCULAR_BUFFER", "CircularBuffer"), ("TFLM_DECODE", "Decode")],
)
def test_tflms_own_custom_operators_are_registered(name, method):
    model = Net((1, 4)).op(Op.CUSTOM).model()
    model.operators[0].custom_code = name
    assert resolver_for(model).calls == (f"resolver.Add{method}()",)


def test_a_foreign_operator_gets_a_slot_and_its_name_stays_out_of_the_sources(tmp_path):
    model = pack_all(Net((1, 32)).dense(8).op(Op.CUSTOM).model())
    model.operators[1].custom_code = 'mine"\n#error'
    result = tflm_sparse.export(write(model), tmp_path)
    (exported,) = result.models
    assert (exported.layers_checked, exported.outputs_checked) == (1, 0)
    assert "mine" in exported.notes[0]
    assert b"Resolver<2>" in result.files["src/sparse_model.h"]
    assert not any(b'mine"' in content for content in result.files.values())


def test_only_the_kernels_of_the_core_and_the_model_are_written(tmp_path):
    m4 = tflm_sparse.export(MODEL, tmp_path)
    assert any(name.endswith(".S") for name in m4.files)
    assert "src/ports/wheel.c" not in m4.files
    m3 = tflm_sparse.export(write(only_layers(TARGETS["cortex-m3"])), tmp_path)
    assert not list(tmp_path.rglob("*.S"))
    assert len(tree(tmp_path)) == len(m3.files) + 1


@pytest.mark.parametrize("core", ["cortex-m55", "cortex-m3", "generic"])
def test_another_family_gets_the_command_that_converts_for_it(tmp_path, core):
    with pytest.raises(SparseError, match=f"tflm-sparse convert .* --target {core}"):
        tflm_sparse.export(MODEL, tmp_path, target=core)
    assert not tree(tmp_path)


def test_the_same_family_needs_no_conversion(tmp_path):
    assert tflm_sparse.export(MODEL, tmp_path, target="cortex-m7").target.name == "cortex-m7"


def test_a_model_that_tflm_cannot_run_is_refused(tmp_path):
    model = Net((1, 32), Precision.FLOAT32).dense(8).model()
    weights = model.operators[0].inputs[1]
    weights.type, weights.data = TensorType.INT8, np.ones(weights.shape, np.int8).tobytes()
    with pytest.raises(SparseError, match="dynamic-range"):
        tflm_sparse.export(write(model), tmp_path)


def test_a_section_cannot_carry_code(tmp_path):
    with pytest.raises(SparseError, match="linker section"):
        tflm_sparse.export(MODEL, tmp_path, section='"))) int x; //')


@pytest.mark.parametrize("path", ["CMakeLists.txt", "src", "src/kernels/tfs.h"])
def test_files_of_others_are_never_replaced(tmp_path, path):
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / path).write_text("mine")
    with pytest.raises(SparseError, match="did not write"):
        tflm_sparse.export(MODEL, tmp_path)
    assert tree(tmp_path) == {tmp_path / path: b"mine"}


def test_a_second_export_replaces_its_own_files_unless_they_were_edited(tmp_path):
    manifest.write_folder(tmp_path, {"a": b"1\n", "old/b": b"2"})
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "a").write_bytes(b"1\r\n")
    manifest.write_folder(tmp_path, {"a": b"3"})
    assert sorted(path.name for path in tmp_path.iterdir()) == [manifest.MANIFEST, "a", "notes"]
    (tmp_path / "a").write_text("edited")
    for files in ({"a": b"4"}, {"c": b"5"}):
        with pytest.raises(SparseError, match="changed since"):
            manifest.write_folder(tmp_path, files)
    assert (tmp_path / "a").read_text() == "edited"


def fail_at_third_call(function, failure):
    calls = itertools.count(1)

    def failing(*arguments):
        if next(calls) == 3:
            raise failure
        return function(*arguments)

    return failing


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_failed_export_leaves_the_earlier_one_whole(tmp_path, monkeypatch, failure):
    manifest.write_folder(tmp_path, {"a": b"1", "b": b"1"})
    earlier = tree(tmp_path)
    monkeypatch.setattr(os, "fsync", fail_at_third_call(os.fsync, failure))
    with pytest.raises((SparseError, KeyboardInterrupt)):
        manifest.write_folder(tmp_path, {"a": b"2", "b": b"2"})
    assert tree(tmp_path) == earlier


def test_an_export_killed_between_renames_can_be_run_again(tmp_path, monkeypatch):
    manifest.write_folder(tmp_path, {"a": b"1", "b": b"1"})
    monkeypatch.setattr(Path, "replace", fail_at_third_call(Path.replace, KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        manifest.write_folder(tmp_path, {"a": b"2", "b": b"2"})
    manifest.write_folder(tmp_path, {"a": b"3", "b": b"3"})
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() == b"3"


@pytest.mark.parametrize("text", ["", "[1]", '{"a": 1}', '{"../outside": ["%s"]}'])
def test_a_damaged_manifest_removes_nothing(tmp_path, text):
    (tmp_path / "outside").write_bytes(b"mine")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / manifest.MANIFEST).write_text(text.replace("%s", manifest._digest(b"mine")))
    with pytest.raises(SparseError):
        manifest.write_folder(tmp_path / "out", {"a": b"1"})
    assert (tmp_path / "outside").exists()
