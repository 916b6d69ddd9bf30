"""Fuzzes the readers of budget files and baselines with atheris.

python tests/fuzz/fuzz_budgets.py CORPUS_DIR [libFuzzer options]
"""

import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tflm_sparse", "tomllib"]):
    from tflm_sparse.base.errors import SparseError
    from tflm_sparse.base.quantities import parse_count, parse_size
    from tflm_sparse.budgets.baseline import read_baselines
    from tflm_sparse.budgets.budget import read_budgets

SEEDS = (
    b'target = "cortex-m55"\nmax-arena = 0x4000\n[[models]]\npath = "a"\nmax-flash = "1.5 MiB"\n',
    b'[tool.tflm-sparse]\nmodels = [{path = "a", dense = "b", max-cycles = 2.5e6}]\n',
    (Path(__file__).parents[1] / "data/baseline-v1.json").read_bytes(),
    b"262,144 bytes",
    b"2.5e1k",
)


def check(path, data):
    path.unlink(missing_ok=True)  # overwriting makes some file systems flush
    path.write_bytes(data)
    with suppress(SparseError):
        for budget in read_budgets(path).models:
            assert isinstance(budget.path, Path)
            for limit in (budget.max_flash, budget.max_arena, budget.max_cycles):
                assert limit is None or (type(limit) is int and limit >= 0)
    with suppress(SparseError):
        for baseline in read_baselines(path):
            assert all(isinstance(total, int) for total in baseline.totals.values())
    for parse in (parse_size, parse_count):
        with suppress(SparseError):
            assert parse(data.decode(errors="replace")) >= 0


if __name__ == "__main__":
    corpus, *options = sys.argv[1:]
    for number, seed in enumerate(SEEDS):
        Path(corpus, f"seed{number}").write_bytes(seed)
    with tempfile.TemporaryDirectory() as folder:
        target = partial(check, Path(folder, "tflm-sparse.toml"))
        atheris.Setup([sys.argv[0], corpus, "-timeout=10", "-rss_limit_mb=2000", *options], target)
        atheris.Fuzz()
