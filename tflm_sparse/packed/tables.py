"""The tables between the header and the weights: each row's bias and scale.

    int8      u32  bias << 8 | code        [u32 multiplier]
    int16x8   u64  bias << 8 | code        [u32 multiplier]
    float32   f32  bias
    then, for each wide int8 row:  u32 row, i32 bias

`code` is 32 plus the exponent, and a multiplier is twice its Q31 value. A wide row is one that the
tuned loops cannot be proved exact on. Its code has WIDE set, and its bias field holds its place in
the list of wide rows.
"""

from dataclasses import dataclass

import numpy as np

from tflm_sparse.ops.layers import arithmetic
from tflm_sparse.ops.layers.layer import Layer, Precision
from tflm_sparse.packed.formats import Encoding, Scheme, paired
from tflm_sparse.packed.formats.matrix import Array
from tflm_sparse.packed.header import HEADER_BYTES, Header

WIDE = 0x80
_EXPONENT_BIAS = 32
_LANE_LIMIT = 1 << 22
"""The DSP loops keep two pixels' sums in one 64-bit accumulator, 23 bits apart."""
_BIAS_LIMIT = 1 << 23
_SMALL_BIAS = 1 << 21
_LARGEST_TUNED_EXPONENT = -2
_WIDE_ROW = np.dtype([("row", "<u4"), ("bias", "<i4")])
_WORDS = {Precision.INT8: "<i4", Precision.INT16X8: "<i8", Precision.FLOAT32: "<f4"}


def _scaler(precision: Precision, per_row: bool) -> np.dtype[np.void]:
    return np.dtype([("word", _WORDS[precision]), *[("multiplier", "<u4")] * per_row])


def table_bytes(precision: Precision, per_row: bool, rows: int, wide_rows: int) -> int:
    return rows * _scaler(precision, per_row).itemsize + wide_rows * _WIDE_ROW.itemsize


def has_row_scales(layer: Layer) -> bool:
    q = layer.quantization
    return q is not None and len(q.weight_scales) > 1


def folded_offset(weights: Array, zero_point: int, encoding: Encoding | None = None) -> Array:
    """What is added to each bias before it is stored.

    That is the share of the input's zero point, which CSC leaves out, to skip such inputs.
    """
    if encoding is not None and encoding.format == "csc":
        zero_point = 0
    offset = -zero_point * weights.sum(axis=1, dtype=np.int64)
    if encoding is not None and encoding.scheme is Scheme.PAIRED:
        offset -= paired.pair_products(weights)
    return np.asarray(offset)


def biases_fit(layer: Layer, encoding: Encoding) -> bool:
    """Whether no row of an int8 layer would be wide in this encoding alone."""
    assert layer.quantization
    offset = folded_offset(layer.weights, layer.quantization.input_zero_point, encoding)
    too_large = abs(layer.bias + offset) >= _BIAS_LIMIT
    return not too_large.any() or bool(wide_rows(layer)[too_large].all())


def wide_rows(layer: Layer) -> Array:
    """Which rows must take the general path."""
    q = layer.quantization
    if q is None or layer.precision is not Precision.INT8:
        return np.zeros(layer.rows, bool)
    q31, exponent = arithmetic.multipliers(layer)
    _, float_exponent = arithmetic.multipliers(layer, float_product=True)
    folded = layer.bias + folded_offset(layer.weights, q.input_zero_point)
    wide = np.maximum(abs(folded), abs(layer.bias)) >= _BIAS_LIMIT
    wide |= (q31 == 0) | (exponent > _LARGEST_TUNED_EXPONENT) | (exponent != float_exponent)
    if layer.geometry.pixels > 1:
        low, high = arithmetic.accumulator_bounds(layer)
        wide |= np.maximum(-low, high) >= _LANE_LIMIT
    return np.asarray(wide)


def encode_tables(layer: Layer, encoding: Encoding) -> bytes:
    q = layer.quantization
    per_row = has_row_scales(layer)
    scalers = np.zeros(layer.rows, _scaler(layer.precision, per_row))
    if q is None:
        scalers["word"] = layer.bias
        return scalers.tobytes()
    q31, exponent = arithmetic.multipliers(layer)
    bias = layer.bias + folded_offset(layer.weights, q.input_zero_point, encoding)
    wide = wide_rows(layer)
    listed = np.zeros(wide.sum(), _WIDE_ROW)
    listed["row"], listed["bias"] = np.flatnonzero(wide), bias[wide]
    bias[wide] = np.arange(len(listed))
    scalers["word"] = bias << 8 | (exponent + _EXPONENT_BIAS) | WIDE * wide
    if per_row:
        scalers["multiplier"] = 2 * q31
    return scalers.tobytes() + listed.tobytes()


@dataclass(frozen=True, eq=False)
class Tables:
    bias: Array
    """Each row's bias, with the input's zero point still folded in."""
    scales: Array
    """Input scale times weight scale over output scale, per tensor or row. Empty for float32."""
    small_wide_exponents: tuple[int, ...] = ()
    """The exponents of the wide rows whose bias is small and whose multiplier is not 0."""
    gains: int = 0
    """How many wide rows have a scale of one half or more."""


def decode_tables(blob: bytes, header: Header) -> Tables:
    """A packed tensor's row tables. Damaged data raises IndexError or ValueError."""
    scaler = _scaler(header.precision, header.per_row)
    scalers = np.frombuffer(blob, scaler, header.rows, HEADER_BYTES)
    if header.precision is Precision.FLOAT32:
        return Tables(scalers["word"].copy(), np.zeros(0))
    listed = np.frombuffer(blob, _WIDE_ROW, header.wide_rows, HEADER_BYTES + scalers.nbytes)
    bias, code = np.divmod(scalers["word"].astype(np.int64), 256)
    wide = code >= WIDE
    bias[wide] = listed["bias"][bias[wide] & 0xFFFFFF]
    doubled = scalers["multiplier"] if header.per_row else np.array(header.multipliers[:1])
    exponent = code % WIDE - _EXPONENT_BIAS
    scaled = wide & (doubled != 0)
    small = tuple(exponent[scaled & (abs(bias) < _SMALL_BIAS)].tolist())
    gains = int((scaled & (exponent >= 0)).sum())
    return Tables(bias, doubled * 2.0 ** (exponent[: len(doubled)] - 32), small, gains)
