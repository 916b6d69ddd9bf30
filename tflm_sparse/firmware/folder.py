"""The files of an export, as pure data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import jinja2

from tflm_sparse import __version__
from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.rounding import round_up
from tflm_sparse.compiler import load
from tflm_sparse.compiler.product import follows_product
from tflm_sparse.firmware import library
from tflm_sparse.firmware.answers import Answers, Flag, answers_for, fill_of
from tflm_sparse.firmware.resolver import resolver_for, resource_variables
from tflm_sparse.firmware.standalone import Standalone
from tflm_sparse.model import Model, Quirk, read, write
from tflm_sparse.targets.arena.allocator import ALIGNMENT, Arena
from tflm_sparse.targets.cores import CMSIS_NN, Target
from tflm_sparse.targets.costs import cmsis

_BUILD_FILES = (
    "CMakeLists.txt",
    "idf_component.yml",
    "library.json",
    "library.properties",
    "tflm_sparse.mk",
)
_BYTES_A_LINE = 16
ARENA_HEADROOM = 256
"""Spare bytes, as TFLM's own records change size a little from one version to the next."""


@dataclass(frozen=True)
class ExportedModel:
    name: str
    """The name of its header, and of its C++ namespace or the start of its C names."""
    model_bytes: int
    arena_bytes: int
    """The arena's size: exact if it is standalone, and otherwise estimated for the target."""
    resource_variables: int
    operators: tuple[str, ...]
    layers_checked: int
    outputs_checked: int
    """How many outputs the self-test checks."""
    notes: tuple[str, ...]
    sources: Mapping[str, bytes] = field(repr=False)


@dataclass(frozen=True)
class Folder:
    target: Target
    standalone: bool
    models: tuple[ExportedModel, ...]
    features: frozenset[str]
    files: Mapping[str, bytes] = field(repr=False)


def identifier(stem: str) -> str:
    """A C and C++ name that is no keyword, and unlikely to be one of the firmware's own."""
    name = "_".join(re.findall("[a-z0-9]+", stem.lower())[:8])[:48].removesuffix("model").strip("_")
    return f"{name if name[:1].isalpha() else f'sparse_{name}'.strip('_')}_model"


def render(
    files: Mapping[str, bytes], target: Target, section: str | None = None, standalone: bool = False
) -> Folder:
    """An export of these named `.tflite` files, with one copy of the kernels that they need.

    For a `standalone` folder, each must be one that `is_all_programs`.
    """
    seen = {name: load.seen_through(read(data)) for name, data in files.items()}
    shared = {"target": target, "section": section, "standalone": standalone}
    exported = tuple(_model(name, files[name], seen[name], shared) for name in files)
    features = load.features(*(each.stored for each in seen.values()), target=target)
    asks_product = not standalone and any(map(follows_product, seen.values()))
    sources = library.files(features, target, standalone, asks_product)
    for model in exported:
        sources |= model.sources
    first = exported[0]
    values = {
        **vars(first),
        **shared,
        "version": __version__,
        "models": exported,
        "model": seen[first.name].stored,
        "sources": sorted(path for path in sources if path.endswith((".c", ".cpp", ".S"))),
    }
    kind = _kind(standalone)
    written = {path: _fill(path, values) for path in _BUILD_FILES}
    written["README.md"] = _fill(f"{kind}/README.md", values)
    written[f"examples/{first.name}/{first.name}.ino"] = _fill(f"{kind}/sketch.ino", values)
    written |= {f"src/{path}": content for path, content in sources.items()}
    return Folder(target, standalone, exported, features, written)


def _kind(standalone: bool) -> str:
    """The name of the folder that has this kind of export's templates."""
    return "standalone" if standalone else "tflm"


def _model(name: str, file: bytes, seen: load.Seen, shared: Mapping[str, Any]) -> ExportedModel:
    model, target, standalone = seen.stored, shared["target"], shared["standalone"]
    answers, notes = _answers(seen, standalone)
    if standalone:
        layout = Standalone.of(seen)
        data, arena_bytes, operators = layout.data, layout.arena_bytes, seen.model.operators
        own: dict[str, object] = {"layout": layout, "model": model}
    else:
        resolver = resolver_for(model)
        data, operators = _as_tflm_reads_it(model, file), model.operators
        arena_bytes, own = _arena_bytes(model, target), {"resolver": resolver}
        notes[:0] = (
            f"Add the custom operator {foreign} to the resolver yourself. It has a free slot, and "
            "the arena constant leaves out whatever that operator allocates."
            for foreign in resolver.foreign
        )
    exported = ExportedModel(
        name=name,
        model_bytes=len(data),
        arena_bytes=arena_bytes,
        resource_variables=resource_variables(model),
        operators=tuple(sorted({operator.name for operator in operators})),
        layers_checked=answers.count(Flag.LAYER),
        outputs_checked=answers.count(Flag.OUTPUT),
        notes=tuple(notes),
        sources={},
    )
    tuned = not target.any_core and load.recorded_target(model)
    values = {**vars(exported), **shared, **own, "tuned": tuned, "data": data, "answers": answers}
    suffix = ".c" if standalone else ".cpp"
    ends = ".h", suffix, f"_self_test{suffix}"
    sources = {f"{name}{end}": _fill(f"{_kind(standalone)}/model{end}", values) for end in ends}
    return replace(exported, sources=sources)


def _arena_bytes(model: Model, target: Target) -> int:
    """The arena's estimate, with room for what other versions of TFLM and CMSIS-NN ask for."""
    operators = model.operators if target.stock == CMSIS_NN else ()
    scratch = max((cmsis.former_scratch_bytes(op, target.isa) for op in operators), default=0)
    return Arena(model, target).size() + ARENA_HEADROOM + round_up(scratch, ALIGNMENT)


def _answers(seen: load.Seen, standalone: bool) -> tuple[Answers, list[str]]:
    """The self-test's answers, and a sentence for whatever limits them."""
    try:
        answers = answers_for(seen, standalone)
    except SparseError as error:
        return Answers(), [f"The self-test runs the model but cannot compare its outputs: {error}"]
    notes = []
    if answers.not_run:
        names = ", ".join(answers.not_run)
        notes.append(f"The self-test does not check {names}, which this machine cannot run.")
    if answers.count(Flag.OF_PRODUCT) and (answers.float_product or not standalone):
        when = "before" if answers.float_product else "since"
        notes.append(
            f"Some of the self-test's answers hold only for TFLM's arithmetic {when} October 2026. "
            "It leaves them out on the other."
        )
    return answers, notes


def _as_tflm_reads_it(model: Model, file: bytes) -> bytes:
    """The file itself, unless another tool has laid it out so that TFLM would misread it."""
    is_misaligned = Quirk.MISALIGNED_BUFFERS in model.quirks and load.converted_for(model)
    return write(model) if is_misaligned or Quirk.OFFSET_BUFFERS in model.quirks else file


def _c_bytes(data: bytes) -> str:
    lines = (data[at : at + _BYTES_A_LINE] for at in range(0, len(data), _BYTES_A_LINE))
    return "\n".join(f"    0x{line.hex(',').replace(',', ', 0x')}," for line in lines) or "    0"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {"c_bytes": _c_bytes, "fill": fill_of}


def _fill(template: str, values: Mapping[str, object]) -> bytes:
    return _TEMPLATES.get_template(f"{template}.j2").render(values).encode()
