"""The files of an export, as pure data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import jinja2

from tflm_sparse import __version__
from tflm_sparse.base.errors import SparseError
from tflm_sparse.compiler import load
from tflm_sparse.firmware import answers, library
from tflm_sparse.firmware.resolver import resolver_for, resource_variables
from tflm_sparse.model import Model, write
from tflm_sparse.targets.arena import Arena
from tflm_sparse.targets.cores import Target

_BUILD_FILES = (
    "CMakeLists.txt",
    "README.md",
    "idf_component.yml",
    "library.json",
    "library.properties",
    "tflm_sparse.mk",
)
_MODEL_FILES = ".h", ".cpp", "_self_test.cpp"
_BYTES_A_LINE = 16
ARENA_HEADROOM = 256
"""TFLM's own records change size a little from one version to the next."""


@dataclass(frozen=True)
class ExportedModel:
    name: str
    """Of the C++ namespace, and of its header."""
    model_bytes: int
    arena_bytes: int
    """Estimated for the 32-bit target."""
    resource_variables: int
    operators: tuple[str, ...]
    layers_checked: int
    outputs_checked: int
    """By the self-test."""
    notes: tuple[str, ...]
    sources: Mapping[str, bytes] = field(repr=False)


@dataclass(frozen=True)
class Folder:
    target: Target
    models: tuple[ExportedModel, ...]
    features: frozenset[str]
    files: Mapping[str, bytes] = field(repr=False)


def identifier(stem: str) -> str:
    """A C++ name that is no keyword, and unlikely to be one of the firmware's own."""
    name = "_".join(re.findall("[a-z0-9]+", stem.lower())[:8])[:48].removesuffix("model").strip("_")
    return f"{name if name[:1].isalpha() else f'sparse_{name}'.strip('_')}_model"


def render(models: Mapping[str, Model], target: Target, section: str | None = None) -> Folder:
    """The models, by name, and one copy of the kernels that any of them needs."""
    exported = tuple(_model(model, name, target, section) for name, model in models.items())
    features = load.features(*models.values(), target=target)
    asks_product = any(
        answers.follows_product(load.seen_through(model)) for model in models.values()
    )
    sources = library.files(features, target, asks_product)
    for model in exported:
        sources |= model.sources
    values = {
        **vars(exported[0]),
        "version": __version__,
        "target": target,
        "models": exported,
        "sources": sorted(path for path in sources if path.endswith((".c", ".cpp", ".S"))),
    }
    files = {path: _fill(path, values) for path in _BUILD_FILES}
    files |= {f"src/{path}": content for path, content in sources.items()}
    return Folder(target, exported, features, files)


def _model(model: Model, name: str, target: Target, section: str | None) -> ExportedModel:
    data, resolver = write(model), resolver_for(model)
    notes = [
        f"Add the custom operator {foreign} to the resolver yourself. It has a free slot, and the "
        "arena constant leaves out whatever that operator allocates."
        for foreign in resolver.foreign
    ]
    arena_bytes = Arena(model, target).size() + ARENA_HEADROOM
    layers = answers.layer_answers(data, load.seen_through(model), arena_bytes)
    try:
        seed, outputs = answers.output_answers(model)
    except SparseError as error:
        seed, outputs = 0, []
        notes.append(f"The self-test runs the model but cannot compare its outputs: {error}")
    exported = ExportedModel(
        name=name,
        model_bytes=len(data),
        arena_bytes=arena_bytes,
        resource_variables=resource_variables(model),
        operators=tuple(sorted({operator.name for operator in model.operators})),
        layers_checked=len(layers),
        outputs_checked=len(outputs),
        notes=tuple(notes),
        sources={},
    )
    values = vars(exported) | {
        "target": target,
        "tuned": not target.any_core and load.recorded_target(model),
        "data": data,
        "section": section,
        "resolver": resolver,
        "seed": seed,
        "layers": layers,
        "outputs": outputs,
    }
    sources = {f"{name}{end}": _fill(f"model{end}", values) for end in _MODEL_FILES}
    return replace(exported, sources=sources)


def _c_bytes(data: bytes) -> str:
    lines = (data[at : at + _BYTES_A_LINE] for at in range(0, len(data), _BYTES_A_LINE))
    return "\n".join(f"    0x{line.hex(',').replace(',', ', 0x')}," for line in lines) or "    0"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["c_bytes"] = _c_bytes


def _fill(template: str, values: Mapping[str, object]) -> bytes:
    return _TEMPLATES.get_template(f"{template}.j2").render(values).encode()
