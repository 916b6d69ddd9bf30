"""The four-bit formats, from their bytes to a converted model."""

from dataclasses import replace

import numpy as np
import pytest
from builders import random_input, random_layer

import tflm_sparse
from tflm_sparse import packed
from tflm_sparse.base.choices import FOUR_BIT_FORMATS
from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import read, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Kind, Precision
from tflm_sparse.packed import formats
from tflm_sparse.packed.formats import Encoding, Matrix, Scheme
from tflm_sparse.run import host

SCHEMES = [scheme for scheme in Scheme if scheme.has_nibbles]
each_scheme = pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: scheme.name)


def weights(rows, columns, zeros):
    return random_layer(rows=rows, channels=columns, zeros=zeros, nibbles=True).weights


def conv(zeros, precision=Precision.INT8, **options):
    shape = {"size": 8, "kernel": 3, "channels": 32, "rows": 96, "nibbles": True, **options}
    return random_layer(0, Kind.CONV_2D, precision, zeros=zeros, **shape)


@pytest.mark.parametrize(
    ("scheme", "stored"),
    [
        (Scheme.NIBBLES, "80 00 00 00 00 00 00 00 00 70 0f"),
        (Scheme.NIBBLE_BITMAP, "02 00 18 78 0f"),
        (Scheme.NIBBLE_CSR4, "04 18 f0 17 0f"),
        (Scheme.NIBBLE_CSR8, "03 00 80 f7 00 01 12 01"),
    ],
)
def test_the_stored_bytes_never_change(scheme, stored):
    row = np.zeros((1, 21), np.int8)
    row[0, [1, 19, 20]] = -8, 7, -1
    assert formats.encode(row, Encoding(scheme)) == bytes.fromhex(stored)
    assert [*Scheme].index(scheme) == scheme == 12 + SCHEMES.index(scheme)


@each_scheme
def test_size_is_exact_and_decode_restores_the_matrix(scheme):
    for shape in [(1, 1), (1, 17), (5, 33), (66, 16), (3, 256), (4, 1024), (7, 1301)]:
        for zeros in (0, 0.5, 0.9, 0.998, 1):
            dense = weights(*shape, zeros)
            data = formats.encode(dense, Encoding(scheme))
            assert len(data) == formats.size(Matrix(dense), Encoding(scheme)).bytes
            restored = formats.decode(data, Encoding(scheme), shape, "i1")
            np.testing.assert_array_equal(restored, dense)


@each_scheme
def test_gaps_on_each_side_of_the_longest_are_exact(scheme):
    places = np.array([15, 16, 17, 254, 255, 256, 257, 510, 511, 512])
    dense = np.zeros((len(places), 1030), np.int8)
    dense[np.arange(len(places)), places] = 7
    dense[np.arange(len(places)), 2 * places] = -8
    data = formats.encode(dense, Encoding(scheme))
    np.testing.assert_array_equal(formats.decode(data, Encoding(scheme), dense.shape, "i1"), dense)


@each_scheme
@pytest.mark.parametrize(("dtype", "value"), [("i1", 8), ("i1", -9), ("<f4", 1)])
def test_a_value_beyond_four_bits_is_never_cut(scheme, dtype, value):
    dense = weights(4, 16, 0.5).astype(dtype)
    dense[3, 15] = value
    assert formats.size(Matrix(dense), Encoding(scheme)) is None
    with pytest.raises(ValueError, match="-8 to 7"):
        formats.encode(dense, Encoding(scheme))


@each_scheme
def test_every_cut_of_a_stream_is_refused(scheme):
    layer = random_layer(rows=3, channels=45, zeros=0.6, nibbles=True)
    blob = packed.pack(layer, Encoding(scheme), 0)
    start = packed.weights_offset(packed.read_header(blob))
    for end in range(start, len(blob) - 4):
        with pytest.raises(SparseError, match="damaged"):
            packed.unpack(blob[:end])
        with pytest.raises(SparseError, match="damaged"):
            host.run_packed(blob[:end] + bytes(4), random_input(layer))


@each_scheme
def test_a_float_layer_cannot_claim_four_bits(scheme):
    layer = random_layer(precision=Precision.FLOAT32)
    blob = bytearray(packed.pack(layer, Encoding(Scheme.DENSE), 0))
    blob[5] = scheme
    with pytest.raises(SparseError, match="unknown operator, type or format"):
        packed.unpack(bytes(blob))
    with pytest.raises(SparseError, match="unknown operator, type or format"):
        host.run_packed(bytes(blob), random_input(layer))


@pytest.mark.parametrize("precision", [Precision.INT8, Precision.INT16X8])
@pytest.mark.parametrize("name", FOUR_BIT_FORMATS)
def test_a_named_format_converts_and_densifies(name, precision, tmp_path):
    layer = conv(0.6, precision, rows=8)
    result = tflm_sparse.convert(write(layers.one_op_model(layer)), format=name)
    assert result.layers[0].format.startswith(name) and result.parity.layers == 1
    assert tflm_sparse.inspect(result.data).layers[0].stored == result.layers[0].format
    tflm_sparse.densify(result.data, tmp_path / "dense.tflite")
    (site,) = layers.find(read((tmp_path / "dense.tflite").read_bytes()))
    np.testing.assert_array_equal(site.layer.weights, layer.weights)


def test_inspect_prices_each_of_them():
    layer = conv(0.7, rows=16)
    (found,) = tflm_sparse.inspect(write(layers.one_op_model(layer))).layers
    for name, eight_bits in zip(FOUR_BIT_FORMATS, ("packed", "bitmap", "csr"), strict=True):
        assert found.candidate(name).bytes < 0.75 * found.candidate(eight_bits).bytes


def test_a_named_format_says_why_it_left_a_layer():
    layer = conv(0.6, rows=8)
    dense = write(layers.one_op_model(replace(layer, weights=2 * layer.weights)))
    (report,) = tflm_sparse.convert(dense, format="nibbles").layers
    assert (report.format, report.note) == ("dense", "its values need over four bits")


@pytest.mark.parametrize(
    ("zeros", "label"), [(0, "nibbles"), (0.5, "nibble-bitmap"), (0.85, "nibble-csr4")]
)
def test_the_size_goal_takes_the_smallest_of_them(zeros, label):
    dense = write(layers.one_op_model(conv(zeros)))
    result = tflm_sparse.convert(dense, optimize="size", verify=False)
    assert result.layers[0].format == label
