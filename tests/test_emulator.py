"""The emulator, on a toy kernel that misbehaves on request."""

import shutil
import struct
import sys
from pathlib import Path

import pytest

from tflm_sparse.base.errors import CheckFailed, SparseError
from tflm_sparse.base.sources import KERNELS
from tflm_sparse.run import emulator
from tflm_sparse.run.emulator import timing
from tflm_sparse.run.emulator.program import decode
from tflm_sparse.targets.cores import EMULATED, TARGETS
from tflm_sparse.targets.flash import Flash

M4 = TARGETS["cortex-m4"]
TOY = """
#include "tfs_record.h"
#define X4(code) code code code code
const char *tfs_layer_check(const void *packed, size_t bytes) {
  return ((const tfs_header *)packed)->scheme == 1 ? "a toy refusal" : NULL;
}
void tfs_layer_describe(const void *packed, tfs_shape *shape) {
  shape->rows = 1;
  shape->output = shape->input[0] = tfs_whole(((const tfs_header *)packed)->rows, 1);
}
void tfs_layer_run(const void *packed, const tfs_call *call) {
  const tfs_header *layer = packed;
  const volatile uint8_t *weights = (const uint8_t *)(layer + 1);
  uint8_t *in = (uint8_t *)call->input[0], *out = call->output;
  volatile uint8_t local[1000];
  local[0] = call->product;
  for (uint32_t i = 0, n = layer->rows; i < n; ++i) out[i] = in[i] + *weights + local[0];
  switch (layer->scheme) {
    case 2: out[layer->rows] ^= 1; break;
    case 3: ((uint8_t *)call->scratch)[-1] ^= 1; break;
    case 4: in[0] ^= 1; break;
    case 5: __builtin_trap();
    case 6: for (;;) {}
    case 8: for (int i = 0; i < 100; ++i) (void)*(volatile uint32_t *)(in + in[0]); break;
    case 9: for (int i = 0; i < 100; ++i) (void)*(volatile uint16_t *)(in + in[0]); break;
    case 10: for (int i = 0; i < 100; ++i) { X4(X4(X4(X4(X4(__asm__("nop");))))) } break;
    case 11: for (int i = 0; i < 100; ++i) (void)weights[16 + i % in[0] * 16]; break;
    case 7: *(volatile uint32_t *)(out + call->product + 1) = 0; break;
  }
}
"""


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy, kernels")
    for header in (*KERNELS.glob("*.h"), *KERNELS.glob("*.def")):
        shutil.copy(header, folder)
    (folder / "toy.c").write_text(TOY)
    return folder


def case(size, misdeed=0):
    header = struct.pack("<5xB10x4H12x3I20xI", misdeed, 1, 1, 1, 1, 1, size, size, 8)
    return header + b"\x05", bytes(i % 200 for i in range(size))


@pytest.mark.parametrize("core", EMULATED)
def test_every_core_runs_and_counts(toy, core):
    small, large, again = emulator.run_layers(
        TARGETS[core], [case(100), case(300), case(100)], kernels=toy, count_reads=True
    )
    assert small.output == bytes(range(5, 105))
    assert (small.instructions, small.cycles) == (again.instructions, again.cycles)
    assert (large.instructions - small.instructions) / 200 in range(6, 14)
    assert large.packed_bytes_read - small.packed_bytes_read == 200
    assert 1000 <= small.stack_bytes < 1100
    assert next(iter(small.profile)) == "tfs_layer_run"
    assert (small.cycles == small.instructions) == (TARGETS[core].unit == "instructions")


def steered(misdeed, first_input):
    return case(8, misdeed)[0], bytes([first_input] * 8)


@pytest.mark.parametrize(("access", "extra"), [(8, [0, 2, 1, 2]), (9, [0, 1, 0, 1])])
def test_an_unaligned_load_costs_a_cycle_for_each_extra_piece(toy, access, extra):
    runs = emulator.run_layers(M4, [steered(access, offset) for offset in range(4)], kernels=toy)
    assert [run.stalls.unaligned for run in runs] == [100 * cycles for cycles in extra]
    assert [run.cycles - runs[0].cycles for run in runs] == [100 * cycles for cycles in extra]


@pytest.mark.parametrize(("cache_bytes", "passes"), [(1024, 100), (4096, 1)])
def test_a_loop_that_overflows_the_cache_misses_on_every_pass(toy, cache_bytes, passes):
    target = M4.with_flash(Flash(5, cache_bytes))
    slow, again = emulator.run_layers(target, [case(8, 10)] * 2, kernels=toy)
    (fast,) = emulator.run_layers(M4, [case(8, 10)], kernels=toy)
    assert 128 * passes <= slow.stalls.code / 5 <= 130 * passes + 20
    assert slow.cycles == again.cycles == fast.cycles + slow.stalls.code + slow.stalls.constants


