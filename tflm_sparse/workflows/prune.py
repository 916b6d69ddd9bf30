"""`prune`: choose a sparsity, spread it, refit, distil, measure, write."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec

import numpy as np

from tflm_sparse.base.choices import DISTILL_STEPS, SPARSITY, SPREADS
from tflm_sparse.base.errors import SparseError, require_choice
from tflm_sparse.base.files import StrPath, write_atomically
from tflm_sparse.base.quantities import parse_size
from tflm_sparse.compiler import diagnose, load
from tflm_sparse.model import Model, Source, read
from tflm_sparse.model import write as to_bytes
from tflm_sparse.ops import layers
from tflm_sparse.pruning import allocation, goals, magnitude, patterns, scope, views
from tflm_sparse.pruning.accuracy import Accuracy, Judge, LogitError
from tflm_sparse.pruning.calibration import Calibration
from tflm_sparse.pruning.progress import Track, silently
from tflm_sparse.run import host, samples
from tflm_sparse.run.host import litert
from tflm_sparse.workflows.destination import destination
from tflm_sparse.workflows.pruned import Pruned, PrunedLayer
from tflm_sparse.workflows.rewriting import Settings, rewrite

_FEWEST_SAMPLES = 10
_NOISE = 1.1
"""Two equally good models can differ by this factor in their error on the held-out samples."""


def prune(
    model: Source,
    output: StrPath | None = None,
    *,
    sparsity: float | None = None,
    pattern: str = "unstructured",
    spread: str = "global",
    layer_sparsity: Mapping[int, float] | None = None,
    calibration: StrPath | None = None,
    distill: bool = False,
    steps: int = DISTILL_STEPS,
    eval: StrPath | None = None,
    max_flash: str | int | None = None,
    max_drop: float | None = None,
    target: str | None = None,
    optimize: str = "balanced",
    seed: int = 0,
    track: Track = silently,
) -> Pruned:
    """Sets a model's least useful weights to zero, and writes an ordinary dense model.

    It goes to `output`, by default NAME.pruned.tflite beside the model. `layer_sparsity` pins
    layers by their operator's index. `max_flash` is for the model as `convert` makes it with
    `target` and `optimize`. If a goal cannot be met, `passed` is false and nothing is written.
    """
    path, shape = destination(model, output, "pruned"), patterns.parse(pattern)
    pinned, limit = layer_sparsity or {}, None if max_flash is None else parse_size(max_flash)
    _check_numbers([sparsity, *pinned.values()], spread, steps, max_drop, seed)
    if distill and calibration is None:
        raise SparseError("--distill learns from samples. Give them with --calibration.")
    if max_drop is not None and calibration is None and eval is None:
        raise SparseError("--max-drop is measured on samples. Give --eval or --calibration.")
    original = read(model)
    core = load.target_for(target, original)
    flash = partial(_flash, Settings(core, optimize, "auto", "kernels", keep_names=False))
    dense = load.densified(original)
    parts = scope.parts(dense, shape, pinned)
    ceiling = allocation.ceiling(parts, shape)
    if sparsity is not None or (limit is None and max_drop is None):
        sparsity = _reachable(sparsity, ceiling, shape, bool(pinned))

    evaluation = held_out = calibrated = finish = None
    if eval is not None:
        tests = _samples(eval, dense, 1)
        evaluation = Judge(dense, tests, np.arange(len(tests)), track)
    if calibration is not None:
        unlabelled = replace(_samples(calibration, dense, _FEWEST_SAMPLES), labels=None)
        fit_on, held = views.split(unlabelled, dense, seed)
        held_out = Judge(dense, unlabelled, held, track)
        finish = _distiller(dense) if distill else None
        calibrated = Calibration(dense, parts, fit_on, track)
    judge = evaluation or held_out

    if spread == "uniform" or sparsity in (0, ceiling):
        prices = allocation.uniform_prices(parts, shape)
    else:
        prices = calibrated.prices(shape) if calibrated else magnitude.prices(parts, shape)
    shares = partial(allocation.allocate, parts, shape, prices)

    def by_magnitude(level: float) -> Model:
        return magnitude.prune(dense, shape, shares(level))

    @cache
    def at(level: float) -> Model:
        return calibrated.prune(shape, shares(level)) if calibrated else by_magnitude(level)

    if sparsity is None and limit is not None:
        sparsity = goals.least_that_fits(
            ceiling, lambda s: flash(by_magnitude(s)) <= limit, lambda s: flash(at(s)) <= limit
        )
    elif sparsity is None:
        assert judge and max_drop is not None
        sparsity = goals.most_that_holds(ceiling, lambda s: judge(at(s)).drop <= max_drop)

    pruned, method = at(sparsity), "refit" if calibrated else "magnitude"
    warnings = list(map(str, diagnose.obstacles(dense)))
    if not shares(sparsity):
        warnings.append("Nothing was pruned: the model meets the request as it is.")
    elif finish and calibrated:
        tuned = finish(calibrated, pruned, steps)
        error = LogitError(dense, [unlabelled[number] for number in held])
        if error(tuned) <= _NOISE * error(pruned):
            pruned, method = tuned, "distilled"
        else:
            warnings.append("Distillation made the held-out samples worse, so it was discarded.")

    size = None if limit is None else flash(pruned)
    held_out_result, evaluated = (it(pruned) if it else None for it in (held_out, evaluation))
    missed = tuple(_missed(size, limit, evaluated or held_out_result, max_drop))
    data = to_bytes(pruned)
    if path and not missed:
        write_atomically(path, data)
    return Pruned(
        passed=not missed,
        missed=missed,
        output=None if missed else path,
        method=method,
        pattern=shape.name,
        zeros_before=layers.zero_share(layers.find(dense)) or 0.0,
        zeros=layers.zero_share(layers.find(pruned)) or 0.0,
        layers=tuple(_layers(dense, pruned, parts, shares(sparsity))),
        flash=size,
        held_out=held_out_result,
        evaluation=evaluated,
        warnings=tuple(warnings),
        data=data,
    )


def _check_numbers(
    sparsities: Sequence[float | None], spread: str, steps: int, max_drop: float | None, seed: int
) -> None:
    for sparsity in sparsities:
        if sparsity is not None and not 0 <= sparsity < 1:
            raise SparseError(f"A sparsity of {sparsity:g} is out of range. For 70%, give 0.7.")
    require_choice("spread", spread, SPREADS)
    for name, value, least in ("steps", steps, 1), ("seed", seed, 0), ("max-drop", max_drop, 0):
        if value is not None and not value >= least:
            raise SparseError(f"--{name} is {value}. Give {least} or more.")


def _reachable(
    sparsity: float | None, ceiling: float, pattern: patterns.Pattern, has_pins: bool
) -> float:
    """By default, pinned layers are the only ones pruned, and N:M goes on all that can take it."""
    is_n_of_m = isinstance(pattern, patterns.NofM)
    if sparsity is None:
        sparsity = 0 if has_pins else ceiling if is_n_of_m else SPARSITY
    if sparsity > max(ceiling, pattern.grid[-1] if is_n_of_m else 0) + 1e-9:
        raise SparseError(
            f"With {pattern.name} pruning and its spared layers, this model reaches a sparsity of "
            f"{np.floor(ceiling * 1000) / 1000:g}. Ask for less."
        )
    return min(sparsity, ceiling)


def _samples(path: StrPath, model: Model, fewest: int) -> samples.Samples:
    """Also proves, in a child process, that LiteRT runs the model."""
    if len(model.inputs) != 1:
        raise SparseError(
            f"A sample file feeds one input, and the model has {len(model.inputs)}. "
            "Prune it by magnitude, without samples."
        )
    found = samples.load(path, model.inputs[0])
    if len(found) < fewest:
        raise SparseError(f"{path} holds {len(found)} samples. Give {fewest}, or better hundreds.")
    try:
        litert.run(model, [[found[0]]])
    except host.RunFailed as error:
        raise SparseError(
            f"LiteRT cannot run this model ({error}). Prune it by magnitude, without samples."
        ) from error
    return found


def _distiller(dense: Model) -> Callable[[Calibration, Model, int], Model]:
    """Raises now, before the long fit, if the model cannot be distilled."""
    if not find_spec("keras"):
        raise SparseError(
            '--distill needs TensorFlow. In the source folder: pip install ".[tensorflow]"'
        )
    from tflm_sparse.pruning import distillation, network

    return partial(distillation.distill, network.Network(dense))


def _flash(settings: Settings, model: Model) -> int:
    """As `check --max-flash` counts it."""
    data = to_bytes(model)
    converted = rewrite(read(data), data, settings)
    return converted.usage.flash_bytes if converted.usage else len(converted.data)


def _missed(
    flash: int | None, max_flash: int | None, accuracy: Accuracy | None, max_drop: float | None
) -> Iterator[str]:
    if flash and max_flash is not None and flash > max_flash:
        yield f"it takes {flash:,} B of flash, and the limit is {max_flash:,}"
    if accuracy and max_drop is not None and accuracy.drop > max_drop:
        yield f"it loses {accuracy.drop:.2f} points, and the limit is {max_drop:g}"


def _layers(
    dense: Model, pruned: Model, parts: Sequence[scope.Part], shares: allocation.Shares
) -> Iterator[PrunedLayer]:
    notes = {part.operator: _why_spared(part, shares) for part in parts}
    for was, now in zip(layers.find(dense), layers.find(pruned), strict=True):
        weights = was.operator.input(1)
        place = was.op_index, was.subgraph, was.kind.name, weights.shape if weights else ()
        before, after = (site.layer.zeros if site.layer else None for site in (was, now))
        yield PrunedLayer(*place, before, after, notes.get(was.operator, was.reason or "depthwise"))


def _why_spared(part: scope.Part, shares: allocation.Shares) -> str:
    if part in shares or part.spared:
        return part.spared
    return "as asked" if part.pinned is not None else "zeros cost less in other layers"
