"""`convert`: read, normalise, shrink the graph, choose formats, schedule, verify, write."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tflm_sparse.base.errors import CheckFailed
from tflm_sparse.base.files import StrPath, write_atomically
from tflm_sparse.base.quantities import parse_size
from tflm_sparse.compiler import diagnose, load
from tflm_sparse.compiler.conversion import Converted, conversions, original
from tflm_sparse.compiler.prospects import prospects
from tflm_sparse.compiler.settings import Settings
from tflm_sparse.compiler.unhandled import unhandled_weights
from tflm_sparse.firmware.standalone import Standalone, is_all_programs
from tflm_sparse.model import Model, Source, path_of, read_with_bytes
from tflm_sparse.model import write as to_bytes
from tflm_sparse.ops import layers
from tflm_sparse.report.advice import Advice, advise, advise_standalone
from tflm_sparse.report.conversion import (
    ArenaBytes,
    Conversion,
    Flash,
    Images,
    PeakReport,
    Speed,
    layer_reports,
    left_builtin,
)
from tflm_sparse.run import host, samples
from tflm_sparse.run.host import activity
from tflm_sparse.run.parity import Parity, compare
from tflm_sparse.targets.arena import Arena
from tflm_sparse.targets.cores import Target
from tflm_sparse.workflows import runnable
from tflm_sparse.workflows.destination import destination


def convert(
    model: Source,
    output: StrPath | None = None,
    *,
    target: str | None = None,
    optimize: str = "balanced",
    max_arena: str | int | None = None,
    format: str = "auto",
    runtime: str = "kernels",
    keep_names: bool = False,
    data: StrPath | None = None,
    pixels: str | None = None,
    verify: bool = True,
    write: bool = True,
) -> Conversion:
    """Makes a model smaller and faster, without changing its outputs.

    The result is written to `output`, by default NAME.sparse.tflite beside the model, unless
    `write` is false or the model came as bytes with no `output`. If no plan fits `max_arena`, or a
    form that was asked for fails the parity check, it raises CheckFailed and writes nothing.
    """
    path = destination(model, output, "sparse") if write else None
    limit = None if max_arena is None else parse_size(max_arena)
    source, given = read_with_bytes(model)
    core = load.target_for(target, source)
    settings = Settings(core, optimize, format, runtime, keep_names, limit)
    dense = load.densified(source)
    obstacles = [] if runtime == "litert" else runnable.require(dense)
    hazards = [hazard for hazard in diagnose.hazards(source) if hazard.serious]
    lasting = [hazard for hazard in hazards if not hazard.cured]
    inputs = samples.for_model(data, dense, pixels)
    settings = replace(settings, live_shares=activity.live_shares(dense, inputs))

    is_ordinary = not load.converted_for(source) and hazards == lasting
    dense_data, before = (given, source) if is_ordinary else (to_bytes(dense), dense)
    # A file whose int4 weights had to be widened is still the one to beat.
    widened = _widened_bytes(source)
    baseline_bytes = len(given if widened else dense_data)
    baseline = original(source, before, baseline_bytes, dense)
    attempts = conversions(dense, dense_data, settings, baseline)
    check = (lambda model: compare(dense, model, inputs, runtime)) if verify else None
    result, parity = _first_that_passes(attempts, check, settings)
    if path:
        write_atomically(path, result.data)

    usage, peak = result.usage, result.outcome.peak
    lasting += [] if runtime == "litert" else diagnose.per_channel_hazards(result.model)
    return Conversion(
        output=path,
        target=core,
        runtime=runtime,
        optimize=optimize,
        format=format,
        layers=layer_reports(result),
        zeros=layers.zero_share(layers.find(dense)),
        flash=_flash(len(given), baseline_bytes, widened, result),
        image=Images(usage.dense_image, usage.image) if usage else None,
        arena=_host_arena(before, result.model) if usage else None,
        target_arena=_estimated_arena(before, result.model, core) if usage else None,
        peak=PeakReport.of(peak) if peak else None,
        speed=None if obstacles or runtime != "kernels" else _speed(result, core.unit),
        builtin=left_builtin(result),
        parity=parity,
        warnings=(*map(str, obstacles + lasting), *result.dropped),
        data=result.data,
        plan=result.outcome.plan,
        usage=usage,
        mended=tuple(hazard.cause for hazard in hazards if hazard.cured),
        unhandled=() if runtime == "litert" else tuple(unhandled_weights(dense)),
        advice=tuple(_advice(result, settings, path_of(model), path)),
    )


def _first_that_passes(
    attempts: Iterator[Converted], check: Callable[[Model], Parity] | None, settings: Settings
) -> tuple[Converted, Parity | None]:
    """The first attempt that passes the check. If a form that was asked for fails, it raises."""
    faults: list[str] = []
    for result in attempts:
        if not faults:
            _require_fit(result, settings)
        parity = check(result.model) if check else None
        if not (parity and parity.mismatch):
            notes = (
                [f"A rewrite was left out, because parity failed at {faults[0]}."] if faults else []
            )
            return replace(result, dropped=(*result.dropped, *notes)), parity
        faults.append(str(parity.mismatch))
        if not settings.promises_size:
            break
    raise CheckFailed(
        f"Parity failed at {faults[0]}. Nothing was written. "
        "This is a fault in tflm-sparse; please report it."
    )


def _advice(
    result: Converted, settings: Settings, source: Path | None, output: Path | None
) -> Iterator[Advice]:
    if not (usage := result.usage):
        return
    core = settings.target
    if is_all_programs(result.model):
        alone = Standalone.of(load.seen_through(result.model)).footprint(usage, core)
        yield from advise_standalone(alone, usage, output, core)
    yield from advise(prospects(result, settings), usage, source, core)


def _require_fit(result: Converted, settings: Settings) -> None:
    usage, peak, limit = result.usage, result.outcome.peak, settings.max_arena
    if limit is not None and usage and usage.arena_bytes > limit:
        cause = f" {PeakReport.of(peak)}" if peak else ""
        forced = f" with --format {settings.format}" * (settings.format != "auto")
        raise CheckFailed(
            f"No plan fits an arena of {limit:,} B on {settings.target.name}{forced}. "
            f"The least possible is {usage.arena_bytes:,} B.{cause} Nothing was written."
        )


def _widened_bytes(model: Model) -> int:
    """What the int4 weights that TFLM refuses add to the model's dense form."""
    refused = (op.tensors[1] for op in model.operators if layers.has_refused_int4(op))
    return sum({weights.data: weights.size - weights.nbytes for weights in refused}.values())


