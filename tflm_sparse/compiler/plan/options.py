"""The ways to store one layer, each with its bytes and cycles."""

from dataclasses import dataclass, replace
from math import inf

from tflm_sparse import packed
from tflm_sparse.model import Tensor
from tflm_sparse.ops.layers import Kind, Layer
from tflm_sparse.packed import formats, one_pixel
from tflm_sparse.packed.formats import Encoding, Scheme, Size
from tflm_sparse.packed.stretches import stretch_for
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.loops import depthwise

# What the flatbuffer spends, padding included, beside a constant's data and its scales.
_CONSTANT_BYTES = 56
_SCALES_BYTES = 32
OPTIONS_BYTES = 16
_WORTH_MORE_SCRATCH = 0.99


@dataclass(frozen=True)
class Option:
    encoding: Encoding | None
    """How the weights are packed, or None for the builtin operator."""
    bytes: int
    """The file's bytes for the weights, the tables and their tensors."""
    cycles: int
    scratch_bytes: int = 0
    features: frozenset[str] = frozenset()
    """The kernel switches that it needs; for the builtin operator, a name for its kernel."""
    entries: int = 0


def constant_bytes(tensor: Tensor) -> int:
    """The bytes of a builtin operator's weights or bias in a tidied file."""
    scales = tensor.quantization
    tables = _SCALES_BYTES + 4 * scales.scale.size if scales else 0
    return _CONSTANT_BYTES + tensor.nbytes + tables


def packed_options(
    layer: Layer,
    target: Target,
    format: str = "auto",
    most_scratch: float = inf,
    live_share: float = 1,
) -> list[Option]:
    """An option for each encoding: one call, with the least scratch that is about as fast as any.

    A loop that skips zero inputs is priced for `live_share` of its weights.
    """
    sizes = formats.candidates(layer.weights, format)
    if format == "auto":
        whole = Size(layer.weights.nbytes, layer.weights.size)
        if layer.kind is Kind.DEPTHWISE_CONV_2D:
            sizes[Encoding(Scheme.TAPS)] = whole
        if depthwise.can_be_conv(layer.kind, layer.rows, layer.geometry.channels):
            sizes[Encoding(Scheme.DENSE)] = whole
    sizes |= one_pixel.counterparts(layer, sizes)
    header = packed.make_header(layer, Encoding(Scheme.DENSE), target.code, 0)
    overhead = packed.overhead_bytes(layer, header.wide_rows)
    runner = round(costs.runner_prices(target)["whole"])
    options = []
    for encoding, size in sizes.items():
        own = replace(header, encoding=encoding, stretch=stretch_for(layer, encoding))
        share = live_share if encoding.scheme is Scheme.WORD_CSC else 1
        calls = costs.LayerCalls(own, round(share * size.entries), target)
        cycles = {s: calls.cycles(None, s) for s in calls.scratch_sizes() if s <= most_scratch}
        scratch = next(s for s in cycles if cycles[s] * _WORTH_MORE_SCRATCH <= min(cycles.values()))
        figures = overhead + size.bytes, cycles[scratch] + runner, scratch
        options.append(Option(encoding, *figures, calls.features(None, scratch), size.entries))
    return options
