import subprocess
import sys
from pathlib import Path

import pytest

from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.quantities import parse_count, parse_size
from tflm_sparse.budgets.budget import Budget, find_budgets, read_budgets

BUDGETS = """\
# Limits for the board
target = "cortex-m55"
max-arena = "64 KiB"

[[models]]
path = "modèles/wake word.tflite"
max-flash = 0x40000  # one bank
max-cycles = 2.5e6
dense = "dense.tflite"

[[models]]
path = "b.tflite"
target = "cortex-m4"
max-arena = 1_000
"""


@pytest.mark.parametrize(
    ("size", "spellings"),
    [
        (262_144, ["256KiB", "256 kib", "256K", "0x40000", "0X4_0000", 262144, " 262144 B "]),
        (262_144, ["262,144", "262 144 bytes", "262_144", "262'144", "256\N{NO-BREAK SPACE}KiB"]),
        (256_000, ["256 kB", "256KB", "256kb", "0.256MB"]),
        (1_500_000, ["1.5MB", "1500 kB", "1 500 kB", "1.5e6"]),
        (1_572_864, ["1.5MiB", "1.5M"]),
    ],
)
def test_sizes_read_as_people_type_them(size, spellings):
    assert [parse_size(text) for text in spellings] == [size] * len(spellings)


@pytest.mark.parametrize(
    "text", ["", "KiB", "-1", "1,5MB", "1,500 kB", "256.000", "2 Mbit", "1.5", "0x", "nan", True]
)
def test_an_unclear_size_is_refused(text):
    with pytest.raises(SparseError, match="is not a size; write it like"):
        parse_size(text)


def test_counts_are_decimal():
    assert {parse_count(text) for text in ("2.5M", "2500k", "2.5e6", "2,500,000")} == {2_500_000}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_models_take_the_defaults_and_paths_start_at_the_file(tmp_path, encoding, newline):
    path = tmp_path / "tflm-sparse.toml"
    path.write_text(BUDGETS, encoding, newline=newline)
    first, dense = tmp_path / "modèles/wake word.tflite", tmp_path / "dense.tflite"
    assert read_budgets(path).models == (
        Budget(first, "cortex-m55", 262_144, 65_536, 2_500_000, dense),
        Budget(tmp_path / "b.tflite", "cortex-m4", max_arena=1000),
    )


def test_the_nearest_file_with_budgets_is_found_within_the_repository(tmp_path):
    repository = tmp_path / "repository"
    inner = repository / "tools"
    inner.mkdir(parents=True)
    (repository / ".git").mkdir()
    (tmp_path / "tflm-sparse.toml").write_text("max-flash = 1")
    (inner / "pyproject.toml").write_text("[project]\nname = 'tools'")
    assert find_budgets(inner) is None
    (repository / "pyproject.toml").write_text("[tool.tflm-sparse]\nmax-flash = 2")
    assert find_budgets(inner).defaults.max_flash == 2
    (repository / "tflm-sparse.toml").write_text("max-flash = 3")
    assert find_budgets(inner).defaults.max_flash == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_flash = 1", "did you mean 'max-flash'"),
        ("[[models]]\npath = 'a'\nmax-arna = 1", "model 1: unknown key 'max-arna'.*'max-arena'"),
        ("[[model]]\npath = 'a'", "did you mean 'models'"),
        ("colour = 1", "the keys are target, max-flash"),
        ("[tool.tflm_sparse]", r"did you mean \[tool.tflm-sparse\]"),
        ("path = 'a'", r"belongs in a \[\[models\]\] table"),
        ("[models]\npath = 'a'", r"give each model a \[\[models\]\] table"),
        ("[[models]]\nmax-flash = 1", "names no file"),
        ('[[models]]\npath = "models\\new.tflite"', "use forward slashes"),
        ("max-flash = 256KiB", "line 1.*go in quotes"),
        ("max-flash = 256.000", "max-flash: .* is not a size"),
        ("max-cycles = 2.5", "max-cycles: .* is not a count"),
        ("target = 'm4'", "choose one of"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    path = tmp_path / "tflm-sparse.toml"
    path.write_text(text)
    with pytest.raises(SparseError, match=message):
        read_budgets(path)


def test_utf16_is_refused_by_name(tmp_path):
    path = tmp_path / "tflm-sparse.toml"
    path.write_text(BUDGETS, "utf-16")
    with pytest.raises(SparseError, match="save it as UTF-8"):
        read_budgets(path)


@pytest.mark.skipif(sys.platform != "linux", reason="atheris has wheels only for Linux")
def test_a_short_guided_run(tmp_path):
    fuzzer = Path(__file__).parent / "fuzz/fuzz_budgets.py"
    command = [sys.executable, fuzzer, tmp_path, "-seed=1", "-runs=5000"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout + run.stderr[-2000:]
    assert "Done 5000 runs" in run.stderr
