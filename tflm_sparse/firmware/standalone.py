"""A model that is wholly programs, laid out to run with no interpreter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tflm_sparse.base.rounding import round_up
from tflm_sparse.compiler import load
from tflm_sparse.compiler.footprint import Footprint, Image
from tflm_sparse.compiler.opened import Opened, opened
from tflm_sparse.model import Model, Tensor, TensorType
from tflm_sparse.run.layout import Layout
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import Target

_ALIGNMENT = 4
_SURROUNDINGS_BYTES = 600
"""The flash of the model's four functions, and of the least start-up code."""


@dataclass(frozen=True, eq=False)
class Standalone:
    model: Model
    programs: Sequence[Opened]
    data: bytes
    """All that goes into flash: the programs without their outlines, and any constant tensor."""
    in_data: Mapping[Opened | Tensor, int]
    in_arena: Mapping[Tensor, int]
    arena_bytes: int

    @staticmethod
    def of(seen: load.Seen) -> "Standalone":
        """Lays out a model that `is_all_programs`."""
        model, ours = seen.stored, {each.operator: each for each in seen.opened}
        programs = [ours[operator] for operator in model.subgraphs[0].operators]
        used = (tensor for each in programs for tensor in each.spaces)
        tensors = dict.fromkeys([*model.inputs, *used, *model.outputs])
        pieces: dict[Opened | Tensor, bytes] = {
            each: each.blob[: len(each.blob) - len(each.program.outline)] for each in programs
        }
        pieces |= {t: t.data[: t.nbytes] for t in tensors if t.data is not None}
        data, in_data = bytearray(), {}
        for owner, piece in pieces.items():
            in_data[owner] = len(data)
            data += piece.ljust(round_up(len(piece), _ALIGNMENT), b"\0")
        layout = Layout.of([tensor for tensor in tensors if tensor.data is None])
        in_arena = dict(zip(layout.tensors, layout.offsets, strict=True))
        return Standalone(model, programs, bytes(data), in_data, in_arena, max(layout.size, 16))

    @property
    def state(self) -> dict[Tensor, int]:
        """The tensors that last from one inference to the next, each with the byte it starts as."""
        variables = (tensor for tensor in self.in_arena if tensor.is_variable)
        return {t: t.affine[1] % 256 if t.type == TensorType.INT8 else 0 for t in variables}

    def footprint(self, usage: Footprint, target: Target) -> Footprint:
        """Returns the model's `usage` as it is with no TFLM. The operators' shares stay."""
        code = costs.code_bytes(load.features(self.model, target=target), target, checks=False)
        return replace(
            usage,
            model_bytes=len(self.data),
            kernel_code_bytes=code,
            arena_bytes=self.arena_bytes,
            image=Image.of(len(self.data), code, 0, _SURROUNDINGS_BYTES),
        )


def is_all_programs(model: Model) -> bool:
    """Whether the model, as it is stored, needs nothing of TFLM's."""
    found = map(opened, model.subgraphs[0].operators)
    return all(each and not each.is_lone_layer for each in found)
