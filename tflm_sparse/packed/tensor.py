"""Packs and unpacks a layer's tensor: header, tables, weights, and a few bytes of slack."""

from dataclasses import replace

import numpy as np

from tflm_sparse.ops.layers import arithmetic
from tflm_sparse.ops.layers.layer import Layer, Precision, Quantization
from tflm_sparse.packed import formats, tables
from tflm_sparse.packed.formats import Encoding
from tflm_sparse.packed.header import HEADER_BYTES, Header, beyond_limits, damaged, parse_header
from tflm_sparse.packed.stretches import stretch_for

SLACK = 4
"""Zero bytes after the weights, so that a kernel may fetch a whole word at their end."""


def why_unpackable(layer: Layer) -> str | None:
    """Why the layout or the kernels cannot hold this layer, or None if they can."""
    if cause := beyond_limits(layer.geometry, layer.rows, layer.columns):
        return cause
    q = layer.quantization
    if q is None:
        finite = np.isfinite(layer.weights).all()
        return None if finite else "its weights include infinities or NaN"
    exponent = max(arithmetic.multipliers(layer, old)[1].max() for old in (False, True))
    if exponent > (7 if q.int64_sums else 30):
        return "its output scale is too small for TFLM's arithmetic"
    if layer.precision is Precision.INT16X8 and (q.input_zero_point or q.output_zero_point):
        return "its int16 activations have a zero point"
    if max(-int(layer.bias.min()), int(layer.bias.max())) >= 1 << 47:
        return "its bias is too large for TFLM's arithmetic"
    return None


def overhead_bytes(layer: Layer, wide_rows: int) -> int:
    """The size of the packed tensor, less its weights."""
    per_row = tables.has_row_scales(layer)
    return (
        HEADER_BYTES + tables.table_bytes(layer.precision, per_row, layer.rows, wide_rows) + SLACK
    )


def make_header(layer: Layer, encoding: Encoding, target: int, scratch_bytes: int) -> Header:
    """The header of the packed layer. `target` is a core's number, `Target.code`."""
    q = layer.quantization
    per_row = tables.has_row_scales(layer)
    multipliers, shift = (0, 0), 0
    if q is not None and not per_row:
        new, new_exponent = arithmetic.multipliers(layer)
        old, old_exponent = arithmetic.multipliers(layer, float_product=True)
        multipliers = (2 * int(new[0]), 2 * int(old[0]))
        shift = int(old_exponent[0] - new_exponent[0])
    header = Header(
        kind=layer.kind,
        precision=layer.precision,
        encoding=encoding,
        target=target,
        geometry=layer.geometry,
        rows=layer.rows,
        activation=layer.activation,
        limits=arithmetic.activation_range(layer),
        zero_points=(q.input_zero_point, q.output_zero_point) if q else (0, 0),
        per_row=per_row,
        int64_sums=q is not None and q.int64_sums,
        multipliers=multipliers,
        float_product_shift=shift,
        wide_rows=int(tables.wide_rows(layer).sum()),
        scratch_bytes=scratch_bytes,
        stretch=stretch_for(layer, encoding),
    )
    if not _has_wide_rows(header):
        return header
    return _with_exponents(header, bytes(HEADER_BYTES) + tables.encode_tables(layer, encoding))


def read_header(blob: bytes) -> Header:
    """A packed tensor's header. Raises SparseError if it is damaged or from a later release."""
    header = parse_header(blob)
    return _with_exponents(header, blob) if _has_wide_rows(header) else header


def _has_wide_rows(header: Header) -> bool:
    return header.precision is Precision.INT8 and header.wide_rows > 0


def _tables(blob: bytes, header: Header) -> tables.Tables:
    try:
        return tables.decode_tables(blob, header)
    except (IndexError, ValueError) as error:
        raise damaged("its row tables are cut short") from error


def _with_exponents(header: Header, blob: bytes) -> Header:
    found = _tables(blob, header)
    return replace(header, small_wide_exponents=found.small_wide_exponents, gains=found.gains)


def pack(layer: Layer, encoding: Encoding, target: int, scratch_bytes: int = 0) -> bytes:
    """The packed tensor of a layer that `why_unpackable` passes and `encoding` can hold."""
    return b"".join(
        [
            make_header(layer, encoding, target, scratch_bytes).to_bytes(),
            tables.encode_tables(layer, encoding),
            formats.encode(layer.weights, encoding),
            bytes(SLACK),
        ]
    )


def weights_offset(header: Header) -> int:
    shape = header.precision, header.per_row, header.rows, header.wide_rows
    return HEADER_BYTES + tables.table_bytes(*shape)


def unpack(blob: bytes, input_scale: float = 1.0, output_scale: float = 1.0) -> Layer:
    """The layer that was packed, given the scales of its input and output tensors.

    A 31-bit multiplier pins down the 24-bit weight scale that it came from.
    """
    h = parse_header(blob)
    found = _tables(blob, h)
    is_float = h.precision is Precision.FLOAT32
    data = blob[weights_offset(h) :]
    weights = formats.decode(data, h.encoding, (h.rows, h.columns), "<f4" if is_float else "i1")
    if is_float:
        return Layer(h.kind, h.precision, weights, found.bias, h.geometry, h.activation, None)
    bias = found.bias - tables.folded_offset(weights, h.zero_points[0], h.encoding)
    if not h.int64_sums:
        bias = bias.astype(np.int32).astype(np.int64)
    # TFLM flushes a scale below 2**-32 to a zero multiplier.
    scales = np.where(found.scales > 0, found.scales, 2.0**-40) * output_scale / input_scale
    quantization = Quantization(
        *(input_scale, h.zero_points[0], output_scale, h.zero_points[1]),
        weight_scales=scales.astype(np.float32),
        int64_sums=h.int64_sums,
    )
    return Layer(h.kind, h.precision, weights, bias, h.geometry, h.activation, quantization)


def has_whole_multipliers(blob: bytes, layer: Layer) -> bool:
    """Whether the stored multipliers are those of `layer`, down to the bits that `unpack` drops."""
    if layer.quantization is None:
        return True
    stored = _tables(blob, parse_header(blob)).scales
    q31, exponent = arithmetic.multipliers(layer)
    return np.array_equal(stored, (q31 * 2.0 ** (exponent - 31))[: len(stored)])
