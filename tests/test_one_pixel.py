"""The schemes and the driver for layers of one pixel."""

from dataclasses import replace

import numpy as np
import pytest
from builders import Net, random_input, random_layer
from kernel_cases import Case, cases

import tflm_sparse
from tflm_sparse import packed
from tflm_sparse.base.errors import CheckFailed, SparseError
from tflm_sparse.model import write
from tflm_sparse.ops.layers import Geometry, Kind, Precision
from tflm_sparse.packed import formats, one_pixel
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import emulator, host
from tflm_sparse.targets import loops
from tflm_sparse.targets.cores import DEFAULT_TARGET, TARGETS

SCHEMES = [scheme for scheme in Scheme if scheme.is_for_one_pixel]
SEEDED = [case for case in cases(24) if case.encoding.scheme in SCHEMES]


def test_sizes_are_exact_and_unpacking_restores_the_layer():
    for case in SEEDED:
        layer, data = case.layer, formats.encode(case.layer.weights, case.encoding)
        assert len(data) == one_pixel.size(layer, case.encoding).bytes
        again = packed.unpack(case.blob)
        np.testing.assert_array_equal(again.weights, layer.weights)
        np.testing.assert_array_equal(again.bias, layer.bias)
        with pytest.raises(SparseError, match="damaged"):
            formats.decode(data[: len(data) // 3], case.encoding, layer.weights.shape, "i1")


def test_paired_weights_take_no_more_bytes_than_dense_ones():
    layer = random_layer(rows=7, channels=33, zeros=0)
    sizes = [len(packed.pack(layer, Encoding(s), 0)) for s in (Scheme.PAIRED, Scheme.DENSE)]
    assert sizes[0] == sizes[1]


def lines_of_every_length():
    """Lines of 0 entries and up, so that each way into each loop is taken, and long counts."""
    for scheme, step, lengths in (
        (Scheme.WORD_CSR4, 1, [*range(72), *range(505, 521)]),
        (Scheme.WORD_CSR8, 1, range(0, 520, 3)),
        (Scheme.WORD_QUAD, 4, [*range(50), 253, 254]),
        (Scheme.WORD_CSC, 1, [*range(72), 255, 256, 257]),
        (Scheme.ELL, 1, [*range(20), 257]),
        (Scheme.COO, 1, range(300)),
    ):
        kept = np.arange(step * max(lengths) + 4) < step * np.array(lengths)[:, None]
        kept = kept.T if scheme is Scheme.WORD_CSC else kept
        layer = random_layer(scheme, rows=len(kept), channels=kept.shape[1], zeros=0)
        layer = replace(layer, weights=layer.weights * kept)
        values = random_input(layer)
        values[..., ::3] = values[..., ::5] = layer.quantization.input_zero_point
        yield from (Case(layer, Encoding(scheme), 0, x) for x in (values, random_input(layer)))


@pytest.mark.parametrize("core", ["cortex-m3", "cortex-m4", "cortex-m55"])
def test_lines_of_every_length_are_exact(core):
    chosen = list(lines_of_every_length())
    requests = [(case.blob, case.input.tobytes(), emulator.Call(offset=1)) for case in chosen]
    for case, run in zip(chosen, emulator.run_layers(TARGETS[core], requests), strict=True):
        case.check(run.output)


def test_paired_weights_are_not_offered_if_their_products_overflow_the_bias():
    layer = random_layer(rows=4, channels=2048, zeros=0)
    layer = replace(layer, quantization=replace(layer.quantization, input_zero_point=0))
    alike = replace(layer, weights=np.full_like(layer.weights, 127))
    dense = [Encoding(Scheme.DENSE)]
    assert one_pixel.counterparts(layer, dense) and not one_pixel.counterparts(alike, dense)


@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: scheme.name)
def test_the_validator_refuses_other_layers_and_short_streams(scheme):
    layer = random_layer(kind=Kind.CONV_2D, channels=4, size=3, kernel=3, same_padding=False)
    blob = packed.pack(layer, Encoding(scheme), 0)
    header, values = packed.read_header(blob), random_input(layer)
    host.run_packed(blob, values)
    for changes in (
        {"geometry": replace(layer.geometry, batches=2)},
        {"geometry": replace(layer.geometry, input=(2, 3))},
        {"geometry": replace(layer.geometry, padding=(1, 0))},
        {"geometry": replace(layer.geometry, groups=2)},
        {"geometry": Geometry(1, 1), "kind": Kind.DEPTHWISE_CONV_2D},
        {"precision": Precision.INT16X8},
    ):
        altered = replace(header, **changes).to_bytes() + blob[packed.HEADER_BYTES :]
        with pytest.raises(SparseError, match="impossible shape"):
            host.run_packed(altered, values)
    for cut in range(1, len(blob) - packed.weights_offset(header) - 4):
        with pytest.raises(SparseError, match="cut short"):
            host.run_packed(blob[:-cut], values)


def test_a_build_without_the_driver_names_it():
    case = SEEDED[0]
    features = loops.features(case.blob) - {"ONE_PIXEL"}
    with pytest.raises(CheckFailed, match="leaves out TFS_WITH_ONE_PIXEL"):
        emulator.run_layers(DEFAULT_TARGET, [(case.blob, case.input.tobytes())], features=features)


@pytest.mark.parametrize(("idle", "is_chosen"), [(0.8, True), (0, False)])
def test_csc_is_chosen_where_the_samples_show_that_it_wins(tmp_path, idle, is_chosen):
    model = Net((1, 256)).dense(128, zeros=0.8, per_channel=False).model()
    rng, zero_point = np.random.default_rng(0), model.inputs[0].affine[1]
    samples = rng.integers(-128, 128, (8, 256), np.int8)
    samples[rng.random(samples.shape) < idle] = zero_point
    np.save(data := tmp_path / "samples.npy", samples)
    plain, informed = (tflm_sparse.convert(write(model), data=each) for each in (None, data))
    assert plain.layers[0].format != "csc"
    assert (informed.layers[0].format == "csc") == is_chosen
    if is_chosen:
        before, after = (tflm_sparse.bench(it.data, data=data).cycles for it in (plain, informed))
        assert after < 0.7 * before
