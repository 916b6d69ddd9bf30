"""`--runtime stock`: bitmaps that TFLM's own TFLM_DECODE expands in the arena on each inference."""

from tflm_sparse.compiler.backends.stored import Outcome, Weights, in_running_order, survey
from tflm_sparse.compiler.settings import Settings
from tflm_sparse.model import Model, TensorType, decode
from tflm_sparse.targets.arena import Arena
from tflm_sparse.targets.cores import Target

_OVERHEAD = 176
"""The most bytes that one more operator, its code, two tensors and a buffer add to the file."""


def rewrite(model: Model, dense: Model, settings: Settings) -> Outcome:
    """Store weights as bitmaps where that saves flash, the largest saving first.

    Unless `optimize` is "size", the arena stays within that of `dense`, the model before any pass
    shrank it, both on `target` and on the host. "speed" adds no bitmap, as each one takes time.
    """
    optimize, target = settings.optimize, settings.target
    candidates, results = survey(model, {TensorType.INT8, TensorType.FLOAT32})
    machines = () if optimize == "size" else {None, target}
    budgets = {machine: Arena(dense, machine).size() for machine in machines}
    sizes = {weights: _bitmap_bytes(weights) for weights in candidates}
    for weights in sorted(candidates, key=lambda w: sizes[w] - w.tensor.nbytes):
        saving = weights.tensor.nbytes - sizes[weights]
        # Behind DEQUANTIZE, weights are no layer of ours, but TFLM runs them.
        unknown = [s for s in weights.sites if s.layer is None and s.operator in weights.uses]
        if unknown:
            results += weights.left_dense(unknown[0].reason)
        elif saving <= 0:
            results += weights.left_dense("too few zeros")
        elif optimize != "speed" and _decode_within(budgets, model, weights):
            results += weights.stored("bitmap", sizes[weights])
        else:
            cost = "time" if optimize == "speed" else "arena"
            results += weights.left_dense(f"costs {cost}; --optimize size saves {saving:,} B")
    return Outcome(in_running_order(results))


def _bitmap_bytes(weights: Weights) -> int:
    return decode.stored_bytes(weights.tensor) + _OVERHEAD * len(weights.uses)


def _decode_within(budgets: dict[Target | None, int], model: Model, weights: Weights) -> bool:
    undo = weights.rebuild(decode.operator)
    fits = all(Arena(model, machine).size() <= budget for machine, budget in budgets.items())
    if not fits:
        undo()
    return fits
