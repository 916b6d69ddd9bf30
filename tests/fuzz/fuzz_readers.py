"""Fuzzes the model and C-array readers with atheris.

    python tests/fuzz/fuzz_readers.py model|c_array CORPUS_DIR [libFuzzer options]

The folder gets the seeds. Put real models there too for a longer run.
"""

import sys
from contextlib import suppress
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parent.parent))

with atheris.instrument_imports(include=["tflm_sparse"]):
    from reader_checks import check_model, seed_models

    from tflm_sparse.base.errors import SparseError
    from tflm_sparse.model import read_bytes


def check_c_array(source):
    with suppress(SparseError):
        read_bytes(source)


def seed_arrays():
    start = b"\x1c\0\0\0TFL3\xff\x80"
    for spell in (hex, str, "(uint8_t)0{:o}U".format):
        body = ", ".join(map(spell, start))
        text = f'#include "m.h" // a\r\nconst char m[] = {{ /* b */ {body},\n}};\nint n = 10;\n'
        yield from (text.encode(), text.encode("utf-16"), (2 * text).encode())


if __name__ == "__main__":
    reader, corpus, *options = sys.argv[1:]
    check, seeds = {"model": (check_model, seed_models), "c_array": (check_c_array, seed_arrays)}[
        reader
    ]
    for number, seed in enumerate(seeds()):
        Path(corpus, f"seed{number}").write_bytes(seed)
    atheris.Setup([sys.argv[0], corpus, "-timeout=10", "-rss_limit_mb=2000", *options], check)
    atheris.Fuzz()