def test_weights_pass_through_eight_lines_of_their_own(toy):
    cases = [steered(11, lines) for lines in (1, 8, 9)]
    one, eight, nine = emulator.run_layers(M4.with_flash(Flash(3)), cases, kernels=toy)
    assert eight.stalls.constants - one.stalls.constants == 3 * 7
    assert nine.stalls.constants - one.stalls.constants == 3 * 99


def test_the_scale_product_reaches_the_kernel(toy):
    (run,) = emulator.run_layers(M4, [case(2)], kernels=toy, float_product=True)
    assert run.output == b"\x06\x07"


@pytest.mark.parametrize(
    ("misdeed", "message"),
    [
        (1, "a toy refusal"),
        (2, "beside its output"),
        (3, "beside its scratch"),
        (4, "changed its input"),
        (5, "fault at 0x.*, in tfs_layer_run"),
    ],
)
@pytest.mark.parametrize("core", ["cortex-m4", "rv32imc"])
def test_a_misbehaving_kernel_is_named(toy, core, misdeed, message):
    with pytest.raises(CheckFailed, match=f"run 1 .*{message}"):
        emulator.run_layers(TARGETS[core], [case(8), case(8, misdeed), case(8)], kernels=toy)


def test_a_layer_beyond_the_board_is_no_failed_check(toy):
    packed, values = case(8)
    with pytest.raises(SparseError, match="too large for the emulated board"):
        emulator.run_layers(M4, [(packed + bytes(7 << 20), values)], kernels=toy)


def test_a_hang_is_stopped(toy):
    with pytest.raises(CheckFailed, match="did not stop"):
        emulator.run_layers(M4, [case(8, 6)], kernels=toy, timeout=0.5)


@pytest.mark.parametrize("core", ["cortex-m0plus", "rv32imc"])
def test_some_cores_may_not_access_unaligned_words(toy, core):
    emulator.run_layers(TARGETS["cortex-m3"], [case(8, 7)], kernels=toy)
    with pytest.raises(CheckFailed, match="fault"):
        emulator.run_layers(TARGETS[core], [case(8, 7)], kernels=toy)


def test_an_edit_rebuilds(toy, tmp_path):
    edited = Path(shutil.copytree(toy, tmp_path / "edited"))
    (edited / "toy.c").write_text(TOY.replace("+ *weights", "- *weights"))
    assert emulator.run_layers(M4, [case(1)], kernels=edited)[0].output == b"\xfb"


def test_missing_tools_are_named(toy, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    with pytest.raises(SparseError, match=r"apt install .*qemu-system-arm"):
        emulator.run_layers(M4, [case(1)], kernels=toy)
    with pytest.raises(SparseError, match=r"apt install .*picolibc.*qemu-system-misc"):
        emulator.run_layers(TARGETS["rv32imc"], [case(1)], kernels=toy)


def test_generic_has_no_board(toy):
    with pytest.raises(SparseError, match="--target"):
        emulator.run_layers(TARGETS["generic"], [case(1)], kernels=toy)


@pytest.mark.parametrize(
    ("listing", "m4", "m55"),
    [
        ("ldr r0, [r1]; ldr r2, [r1, #4]", 3, 2),
        ("ldr r0, [r1]; ldr r2, [r0]", 4, 3),
        ("ldr r0, [r1], #4; ldr r2, [r3]", 4, 2),
        ("str r0, [r1, r2]; str r0, [r1]", 3, 2),
        ("ldmia r0!, {r1, r2, r3}; vpush {d8-d9}", 9, 4),
        ("smlal r0, r1, r2, r3; adds r1, #1", 2, 3),
        ("adds r1, #4; ldr r0, [r1]", 4, 2),
        ("adds r1, #4; ldr r0, [r2]", 3, 2),
        ("adds r1, #4; str r1, [r2]", 2, 2),
        ("mul r0, r1, r2; ldmia r0, {r1, r2}", 5, 3),
        ("ldr r0, [r1]; ldr.w pc, [r2]", 7, 2),
        ("tbb [pc, r0]", 6, 1),
        ("udiv r0, r1, r2", 7, 7),
        ("vldrb.u8 q0, [r0]; vmladava.s8 r2, q0, q1; vldrb.u8 q0, [r0]", 3, 3),
        ("vldrb.u8 q0, [r0]; vldrb.u8 q1, [r0]", 2, 3),
        ("vldrb.u8 q0, [r0, q1]", 1, 15),
    ],
)
def test_timings(listing, m4, m55):
    run = [decode(4 * i, 4, *line.split(" ", 1)) for i, line in enumerate(listing.split("; "))]
    assert (timing.cortex_m4(run), timing.cortex_m55(run)) == (m4, m55)
