"""The frame that every command shares, and what convert, verify and densify print."""

import importlib
import json
import os
import pkgutil
import shlex
import signal
import subprocess
import sys

import pytest
from builders import Net, small_cnn
from PIL import Image

import tflm_sparse
from tflm_sparse import cli
from tflm_sparse.cli.output import Output
from tflm_sparse.model import write

COMMAND = [sys.executable, "-m", "tflm_sparse"]


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(cli.TRACEBACK_VARIABLE, raising=False)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    for name, options in {"m": {}, "other": {"seed": 1}, "my dénse": {"zeros": 0}}.items():
        (tmp_path / f"{name}.tflite").write_bytes(write(small_cnn(**options)))


@pytest.fixture
def run(capsys):
    def run(line):
        try:
            status = cli.main(shlex.split(line))
        except SystemExit as leaving:
            status = leaving.code
        return status, *capsys.readouterr()

    return run


def assert_fits(text):
    assert max(map(len, text.splitlines())) <= 100 and "\x1b" not in text


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_help_has_examples_that_parse(run, name):
    for line in ("--help", f"{name} --help"):
        status, out, _ = run(line)
        examples = [row for row in out.splitlines() if row.startswith(f"  tflm-sparse {name}")]
        assert status == 0 and examples
        assert_fits(out)
        for example in examples:
            assert cli._parse(shlex.split(example.split(">")[0], comments=True)[1:]).command == name


def test_help_imports_nothing_heavy():
    modules = ", ".join(f"tflm_sparse.cli.{name}" for name in cli.COMMANDS)
    script = f"import sys, {modules}; print(*{{'numpy', 'rich', 'flatbuffers'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_no_submodule_hides_a_public_function():
    names = {module.name for module in pkgutil.iter_modules(tflm_sparse.__path__)}
    assert not names & set(tflm_sparse.__all__)
    for name in cli.COMMANDS:
        workflow = importlib.import_module(f"tflm_sparse.workflows.{name}")
        assert getattr(tflm_sparse, name) is getattr(workflow, name)


def test_convert_and_verify_take_images_with_their_scaling(run, tmp_path):
    (tmp_path / "m.tflite").write_bytes(write(Net((1, 8, 8, 3)).conv(8).model()))
    Image.linear_gradient("L").save("a.png")
    for command in ("convert m.tflite", "verify m.tflite m.sparse.tflite"):
        assert run(f"{command} --data a.png --pixels 128/128")[::2] == (0, "")
        assert "unknown --pixels" in run(f"{command} --data a.png --pixels 0-1")[2]


def test_convert_verify_and_densify_in_turn(run):
    status, out, err = run("convert m.tflite --format csr")
    assert (status, err) == (0, "")
    assert_fits(out)
    summary = [line.split()[0] for line in out.split("\n\n")[0].splitlines() if line[0] != " "]
    assert summary == ["image", "file", "RAM", "time", "parity", "note", "try", "next"]
    assert "sparsity -" in run("convert m.tflite --format csr -v")[1]
    assert "tflm-sparse export m.sparse.tflite -o firmware/" in out

    assert run("verify m.tflite m.sparse.tflite")[0] == 0
    status, out, _ = run("verify other.tflite m.sparse.tflite")
    assert status == 1 and "FAILED at op 0 (CONV_2D)" in out
    assert run("densify m.sparse.tflite -o back.tflite")[0] == 0
    assert run("verify m.tflite back.tflite")[0] == 0


def test_a_format_that_no_layer_can_hold_is_named_as_the_cause(run):
    assert "No layer can hold nibbles" in run("convert m.tflite --format nibbles --no-verify")[1]
    status, _, err = run("convert m.tflite --format nibbles --max-arena 16")
    assert status == 1 and "on cortex-m4 with --format nibbles" in err


def test_an_unknown_option_points_to_the_help_of_its_command(run):
    status, _, err = run("densify m.tflite --max-image 40K")
    assert status == 2 and "--max-image 40K; see `tflm-sparse densify --help`" in err


def test_a_dense_model_is_pointed_to_prune(run):
    status, out, _ = run("convert 'my dénse.tflite' --no-verify")
    assert status == 0 and "less flash" in out and "not checked" in out
    assert "tflm-sparse prune 'my dénse.tflite' --sparsity" in out


def test_litert_users_are_told_to_turn_the_delegate_off(run):
    assert "BUILTIN_WITHOUT_DEFAULT_DELEGATES" in run("convert m.tflite --runtime litert")[1]


