"""The operators' records against TFLM: on the host, and on each emulated core."""

import ctypes
import os
import subprocess
from dataclasses import asdict, fields, replace
from pathlib import Path

import numpy as np
import pytest
from operator_cases import CASES
from record_checks import checked_trials

from tflm_sparse import ops
from tflm_sparse.base.sources import KERNELS
from tflm_sparse.ops.registry import KINDS
from tflm_sparse.run.emulator.records import run_trials
from tflm_sparse.run.host.library import CShape, library
from tflm_sparse.targets import costs, loops
from tflm_sparse.targets.cores import TARGETS
from tflm_sparse.targets.costs.records import record_prices

COUNT = int(os.environ.get("OPERATORS", 16))
"""Of each operator and type. Set it higher for a long run."""
BUILTIN = {
    *(f"{name}-float32" for name in ("CEIL", "FLOOR", "ROUND", "SQRT", "RSQRT")),
    *(f"{name}-float32" for name in ("COS", "SIN", "ELU", "LOG")),
    *(name for name in CASES if name.startswith("CAST")),
    "PRELU-int16",
}
LOWERED = [name for name in CASES if name not in BUILTIN]


def all_trials():
    return [pair for name in LOWERED for pair in checked_trials(name, COUNT)[0]]


def all_records():
    return {trial.record for trial, _ in all_trials()} | {ops.copies.contiguous(55)}


@pytest.mark.parametrize("name", CASES)
def test_records_equal_tflm_on_the_host(name):
    lowered = checked_trials(name, COUNT)[1]
    assert lowered == 0 if name in BUILTIN else lowered >= COUNT * 0.6


def test_the_cases_reach_every_variant():
    reached = {(record.NAME, record.variant) for record in all_records()}
    every = {(kind.NAME, variant) for kind in KINDS.values() for variant in kind.VARIANTS}
    assert reached == every


def test_c_describes_each_record_as_python_does():
    for record in all_records():
        found, shape = CShape(), record.shape
        library()[f"tfs_{record.NAME.lower()}_describe"](record.to_bytes(), ctypes.byref(found))
        assert (found.rows, found.carried_bytes) == (shape.rows, shape.carried_bytes)
        described = (found.output, *found.input[: found.inputs])
        for ours, theirs in zip((shape.output, *shape.inputs), described, strict=True):
            assert asdict(ours) == {name: getattr(theirs, name) for name in asdict(ours)}


def assert_same(trial, expected, run):
    if trial.record.is_exact:
        assert run.output == expected, trial.record
    else:  # cores fuse multiplications and additions
        ours, theirs = (np.frombuffer(data, np.float32) for data in (run.output, expected))
        np.testing.assert_allclose(ours, theirs, rtol=1e-5)


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "cortex-m55"])
def test_each_core_equals_the_host(core):
    pairs = all_trials()
    if core == "cortex-m0plus":  # its floats are slow, and no different
        pairs = [pair for pair in pairs if "FLOAT32" not in pair[0].record.variant[-7:]][::2]
    runs = run_trials(TARGETS[core], [trial for trial, _ in pairs])
    for (trial, expected), run in zip(pairs, runs, strict=True):
        assert_same(trial, expected, run)
        assert run.stack_bytes < costs.STACK_BYTES / 2


@pytest.mark.parametrize(
    "core", [name for name, target in TARGETS.items() if target.timing == name]
)
def test_every_kind_of_work_and_every_switch_has_a_price(core):
    """Work is hunted in every variant of every shape, and needs a price even if none is done."""
    records = all_records()
    varied = [replace(r, variant=variant) for r in records for variant in r.VARIANTS]
    work = {name for r in varied for rows in {1, r.shape.rows} for name in r.work(rows)}
    assert work - set(record_prices(TARGETS[core], "cycles")) == set()
    switches = set().union(*(record.features for record in records))
    assert switches == set(record_prices(TARGETS[core], "code"))


def test_a_build_with_only_its_switches_links_and_accepts_each_variant(tmp_path):
    """Without optimisation nothing is dropped, so a call of what is left out fails to link."""
    records = sorted(all_records(), key=lambda record: (-len(record.features), record.to_bytes()))
    least = {(record.NAME, record.variant): record for record in records}
    for number, record in enumerate(least.values()):
        built = tmp_path / f"{number}.so"
        defines = ["-DTFS_ONLY_LISTED", *(f"-DTFS_WITH_{name}=1" for name in record.features)]
        sources = [KERNELS / name for name in loops.sources(record.features, "portable")]
        flags = ["-std=c99", "-Wall", "-Wextra", "-Wshadow", "-Werror", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, *defines, *sources, "-Wl,-z,defs", "-o", built], check=True)
        check = ctypes.CDLL(str(built))[f"tfs_{record.NAME.lower()}_check"]
        check.restype, check.argtypes = ctypes.c_char_p, (ctypes.c_char_p, ctypes.c_size_t)
        for other in (each for each in least.values() if each.NAME == record.NAME):
            fault = check(other.to_bytes(), len(other.to_bytes()))
            assert fault is None if other.features <= record.features else b"leaves out" in fault


def test_the_page_has_each_kind_with_its_stored_numbers_and_fields():
    page = (Path(__file__).parents[1] / "docs" / "records.md").read_text("utf-8")
    for number, kind in KINDS.items():
        words = ", ".join(field.name for field in fields(kind)[1:-1])
        assert f"| {number} | {kind.NAME} | {', '.join(kind.VARIANTS)} | {words} |" in page


def test_whatever_passes_its_check_is_clean_under_the_sanitizers(tmp_path):
    program, corpus = tmp_path / "fuzz_records", tmp_path / "corpus"
    sources = [Path(__file__).parent / "fuzz" / "fuzz_records.c", *KERNELS.glob("ops/*.c")]
    flags = ["-g", "-O1", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(["clang", *flags, *sources, "-o", program], check=True)
    corpus.mkdir()
    records = all_records()
    for number, data in enumerate(sorted(record.to_bytes() for record in records)):
        (corpus / f"{number}.bin").write_bytes(data)
    seconds = os.environ.get("FUZZ_SECONDS")
    length = f"-max_total_time={seconds}" if seconds else "-runs=30000"
    command = [program, corpus, "-seed=1", "-timeout=25", length]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr[-4000:]
