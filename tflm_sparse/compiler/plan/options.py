"""The ways to store one layer, each with its bytes and cycles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from tflm_sparse import packed
from tflm_sparse.model import Tensor
from tflm_sparse.ops.layers import Kind, Layer
from tflm_sparse.packed import formats
from tflm_sparse.packed.formats import Encoding, Scheme, Size
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import Target

# What the flatbuffer spends, padding included, beside a constant's data and its scales.
_CONSTANT_BYTES = 56
_SCALES_BYTES = 32
OPTIONS_BYTES = 16
_WORTH_MORE_SCRATCH = 0.99


@dataclass(frozen=True)
class Option:
    encoding: Encoding | None
    """None is the builtin operator."""
    bytes: int
    """In the file: weights, tables and their tensors."""
    cycles: int
    scratch_bytes: int = 0
    features: frozenset[str] = frozenset()
    """The kernel switches that it needs; for the builtin operator, its kind's name."""


def constant_bytes(tensor: Tensor) -> int:
    """A builtin operator's weights or bias in a tidied file."""
    scales = tensor.quantization
    tables = _SCALES_BYTES + 4 * scales.scale.size if scales else 0
    return _CONSTANT_BYTES + tensor.nbytes + tables


class PackedOptions:
    """A layer's packed forms. Each is priced once for each amount of scratch."""

    def __init__(self, layer: Layer, target: Target, format: str) -> None:
        self._sizes = formats.candidates(layer.weights, format)
        if format == "auto":
            plain = Scheme.TAPS if layer.kind is Kind.DEPTHWISE_CONV_2D else Scheme.DENSE
            self._sizes[Encoding(plain)] = Size(layer.weights.nbytes, layer.weights.size)
        header = packed.make_header(layer, Encoding(Scheme.DENSE), target.code, 0)
        self._calls = {
            encoding: costs.LayerCalls(replace(header, encoding=encoding), size.entries, target)
            for encoding, size in self._sizes.items()
        }
        self._overhead = _CONSTANT_BYTES + packed.overhead_bytes(layer, header.wide_rows)
        self._option = cache(self._price)

    def _price(self, encoding: Encoding, scratch_bytes: int) -> Option:
        calls, size = self._calls[encoding], self._sizes[encoding]
        cycles = calls.cycles(None, scratch_bytes) + costs.dispatch_cycles(calls.target)
        features = calls.features(None, scratch_bytes)
        return Option(encoding, self._overhead + size.bytes, cycles, scratch_bytes, features)

    def scratch_sizes(self, encoding: Encoding) -> Sequence[int]:
        return self._calls[encoding].scratch_sizes()

    def within(self, scratch_limit: float) -> list[Option]:
        """Each encoding with the least scratch that is about as fast as any up to the limit."""
        best = []
        for encoding in self._sizes:
            sizes = [size for size in self.scratch_sizes(encoding) if size <= scratch_limit]
            options = [self._option(encoding, size) for size in sizes]
            fewest = min(option.cycles for option in options)
            best.append(next(o for o in options if o.cycles * _WORTH_MORE_SCRATCH <= fewest))
        return best
