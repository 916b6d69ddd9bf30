import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from reader_checks import check_model, seed_models

FUZZER = Path(__file__).parent / "fuzz/fuzz_readers.py"


def mutations(data, count, seed=0):
    """Copies with a byte or a 32-bit word changed, mostly to values that sit on an edge."""
    rng = np.random.default_rng(seed)
    words = np.frombuffer(data, "<i4", len(data) // 4)
    # Offsets, lengths, indices and shapes are small numbers, and weights seldom look like one.
    structure = np.flatnonzero(np.abs(words.astype(np.int64)) < len(data))
    for _ in range(count):
        mutant = bytearray(data)
        for word in rng.choice(structure, rng.integers(1, 3)):
            old = int(words[word])
            new = rng.choice([0, 1, -1, old + 1, old - 1, 2 * old, old + 4, 1 << 16, 2**31 - 1])
            mutant[4 * word : 4 * word + 4] = np.int32(new).tobytes()
        if rng.random() < 0.3:
            mutant[rng.integers(len(data))] = rng.integers(256)
        yield bytes(mutant)


def test_mutated_models_are_refused_or_sound():
    accepted = [check_model(mutant) for seed in seed_models() for mutant in mutations(seed, 200)]
    assert 0.05 < np.mean(accepted) < 0.95


@pytest.mark.skipif(sysconfig.get_platform() != "linux-x86_64", reason="atheris has no wheel")
@pytest.mark.parametrize(("reader", "runs"), [("model", 400), ("c_array", 10_000)])
def test_a_short_guided_run(tmp_path, reader, runs):
    command = [sys.executable, FUZZER, reader, tmp_path, "-seed=1", f"-runs={runs}"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout + run.stderr[-2000:]
    assert f"Done {runs} runs" in run.stderr
