import numpy as np
import pytest

from tflm_sparse.base.choices import FORMAT_NAMES, FOUR_BIT_FORMATS
from tflm_sparse.base.errors import SparseError
from tflm_sparse.packed import formats
from tflm_sparse.packed.formats import Encoding, Matrix, Scheme

ANY_TYPE = [s for s in Scheme if not (s.has_nibbles or s.is_for_one_pixel)]
ENCODINGS = [
    *(Encoding(s) for s in ANY_TYPE if s not in (Scheme.BLOCK, Scheme.NM)),
    *(Encoding(Scheme.BLOCK, b) for b in [(1, 4), (4, 1), (4, 4), (3, 5), (1, 16)]),
    *(Encoding(Scheme.NM, b) for b in [(2, 2), (4, 4), (8, 8), (16, 16)]),
]


def weights(rows, columns, zeros, dtype="i1", block=(1, 1), seed=0):
    rng = np.random.default_rng(seed)
    coarse = (-(-rows // block[0]), -(-columns // block[1]))
    keep = rng.permutation(np.prod(coarse)).reshape(coarse) >= zeros * np.prod(coarse)
    keep = keep.repeat(block[0], 0).repeat(block[1], 1)[:rows, :columns]
    values = rng.integers(1, 128, keep.shape) * rng.choice([-1, 1], keep.shape)
    return (values * keep).astype(dtype)


def n_of_m(rows, columns, n, m):
    order = np.random.default_rng(0).random((rows, columns // m, m)).argsort(axis=2)
    return weights(rows, columns, 0) * (order < n).reshape(rows, columns)


@pytest.mark.parametrize("encoding", ENCODINGS, ids=lambda e: f"{e.scheme.name}{e.block}")
@pytest.mark.parametrize("dtype", ["i1", "<f4"])
def test_size_is_exact_and_decode_restores_the_matrix(encoding, dtype):
    for shape in [(1, 17), (5, 33), (66, 16), (256, 19), (3, 256), (4, 1024), (7, 1301)]:
        if encoding.scheme is Scheme.QUAD and shape[1] % 4:
            assert formats.size(Matrix(weights(*shape, 0)), encoding) is None
            continue
        for zeros in (0, 0.5, 0.9, 0.998, 1):
            dense = weights(*shape, zeros, dtype)
            data = formats.encode(dense, encoding)
            assert len(data) == formats.size(Matrix(dense), encoding).bytes
            np.testing.assert_array_equal(formats.decode(data, encoding, shape, dtype), dense)


@pytest.mark.parametrize("encoding", ENCODINGS, ids=lambda e: f"{e.scheme.name}{e.block}")
def test_a_cut_stream_is_reported(encoding):
    dense = weights(9, 40, 0.5)
    data = formats.encode(dense, encoding)
    with pytest.raises(SparseError, match="damaged"):
        formats.decode(data[: len(data) // 2], encoding, dense.shape, "i1")


@pytest.mark.parametrize(("side", "zeros", "limit"), [(128, 0.8, 5400), (512, 0.9, 49500)])
def test_the_smallest_encoding_of_a_random_matrix(side, zeros, limit):
    assert min(s.bytes for s in formats.candidates(weights(side, side, zeros)).values()) <= limit


@pytest.mark.parametrize("block", [(1, 4), (4, 1), (4, 4), (1, 16), (16, 1), (2, 3), (8, 2)])
@pytest.mark.parametrize("zeros", [0.5, 0.8])
def test_blocks_are_recognised_on_either_axis_with_ragged_edges(block, zeros):
    found = formats.candidates(weights(126, 250, zeros, block=block))
    assert next(iter(found)) == Encoding(Scheme.BLOCK, block)


@pytest.mark.parametrize("pattern", [(2, 4), (1, 4), (1, 8), (2, 8), (4, 8), (1, 16)])
def test_n_of_m_is_recognised(pattern):
    dense = n_of_m(32, 64, *pattern)
    encoding = Encoding(Scheme.NM, pattern)
    assert encoding in formats.candidates(dense)
    data = formats.encode(dense, encoding)
    np.testing.assert_array_equal(formats.decode(data, encoding, dense.shape, "i1"), dense)


@pytest.mark.parametrize("zeros", [0, 0.02, 0.5, 0.8, 0.97, 1])
def test_unstructured_zeros_show_no_pattern(zeros):
    found = {e.format for e in formats.candidates(weights(64, 64, zeros))}
    assert found - {*FOUR_BIT_FORMATS} == {"csr", "bitmap", "ell", "coo", "csc"}


@pytest.mark.parametrize("name", [n for n in FORMAT_NAMES[1:] if n not in FOUR_BIT_FORMATS])
def test_a_named_format_holds_any_small_matrix(name):
    for shape in [(1, 1), (3, 2), (20, 27)]:
        assert {e.format for e in formats.candidates(weights(*shape, 0.3), name)} == {name}


def test_a_format_declines_rows_that_are_too_long():
    assert formats.candidates(weights(1, 70_000, 0), "csr") == {}
