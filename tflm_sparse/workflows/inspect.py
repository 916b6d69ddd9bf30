"""`inspect`: what would a model gain from `convert`, and why not more?"""

from collections.abc import Iterator
from dataclasses import replace

from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.files import StrPath, write_atomically
from tflm_sparse.compiler import diagnose, load
from tflm_sparse.compiler.footprint import footprint
from tflm_sparse.compiler.parts import bytes_by_operator, bytes_by_part
from tflm_sparse.compiler.plan import Choice
from tflm_sparse.compiler.plan.options import packed_options
from tflm_sparse.compiler.unhandled import unhandled_weights
from tflm_sparse.model import Model, Operator, Source, path_of, read, read_with_bytes, write
from tflm_sparse.ops import layers
from tflm_sparse.report import page
from tflm_sparse.report.conversion import Conversion
from tflm_sparse.report.inspection import FORMATS, Candidate, Inspection, LayerInspection
from tflm_sparse.report.limits import limits
from tflm_sparse.report.memory import live_bytes
from tflm_sparse.report.pattern import describe, tensor_zeros
from tflm_sparse.targets import costs
from tflm_sparse.targets.cores import Target
from tflm_sparse.workflows import runnable
from tflm_sparse.workflows.convert import convert
from tflm_sparse.workflows.destination import apart_from


def inspect(model: Source, *, target: str | None = None, html: StrPath | None = None) -> Inspection:
    """Describes a dense or converted model, beside what `convert` would make of it by default.

    Given `html`, it also writes one page there that needs no network.
    """
    path = path_of(model)
    page_path = None if html is None else apart_from(model, html)
    original, data = read_with_bytes(model)
    if page_path and page_path.suffix == ".tflite":
        raise SparseError(
            f"--html would overwrite a model at {html}. Give a name like report.html."
        )
    core = load.target_for(target, original)
    dense = load.densified(original)
    obstacles = runnable.obstacles(dense)
    try:
        conversion = convert(data, target=core.name, verify=False, write=False)
    except SparseError:
        if not obstacles:
            raise
        conversion = None

    converted = read(conversion.data) if conversion else original
    usage = conversion.usage if conversion else None
    before = read(write(dense)) if load.converted_for(original) else original
    result = Inspection(
        name=path.name if path else "model",
        target=core,
        converted_for=load.converted_for(original),
        zeros=conversion.zeros if conversion else None,
        layers=tuple(_layers(original, before, dense, conversion, converted, core)),
        parts=bytes_by_part(original, len(data)),
        converted_parts=bytes_by_part(converted, len(conversion.data)) if conversion else {},
        flash=conversion.flash if conversion else None,
        image=conversion.image if conversion else None,
        arena=conversion.arena if conversion else None,
        target_arena=conversion.target_arena if conversion else None,
        peak=conversion.peak if conversion else None,
        speed=conversion.speed if conversion else None,
        builtin=conversion.builtin if conversion else (),
        advice=tuple(each.about(path) for each in conversion.advice) if conversion else (),
        memory=tuple(live_bytes(footprint(before, 0, core), usage)) if usage else (),
        limits=(),
        hazards=(*obstacles, *diagnose.hazards(original)),
        html=page_path,
        unhandled=tuple(unhandled_weights(dense)),
    )
    result = replace(result, limits=tuple(limits(result)))
    if page_path:
        write_atomically(page_path, page.render(result))
    return result


def _layer_operators(model: Model) -> list[Operator]:
    """The model's layers, which pair up across its forms, as no pass adds, drops or moves one."""
    return [operator for operator in model.operators if operator.code in layers.KINDS]


def _layer_bytes(model: Model) -> list[int]:
    seen = load.seen_through(model)
    sizes = bytes_by_operator(seen)
    return [sizes[operator] for operator in _layer_operators(seen.model)]


def _layers(
    original: Model,
    ordinary: Model,
    dense: Model,
    conversion: Conversion | None,
    converted: Model,
    target: Target,
) -> Iterator[LayerInspection]:
    """Yields each layer. `ordinary` is the file for stock TFLM, and `dense` its normal form."""
    before, after = _layer_bytes(ordinary), _layer_bytes(converted)
    formats = _stored_formats(original)
    for number, site in enumerate(layers.find(dense)):
        report = conversion.layers[number] if conversion else None
        choice = conversion.plan.choices[number] if conversion and conversion.plan else None
        shrunk = choice.site.layer if choice else site.layer
        weights, outputs = site.operator.input(1), site.operator.outputs
        dense_cycles = costs.builtin_cycles(site.operator, target)
        yield LayerInspection(
            subgraph=site.subgraph,
            op_index=site.op_index,
            type=site.kind.name,
            name=(outputs[0].name or "") if outputs else "",
            shape=weights.shape if weights else (),
            zeros=tensor_zeros(weights),
            pattern=describe(site.layer, shrunk) if site.layer and shrunk else None,
            stored=formats[number],
            choice=report.format if report else "dense",
            reason=report.note if report else site.reason,
            dense_bytes=before[number],
            bytes=after[number],
            dense_cycles=dense_cycles,
            cycles=report.cycles if report else dense_cycles,
            candidates=tuple(_candidates(choice, target)) if choice else (),
            weights=site.layer.weights if site.layer else None,
        )


def _stored_formats(model: Model) -> list[str]:
    seen = load.seen_through(model)
    makers = seen.model.producers()

    def label(operator: Operator) -> str:
        if operator in seen.packed:
            return seen.packed[operator].label(operator)
        weights = operator.input(1)
        maker = makers.get(weights, operator) if weights else operator
        return load.runtime_of(maker) or "dense"

    return [label(operator) for operator in _layer_operators(seen.model)]


def _candidates(choice: Choice, target: Target) -> Iterator[Candidate]:
    """What the planner weighed, and what forcing each of the other formats would give."""
    layer, options = choice.fitted and choice.fitted.layer, list(choice.options)
    if not (layer and options):
        return
    yield Candidate("dense", "dense", choice.dense_bytes, choice.dense_cycles, not choice.encoding)
    weighed = {"dense", *(option.encoding.format for option in options if option.encoding)}
    for name in FORMATS:
        if name not in weighed:
            forced = packed_options(layer, target, name)
            options += sorted(forced, key=lambda option: option.bytes)[:1]
    options.sort(key=lambda option: (option.encoding != choice.encoding, option.cycles))
    labels = set()
    for option in options:
        if (encoding := option.encoding) and encoding.label not in labels:
            labels.add(encoding.label)
            cycles, chosen = option.cycles if target.timing else 0, encoding == choice.encoding
            yield Candidate(encoding.format, encoding.label, option.bytes, cycles, chosen)