def _flash(given: int, dense: int, widened: int, result: Converted) -> Flash:
    size, dead_channels = len(result.data), result.dead_channel_bytes
    sparsity = sum(s.dense_bytes - s.bytes for s in result.outcome.stored if s.format != "packed")
    sparsity -= widened
    container = dense - size - sparsity - dead_channels
    code = result.usage.kernel_code_bytes if result.usage else 0
    return Flash(given, dense, size, sparsity, dead_channels, container, code)


def _speed(result: Converted, unit: str) -> Speed | None:
    if not (usage := result.usage) or not usage.cycles:
        return None
    sparse = {
        (s.site.subgraph, s.site.op_index) for s in result.outcome.stored if s.format != "packed"
    }
    sparse_only = sum(
        op.cycles if (op.subgraph, op.op_index) in sparse else op.dense_cycles
        for op in usage.operators
    )
    return Speed(usage.dense_cycles, usage.cycles, sparse_only, unit)


def _estimated_arena(dense: Model, converted: Model, target: Target | None) -> ArenaBytes:
    return ArenaBytes(Arena(dense, target).size(), Arena(converted, target).size(), measured=False)


def _host_arena(dense: Model, converted: Model) -> ArenaBytes:
    near = _estimated_arena(dense, converted, None)
    if host.available():
        with suppress(host.RunFailed):
            before = host.smallest_arena(dense, near.dense)
            return ArenaBytes(before, host.smallest_arena(converted, near.converted), measured=True)
    return near
