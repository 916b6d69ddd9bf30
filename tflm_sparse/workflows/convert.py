"""`convert`: read, normalise, shrink the graph, plan, rewrite, verify, write."""

from tflm_sparse.base.errors import CheckFailed
from tflm_sparse.base.files import StrPath, write_atomically
from tflm_sparse.compiler import diagnose, load
from tflm_sparse.model import Model, Source, read, read_with_bytes
from tflm_sparse.model import write as to_bytes
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Kind
from tflm_sparse.report.conversion import Conversion, Flash, LayerReport, Speed
from tflm_sparse.run import samples
from tflm_sparse.run.parity import compare
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import Target
from tflm_sparse.workflows import runnable
from tflm_sparse.workflows.destination import destination
from tflm_sparse.workflows.rewriting import Rewritten, Settings, rewrite


def convert(
    model: Source,
    output: StrPath | None = None,
    *,
    target: str | None = None,
    optimize: str = "balanced",
    format: str = "auto",
    runtime: str = "kernels",
    keep_names: bool = False,
    data: StrPath | None = None,
    pixels: str | None = None,
    verify: bool = True,
    write: bool = True,
) -> Conversion:
    """Stores a model's weights sparsely, without changing its outputs.

    The result is written to `output`, by default NAME.sparse.tflite beside the model, unless
    `write` is false or the model came as bytes with no `output`. A failed parity check raises
    CheckFailed, and nothing is written.
    """
    path = destination(model, output, "sparse") if write else None
    original, given = read_with_bytes(model)
    core = load.target_for(target, original)
    settings = Settings(core, optimize, format, runtime, keep_names)
    dense = load.densified(original)
    sites = layers.find(dense)
    obstacles = [] if runtime == "litert" else runnable.require(dense)
    hazards = [hazard for hazard in diagnose.hazards(original) if hazard.serious]
    lasting = [hazard for hazard in hazards if not hazard.cured]
    inputs = samples.for_model(data, dense, pixels)

    is_ordinary = not load.converted_for(original) and hazards == lasting
    dense_data = given if is_ordinary else to_bytes(dense)
    rewritten = rewrite(dense, dense_data, settings)
    converted = read(rewritten.data)
    parity = compare(dense, converted, inputs, runtime) if verify else None
    if parity and parity.mismatch:
        raise CheckFailed(
            f"Parity failed at {parity.mismatch}. Nothing was written. "
            "This is a fault in tflm-sparse; please report it."
        )
    if path:
        write_atomically(path, rewritten.data)
    lasting += [] if runtime == "litert" else diagnose.per_channel_hazards(converted)
    return Conversion(
        output=path,
        target=core,
        runtime=runtime,
        optimize=optimize,
        format=format,
        layers=tuple(map(LayerReport.of, rewritten.stored)),
        zeros=layers.zero_share(sites),
        flash=_flash(len(given), len(dense_data), rewritten),
        arena=rewritten.arena,
        speed=None if obstacles else _speed(dense, rewritten, core),
        parity=parity,
        warnings=(*map(str, obstacles + lasting), *rewritten.dropped),
        data=rewritten.data,
        plan=rewritten.plan,
        mended=tuple(hazard.cause for hazard in hazards if hazard.cured),
        unhandled=() if runtime == "litert" else tuple(diagnose.unhandled_weights(dense)),
    )


def _flash(given: int, dense: int, rewritten: Rewritten) -> Flash:
    size, dead_channels = len(rewritten.data), rewritten.dead_channel_bytes
    sparsity = sum(s.dense_bytes - s.bytes for s in rewritten.stored if s.format != "packed")
    container = dense - size - sparsity - dead_channels
    code = rewritten.usage.kernel_code_bytes if rewritten.usage else 0
    return Flash(given, dense, size, sparsity, dead_channels, container, code)


def _speed(dense: Model, rewritten: Rewritten, target: Target) -> Speed | None:
    if not (usage := rewritten.usage) or not usage.cycles:
        return None
    layer_cycles = [op.cycles for op in usage.operators if op.type in Kind.__members__]
    owed_to_packing = sum(
        costs.builtin_cycles(stored.site.operator, target) - cycles
        for stored, cycles in zip(rewritten.stored, layer_cycles, strict=True)
        if stored.format == "packed"
    )
    before = costs.total_builtin_cycles(dense.operators, target)
    return Speed(before, usage.cycles, usage.cycles + owed_to_packing, target.unit)