@pytest.mark.parametrize(
    ("line", "status", "field"),
    [
        ("convert m.tflite", 0, "flash"),
        ("densify m.tflite", 0, "output"),
        ("verify m.tflite other.tflite", 1, "parity"),
        ("convert absent.tflite", 2, "error"),
        ("convert m.tflite --target m4", 2, "error"),
        ("export m.tflite", 2, "error"),
    ],
)
def test_json_is_one_object_and_text_goes_to_stderr(run, line, status, field):
    found, out, err = run(f"{line} --json")
    result = json.loads(out)
    assert (found, result["exit_status"], result["schema_version"]) == (status, status, 1)
    assert result[field] and err and "data" not in result


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (tflm_sparse.CheckFailed("op 3 differs"), 1, "op 3 differs"),
        (tflm_sparse.SparseError("a\x1b[2Jb"), 2, r"a\x1b[2Jb"),
        (PermissionError(13, "Permission denied", "x"), 2, "x: Permission denied"),
        (MemoryError(), 2, "out of memory"),
        (KeyError("oops"), 2, "internal error (KeyError"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
def test_every_failure_is_one_line(run, monkeypatch, error, status, message):
    def fail(*_):
        raise error

    monkeypatch.setattr("tflm_sparse.workflows.densify.densify", fail)
    found, out, err = run("densify m.tflite")
    assert (found, out, err.count("\n")) == (status, "", 1) and message in err
    assert json.loads(run("densify m.tflite --json")[1])["exit_status"] == status


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "densify", "m.tflite"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_full_disk_under_stdout_is_reported(options):
    with open("/dev/full", "w") as full:
        line = [*COMMAND, "densify", "m.tflite", *options]
        done = subprocess.run(line, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and done.stderr.endswith("No space left on device\n")


@pytest.mark.parametrize(
    ("line", "status"), [("m.tflite >&-", 0), ("absent 2>&-", 2), ("absent 2>/dev/full", 2)]
)
def test_a_lost_stream_is_not_a_failed_check(line, status):
    assert subprocess.run(f"{shlex.join(COMMAND)} densify {line}", shell=True).returncode == status


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_while_writing_leaves_the_earlier_output_whole(number, tmp_path):
    (tmp_path / "out").write_bytes(b"earlier")
    before = set(tmp_path.iterdir())
    script = (
        f"import os, signal; os.fsync = lambda _: signal.raise_signal({number}); "
        "signal.signal(signal.SIGINT, signal.default_int_handler); import tflm_sparse.__main__"
    )
    line = [sys.executable, "-c", script, "densify", "m.tflite", "-o", "out"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "tflm-sparse: interrupted\n")
    assert set(tmp_path.iterdir()) == before and (tmp_path / "out").read_bytes() == b"earlier"


def test_tables_wrap_and_keep_names_as_text(capsys):
    Output(sys.stdout).table(["name", "note"], [["[bold]:smile:\x1b[31m", "word " * 40]])
    out = capsys.readouterr().out
    assert_fits(out)
    assert r"[bold]:smile:\x1b[31m" in out and out.count("word") == 40


def test_a_long_command_stays_one_command(capsys):
    words = ["export", "a b/" * 20, "-o", "$(x)" * 15]
    Output(sys.stdout).command("", *words)
    out = capsys.readouterr().out
    assert_fits(out)
    assert shlex.split(out.replace("\\\n", "")) == ["tflm-sparse", *words]


@pytest.mark.parametrize("command", ["convert", "inspect", "check", "densify"])
def test_a_damaged_model_is_named(run, tmp_path, command):
    (tmp_path / "cut.tflite").write_bytes(write(small_cnn())[:200])
    status, _, error = run(f"{command} cut.tflite")
    assert status == 2 and "cut.tflite: The model is damaged" in error


@pytest.mark.parametrize("command", ["convert -o", "densify -o", "prune -o", "inspect --html"])
@pytest.mark.parametrize(
    ("output", "cause"),
    [("new/", "names a folder"), ("m.tflite/x", "not a folder"), ("/dev/null", "a device")],
)
def test_a_hopeless_output_is_refused_before_the_model_is_read(run, command, output, cause):
    status, _, error = run(f"{command} {output} absent.tflite")
    assert status == 2 and cause in error


def test_samples_are_never_the_output(run):
    status, _, error = run("convert m.tflite --data x.npz -o x.npz")
    assert status == 2 and "wrong name" in error


def test_a_suggested_path_never_reads_as_an_option(run):
    assert "export ./-m.tflite -o" in run("convert m.tflite -o ./-m.tflite --no-verify")[1]
