"""All that `prune` knows of the compiler and its cost model."""

from functools import lru_cache

from tflm_sparse import packed
from tflm_sparse.compiler.conversion import conversions
from tflm_sparse.compiler.plan.options import packed_options
from tflm_sparse.compiler.settings import Settings
from tflm_sparse.model import Model, read, write
from tflm_sparse.ops.layers import Layer
from tflm_sparse.pruning.goals import Figures
from tflm_sparse.targets.cores import Target

_REMEMBERED_MODELS = 4


class Costs:
    """What models and layers take once `convert` has made them for a target and a goal."""

    def __init__(self, target: Target, optimize: str, max_arena: int | None = None) -> None:
        self._settings = Settings(target, optimize, max_arena=max_arena)
        self._converted = lru_cache(_REMEMBERED_MODELS)(self._convert)

    def of_model(self, model: Model) -> Figures:
        """The converted model's flash, arena and cycles, as `check` counts them."""
        return self._converted(write(model))

    def of_layer(self, layer: Layer) -> Figures:
        """A layer's least flash and fewest cycles. Only their change with zeros must be right."""
        if packed.why_unpackable(layer):
            return {"flash": 0, "cycles": 0}
        options = packed_options(layer, self._settings.target)
        return {"flash": min(o.bytes for o in options), "cycles": min(o.cycles for o in options)}

    def _convert(self, data: bytes) -> Figures:
        usage = next(conversions(read(data), data, self._settings)).usage
        assert usage is not None
        return {"flash": usage.flash_bytes, "arena": usage.arena_bytes, "cycles": usage.cycles}
