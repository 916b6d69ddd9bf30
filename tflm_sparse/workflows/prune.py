"""`prune`: check the samples, search for a recipe, fit, distil, judge, write."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np

from tflm_sparse.base.choices import BITS, DISTILL_STEPS, SPARSITY, SPREADS
from tflm_sparse.base.errors import SparseError, require_choice
from tflm_sparse.base.files import StrPath, write_atomically
from tflm_sparse.base.quantities import parse_count, parse_size
from tflm_sparse.budgets.budget import require_timing
from tflm_sparse.compiler import diagnose, load
from tflm_sparse.compiler.unhandled import unhandled_weights
from tflm_sparse.model import Model, Source, read
from tflm_sparse.model import write as to_bytes
from tflm_sparse.ops import layers
from tflm_sparse.pruning import allocation, goals, patterns, scope
from tflm_sparse.pruning.bits import candidates, four_bit_layers
from tflm_sparse.pruning.calibration import Calibration
from tflm_sparse.pruning.goals import Figures
from tflm_sparse.pruning.magnitude import Magnitude
from tflm_sparse.pruning.progress import Track, quietly, silently
from tflm_sparse.pruning.search import Candidate, Search
from tflm_sparse.workflows import pruned
from tflm_sparse.workflows.destination import destination
from tflm_sparse.workflows.prune_costs import Costs
from tflm_sparse.workflows.prune_samples import Evidence, gather
from tflm_sparse.workflows.pruned import Pruned

_NOISE = 1.1
"""Two equally good models can differ by this factor in their error on the held-out samples."""


def prune(
    model: Source,
    output: StrPath | None = None,
    *,
    sparsity: float | None = None,
    bits: int | None = None,
    pattern: str = "unstructured",
    spread: str = "global",
    layer_sparsity: Mapping[int, float] | None = None,
    calibration: StrPath | None = None,
    magnitude: bool = False,
    distill: bool = False,
    steps: int = DISTILL_STEPS,
    eval: StrPath | None = None,
    pixels: str | None = None,
    trust_samples: bool = False,
    max_flash: str | int | None = None,
    max_arena: str | int | None = None,
    max_cycles: str | int | None = None,
    max_drop: float | None = None,
    target: str | None = None,
    optimize: str = "balanced",
    seed: int = 0,
    track: Track = silently,
) -> Pruned:
    """Removes a model's least useful weights, and writes an ordinary dense model.

    It goes to `output`, by default NAME.pruned.tflite beside the model. `layer_sparsity` pins
    layers by their operator's index. Limits are for the model as `convert` makes it with `target`
    and `optimize`. If a goal is missed or the model is ruined, `passed` is false and nothing is
    written.
    """
    path, shape = destination(model, output, "pruned"), patterns.parse(pattern)
    pinned, limits = layer_sparsity or {}, _limits(max_flash, max_arena, max_cycles)
    _check_numbers([sparsity, *pinned.values()], bits, spread, steps, max_drop, seed)
    _check_method(calibration is not None, eval is not None, magnitude, distill, max_drop)
    original = read(model)
    core, dense = load.target_for(target, original), load.densified(original)
    if "cycles" in limits:
        require_timing(core)
    costs, parts = Costs(core, optimize, limits.get("arena")), scope.parts(dense, shape, pinned)
    if bits == 4 and not any(part.layer.quantization for part in parts):
        raise SparseError("--bits 4 needs int8 weights. Quantise the model first, or leave it out.")
    if sparsity is not None or (not limits and max_drop is None):
        sparsity = _reachable(sparsity, allocation.ceiling(parts, shape), shape, bool(pinned))

    finish = _distiller(dense) if distill else None
    evidence = gather(dense, calibration, eval, pixels, trust_samples, seed, track)
    calibrated = Calibration(dense, parts, shape, evidence.views, track) if evidence.views else None
    method = calibrated or Magnitude(dense, parts, shape)
    search = Search(
        dense,
        parts,
        shape,
        method,
        spread == "uniform",
        frozenset(),
        costs.of_model,
        costs.of_layer,
    )

    def find(width: int) -> Candidate:
        chosen = search
        if width == 4:
            chosen = replace(search, four_bits=four_bit_layers(parts, method, track))
        if limits:
            return chosen.least_that_fits(limits, sparsity)
        if sparsity is not None:
            return chosen.at(sparsity)
        return chosen.most_that_holds(partial(_holds, evidence, max_drop))

    best = find(bits or 8)
    if bits is None and sparsity is None and "flash" in limits and _could_round(best, parts):
        best = min(best, find(4), key=partial(_badness, evidence, limits, costs))

    name = "refit" if calibrated else "magnitude"
    warnings = [*map(str, diagnose.obstacles(dense)), *evidence.warnings]
    if finish and calibrated and best.recipe.cuts:
        tuned = replace(best, fitted=finish(calibrated, best.fitted, steps))
        if fault := _why_discarded(tuned, best, evidence, limits, costs):
            warnings.append(f"Distillation {fault}, so it was discarded.")
        else:
            best, name = tuned, "distilled"

    figures = costs.of_model(best.model) if limits else {}
    held_out, evaluated = (
        it(best.model) if it else None for it in (evidence.held_out, evidence.evaluation)
    )
    reached = goals.reached(limits, figures, max_drop, evaluated or held_out)
    ruin = [why for it in (evaluated, held_out) if it for why in goals.ruin(it, max_drop)]
    missed = (*(pruned.shortfall(goal, core) for goal in reached if not goal.met), *ruin[:1])
    unhandled = unhandled_weights(dense)
    warnings += pruned.cautions(best, bits, name, evaluated or held_out, unhandled)
    data = to_bytes(best.model)
    if path and not missed:
        write_atomically(path, data)
    return Pruned(
        passed=not missed,
        missed=missed,
        output=None if missed else path,
        method=name,
        pattern=shape.name,
        bits=4 if best.recipe.four_bits else 8,
        zeros_before=layers.zero_share(layers.find(dense)) or 0.0,
        zeros=layers.zero_share(layers.find(best.model)) or 0.0,
        layers=tuple(pruned.layers(dense, best, parts)),
        unhandled=tuple(unhandled),
        target=core,
        goals=tuple(reached),
        flash=figures.get("flash"),
        arena=figures.get("arena"),
        cycles=figures.get("cycles") if core.timing else None,
        held_out=held_out,
        evaluation=evaluated,
        warnings=tuple(warnings),
        data=data,
    )


def _limits(flash: str | int | None, arena: str | int | None, cycles: str | int | None) -> Figures:
    given = (
        ("flash", flash, parse_size),
        ("arena", arena, parse_size),
        ("cycles", cycles, parse_count),
    )
    return {name: parse(limit) for name, limit, parse in given if limit is not None}


def _check_numbers(
    sparsities: Sequence[float | None],
    bits: int | None,
    spread: str,
    steps: int,
    max_drop: float | None,
    seed: int,
) -> None:
    for sparsity in sparsities:
        if sparsity is not None and not 0 <= sparsity < 1:
            raise SparseError(f"A sparsity of {sparsity:g} is out of range. For 70%, give 0.7.")
    if bits not in (None, *BITS):
        raise SparseError(f"--bits is {bits}. Give 4 or 8.")
    require_choice("spread", spread, SPREADS)
    for name, value, least in ("steps", steps, 1), ("seed", seed, 0), ("max-drop", max_drop, 0):
        if value is not None and not value >= least:
            raise SparseError(f"--{name} is {value}. Give {least} or more.")


def _check_method(
    calibrates: bool, evaluates: bool, magnitude: bool, distill: bool, max_drop: float | None
) -> None:
    if distill and not calibrates:
        raise SparseError("--distill learns from samples. Give them with --calibration.")
    if magnitude and calibrates:
        raise SparseError("--magnitude fits nothing to samples. Drop it, or give them with --eval.")
    if max_drop is not None and not (calibrates or evaluates):
        raise SparseError("--max-drop is measured on samples. Give --eval or --calibration.")
    if not (calibrates or evaluates or magnitude):
        raise SparseError(
            "Pruning without samples ruins most models. Give a few hundred real inputs with "
            "--calibration; they need no labels. To prune blindly all the same, add --magnitude."
        )


def _reachable(
    sparsity: float | None, ceiling: float, pattern: patterns.Pattern, has_pins: bool
) -> float:
    """The sparsity to aim for. By default only pinned layers are pruned, or all that take N:M."""
    is_n_of_m = isinstance(pattern, patterns.NofM)
    if sparsity is None:
        sparsity = 0 if has_pins else ceiling if is_n_of_m else SPARSITY
    if sparsity > max(ceiling, pattern.grid[-1] if is_n_of_m else 0) + 1e-9:
        raise SparseError(
            f"With {pattern.name} pruning and its spared layers, this model reaches a sparsity of "
            f"{np.floor(ceiling * 1000) / 1000:g}. Ask for less."
        )
    return min(sparsity, ceiling)


def _distiller(dense: Model) -> Callable[[Calibration, Model, int], Model]:
    """The function that distils this model. Raises now, before the long fit, if it cannot."""
    if not find_spec("keras"):
        raise SparseError(
            '--distill needs TensorFlow. In the source folder: pip install ".[tensorflow]"'
        )
    with quietly():
        from tflm_sparse.pruning import distillation, network

    return partial(distillation.distill, network.Network(dense))


def _holds(evidence: Evidence, max_drop: float | None, model: Model) -> bool:
    def faults() -> Iterator[bool]:
        for judge in evidence.judges:
            accuracy = judge(model)
            yield judge is evidence.judges[0] and accuracy.drop > (max_drop or 0)
            yield any(goals.ruin(accuracy, max_drop))

    return not any(faults())


def _could_round(candidate: Candidate, parts: Sequence[scope.Part]) -> bool:
    """Whether four bits might do less harm than the candidate's zeros."""
    has_new_zeros = candidate.recipe.shares != allocation.pinned(parts)
    return has_new_zeros and bool(candidates(parts))


def _excess(limits: Figures, costs: Costs, candidate: Candidate) -> float:
    """The largest share by which the candidate exceeds a limit."""
    shares = (costs.of_model(candidate.model)[k] / max(it, 1) - 1 for k, it in limits.items())
    return max([0, *shares])


def _badness(
    evidence: Evidence, limits: Figures, costs: Costs, candidate: Candidate
) -> tuple[float, float]:
    """The excess over limits, then the harm. Without samples, fewer zeros count as less harm."""
    if evidence.held_out_error:
        harm = evidence.held_out_error(candidate.model)
    elif evidence.evaluation:
        harm = evidence.evaluation(candidate.model).output_error
    else:
        harm = layers.zero_share(layers.find(candidate.model)) or 0
    return _excess(limits, costs, candidate), harm


def _why_discarded(
    tuned: Candidate, fitted: Candidate, evidence: Evidence, limits: Figures, costs: Costs
) -> str:
    assert evidence.held_out_error is not None
    if not evidence.held_out_error(tuned.model) <= _NOISE * evidence.held_out_error(fitted.model):
        return "made the held-out samples worse"
    if _excess(limits, costs, tuned) > 0 == _excess(limits, costs, fitted):
        return "took the model over a limit"
    return ""
