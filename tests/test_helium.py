"""The Helium loops at their own limits, which random layers seldom reach."""

import re
from dataclasses import replace

import numpy as np
from builders import random_input, random_layer
from kernel_cases import Case

from tflm_sparse.ops.layers import Kind
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import emulator
from tflm_sparse.run.emulator import kernels, tools
from tflm_sparse.targets.cores import TARGETS

M55 = TARGETS["cortex-m55"]


def case(scheme, block=(1, 1), kind=Kind.FULLY_CONNECTED, **shape):
    layer = random_layer(0, kind, block=block, **shape)
    # Small weights keep long rows from being wide.
    layer = replace(layer, weights=layer.weights // 8)
    return Case(layer, Encoding(scheme, block), 16 * layer.columns, random_input(layer))


def functions_run(cases, **options):
    """Checks each case's output, and gives the Helium functions that computed it."""
    runs = emulator.run_layers(M55, [(c.blob, c.input.tobytes()) for c in cases], **options)
    for each, run in zip(cases, runs, strict=True):
        each.check(run.output)
    return [{name.removeprefix("tfs_helium_") for name in run.profile} for run in runs]


def test_counts_of_one_byte_and_of_three():
    expected = []
    for count in (254, 255, 256):
        full = {"rows": 5, "zeros": 0}
        blocks = "block16_pixel" if count < 255 else "any_blocks"
        expected += [
            (case(Scheme.CSR4, channels=count, batches=9, **full), "csr4_tile"),
            (case(Scheme.CSR8, channels=count, batches=16, **full), "csr8_tile"),
            (case(Scheme.CSR16, channels=4 * count, **full), "csr16_pixel"),
            (case(Scheme.BLOCK, (1, 16), channels=16 * count, **full), blocks),
        ]
    cases, loops = zip(*expected, strict=True)
    assert all(loop in ran for loop, ran in zip(loops, functions_run(cases), strict=True))


def test_blocks_of_every_width():
    cases = [
        case(Scheme.BLOCK, (1, width), rows=7, channels=channels, zeros=0.5)
        for width in range(4, 17)
        for channels in (48, 50)
    ]
    assert all("tfs_store" not in ran for ran in functions_run(cases))


def test_a_tile_is_left_out_where_its_offsets_would_overflow():
    cases = [case(Scheme.CSR8, rows=rows, channels=4, batches=8) for rows in (9362, 9363)]
    assert ["csr8_tile" in ran for ran in functions_run(cases)] == [True, False]


def test_depthwise_sums_are_exact_when_every_product_rounds_the_same_way():
    cases = []
    for kernel in ((7, 7), (5, 13)):
        layer = random_layer(
            0, Kind.DEPTHWISE_CONV_2D, channels=6, size=9, kernel=kernel, bias=False
        )
        weights = np.int8([-128, 127, 2, -2, 6, 1]).repeat(layer.columns).reshape(6, -1)
        scales = np.float32(40 / layer.columns / 128 / np.abs(np.float32(weights[:, 0])))
        quantization = replace(layer.quantization, weight_scales=scales)
        layer = replace(layer, weights=weights, quantization=quantization)
        for value in (-128, 127):
            inputs = np.full_like(random_input(layer), value)
            cases.append(Case(layer, Encoding(Scheme.TAPS), 0, inputs))
    assert ["depthwise_rows" in ran for ran in functions_run(cases)] == [True, True, False, False]


def test_vector_instructions_in_loops_lie_on_word_boundaries():
    chain, image = M55.toolchain, kernels.harness(M55, None, "programs.c")
    listing = tools.output(chain.tool("objdump"), "-d", *chain.disassembly_flags, image.path)
    lines = re.findall(r"(?m)^ *(\w+):\t[\w ]+\t(\S+)\t?(?:lr, (\w+) <)?", listing.decode())
    straddling = [int(at, 16) for at, name, _ in lines if name[0] == "v" and int(at, 16) % 4]
    ends = [line for line in lines if line[1] in ("le", "letp") and line[2]]
    loops = [range(int(start, 16), int(at, 16)) for at, _, start in ends]
    slow = {image.function_at(at) for at in straddling if any(at in loop for loop in loops)}
    assert len(loops) > 40 and not {name for name in slow if name.startswith("tfs_helium_")}
