"""Whatever the validator accepts is safe to run, and what it must refuse, it refuses."""

import os
import struct
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from builders import Net, random_input, random_layer
from graphs import random_graph
from kernel_cases import cases, short_of_room
from program_cases import padded_swish, programs

import tflm_sparse
from tflm_sparse import packed
from tflm_sparse.base.errors import CheckFailed, SparseError
from tflm_sparse.base.sources import KERNELS
from tflm_sparse.model import write
from tflm_sparse.ops.layers import Kind
from tflm_sparse.packed import formats
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import emulator, host
from tflm_sparse.targets import costs, loops
from tflm_sparse.targets.cores import DEFAULT_TARGET, TARGETS

FUZZ_SECONDS = os.environ.get("FUZZ_SECONDS")


def write_corpus(folder, blobs):
    folder.mkdir()
    for number, blob in enumerate(blobs):
        (folder / f"{number}.bin").write_bytes(blob)
    return folder


@pytest.fixture(scope="module")
def fuzzer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzzer")
    clang = "clang", "-g", "-O1", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"
    subprocess.run([*clang, "-c", *KERNELS.rglob("*.c")], check=True, cwd=folder)
    objects = list(folder.glob("*.o"))
    for name in ("packed", "program"):
        source = Path(__file__).parent / "fuzz" / f"fuzz_{name}.c"
        subprocess.run([*clang, source, *objects, "-o", folder / name], check=True)

    def run(*arguments, name="packed"):
        done = subprocess.run(
            [folder / name, *arguments], capture_output=True, text=True, cwd=folder
        )
        assert done.returncode == 0, done.stderr[-4000:]
        return done.stderr

    return run


def test_every_seeded_layer_is_clean_under_the_sanitizers(fuzzer, tmp_path):
    corpus = write_corpus(
        tmp_path / "corpus", (case.blob for case in (*cases(32), *short_of_room()))
    )
    assert "Done" in fuzzer(corpus, "-runs=0")


def test_fuzzing_finds_nothing(fuzzer, tmp_path):
    small = (blob for blob in (case.blob for case in cases(48)) if len(blob) < 1200)
    length = f"-max_total_time={FUZZ_SECONDS}" if FUZZ_SECONDS else "-runs=20000"
    log = fuzzer(write_corpus(tmp_path / "corpus", small), "-seed=1", "-timeout=25", length)
    print(log.splitlines()[-1])
    assert "Done" in log


def small_programs():
    """As fuzz_program.c reads them: with bands, rolling buffers, tables and state among them."""
    narrow = Net((1, 12, 4, 4)).conv(24).depthwise().conv(4)
    for model in (narrow.model(), padded_swish(), *map(random_graph, range(1, 60, 3))):
        result = tflm_sparse.convert(write(model), optimize="ram", verify=False)
        for each in programs(result.data):
            sizes = [tensor.nbytes for tensor in each.spaces]
            if max(sizes) < 1 << 13 and len(each.blob) < 6000:
                yield struct.pack(f"<B{len(sizes)}H", len(sizes), *sizes) + each.as_program


def test_fuzzing_programs_finds_nothing(fuzzer, tmp_path):
    corpus = write_corpus(tmp_path / "corpus", small_programs())
    assert len(list(corpus.iterdir())) > 10
    length = f"-max_total_time={FUZZ_SECONDS}" if FUZZ_SECONDS else "-runs=4000"
    log = fuzzer(corpus, "-seed=1", "-timeout=25", length, name="program")
    print(log.splitlines()[-1])
    assert "Done" in log


def accepted(blob, values):
    try:
        host.run_packed(blob, values)
    except SparseError:
        return False
    return True


def has_distinct_columns(blob):
    """A column that occurs twice in a row is safe, but loops may sum it or overwrite it."""
    header = packed.read_header(blob)
    stream = blob[packed.weights_offset(header) :]
    return stream.startswith(formats.encode(packed.unpack(blob).weights, header.encoding))


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m55"])
def test_assembly_loops_stay_in_bounds_on_altered_weights(core):
    """The sanitizers cannot see assembly. The emulator's guards and the host's outputs can."""
    rng, altered = np.random.default_rng(0), []
    for case in cases(40):
        blob = bytearray(case.blob)
        start = packed.weights_offset(packed.read_header(blob))
        blob[rng.integers(start, len(blob))] = rng.integers(256)
        if case.layer.quantization and accepted(bytes(blob), case.input):
            altered.append((bytes(blob), case.input))
    runs = emulator.run_layers(TARGETS[core], [(blob, x.tobytes()) for blob, x in altered])
    assert max(run.stack_bytes for run in runs) <= costs.STACK_BYTES
    compared = 0
    for (blob, values), run in zip(altered, runs, strict=True):
        with suppress(SparseError):
            if has_distinct_columns(blob):
                assert run.output == host.run_packed(blob, values).tobytes()
                compared += 1
    assert compared > 200


LAYER = random_layer(kind=Kind.CONV_2D, rows=4, channels=8, kernel=3)
BLOB = packed.pack(LAYER, Encoding(Scheme.CSR8), DEFAULT_TARGET.code)
WEIGHTS = packed.weights_offset(packed.read_header(BLOB))


def patched(offset, data):
    return BLOB[:offset] + data + BLOB[offset + len(data) :]


def with_header(**changes):
    return patched(0, replace(packed.read_header(BLOB), **changes).to_bytes())


@pytest.mark.parametrize(
    ("blob", "message"),
    [
        (patched(0, b"XX"), "not a packed layer"),
        (patched(2, b"\x02"), "version"),
        (patched(5, b"\x63"), "unknown operator, type or format"),
        (patched(6, b"\x09"), "unknown flags"),
        (with_header(geometry=replace(LAYER.geometry, groups=3)), "impossible shape"),
        (with_header(encoding=Encoding(Scheme.NM, (2, 6))), "impossible shape"),
        (with_header(kind=Kind.FULLY_CONNECTED), "impossible shape"),
        (with_header(wide_rows=1 << 30), "tables"),
        (with_header(limits=(5, 4)), "tables"),
        (patched(packed.HEADER_BYTES, struct.pack("<I", 0x98)), "tables"),
        (patched(packed.HEADER_BYTES, struct.pack("<I", 0x7F)), "tables"),
        (patched(WEIGHTS + 1, b"\xff"), "index out of range"),
        (BLOB[:-1], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_validator_names_what_is_wrong(blob, message):
    with pytest.raises(CheckFailed, match=message):
        emulator.run_layers(DEFAULT_TARGET, [(blob, random_input(LAYER).tobytes())])


@pytest.mark.parametrize("missing", ["CSR8", "TILES"])
def test_a_kernel_that_the_build_leaves_out_is_named(missing):
    case = BLOB, random_input(LAYER).tobytes()
    with pytest.raises(CheckFailed, match=f"leaves out TFS_WITH_{missing}"):
        emulator.run_layers(DEFAULT_TARGET, [case], features=loops.features(BLOB) - {missing})
