"""One run of a program without TFLM: where its tensors lie, and what they hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflm_sparse.base.rounding import round_up
from tflm_sparse.model import Tensor

_ALIGNMENT = 16


@dataclass(frozen=True)
class Layout:
    """Tensors keep the offsets of the model's plan, and any others follow those."""

    tensors: Sequence[Tensor]
    offsets: Sequence[int]
    size: int

    @staticmethod
    def of(tensors: Sequence[Tensor]) -> "Layout":
        planned = {t: t.arena_offset for t in tensors if t.arena_offset is not None}
        offsets = dict(planned)
        end = max((offset + tensor.nbytes for tensor, offset in planned.items()), default=0)
        for tensor in tensors:
            if tensor not in offsets:
                offsets[tensor] = round_up(end, _ALIGNMENT)
                end = offsets[tensor] + tensor.nbytes
        return Layout(tensors, [offsets[tensor] for tensor in tensors], round_up(end, _ALIGNMENT))

    def arena(self, values: Mapping[Tensor, NDArray[Any]]) -> NDArray[np.uint8]:
        """Noise, but for constants and for the tensors that have `values`."""
        arena = np.frombuffer(np.random.default_rng(0).bytes(self.size), np.uint8).copy()
        for tensor, offset in zip(self.tensors, self.offsets, strict=True):
            data = values[tensor].tobytes() if tensor in values else tensor.data
            if data is not None:
                arena[offset : offset + tensor.nbytes] = np.frombuffer(
                    data, np.uint8, tensor.nbytes
                )
        return arena

    def read(self, arena: NDArray[np.uint8], tensor: Tensor) -> NDArray[Any]:
        offset = self.offsets[self.tensors.index(tensor)]
        return (
            arena[offset : offset + tensor.nbytes].copy().view(tensor.dtype).reshape(tensor.shape)
        )
