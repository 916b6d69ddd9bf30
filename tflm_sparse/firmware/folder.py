"""The files of an export, as pure data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from tflm_sparse import __version__, diagnose, load, packed
from tflm_sparse.errors import SparseError
from tflm_sparse.firmware import answers, library
from tflm_sparse.firmware.packed_ops import packed_ops
from tflm_sparse.firmware.resolver import resolver_for, resource_variables
from tflm_sparse.footprint import Arena
from tflm_sparse.model import Model, Op, write
from tflm_sparse.targets import Target

_BUILD_FILES = (
    "CMakeLists.txt",
    "README.md",
    "idf_component.yml",
    "library.json",
    "library.properties",
    "tflm_sparse.mk",
)
_BYTES_A_LINE = 16


@dataclass(frozen=True)
class Folder:
    name: str
    """Of the C++ namespace, and of its header."""
    target: Target
    model_bytes: int
    arena_bytes: int
    """Estimated for the 32-bit target."""
    operators: tuple[str, ...]
    features: frozenset[str]
    layers_checked: int
    outputs_checked: int
    """By the self-test."""
    notes: tuple[str, ...]
    files: Mapping[str, bytes] = field(repr=False)


def identifier(stem: str) -> str:
    """A C++ name that is no keyword, and unlikely to be one of the firmware's own."""
    name = "_".join(re.findall("[a-z0-9]+", stem.lower())[:8])[:48].removesuffix("model").strip("_")
    return f"{name if name[:1].isalpha() else f'sparse_{name}'.strip('_')}_model"


def render(model: Model, target: Target, name: str, section: str | None = None) -> Folder:
    _refuse_what_cannot_run(model)
    data, resolver, ops = write(model), resolver_for(model), packed_ops(model)
    features = frozenset().union(*(packed.features(op.blob) for op in ops))
    arena_bytes = Arena(model, target).size()
    layers = answers.layer_answers(data, model)

    notes = [
        f"Add the custom operator {foreign} to the resolver yourself. It has a free slot, and the "
        "arena constant leaves out whatever that operator allocates."
        for foreign in resolver.foreign
    ]
    try:
        seed, outputs = answers.output_answers(model)
    except SparseError as error:
        seed, outputs = 0, []
        notes.append(f"The self-test runs the model but cannot compare its outputs: {error}")

    values = {
        "name": name,
        "version": __version__,
        "target": target,
        "data": data,
        "section": section,
        "arena_bytes": arena_bytes,
        "resolver": resolver,
        "resource_variables": resource_variables(model),
        "tuned": bool(ops) and target.timing is not None,
        "seed": seed,
        "layers": layers,
        "outputs": outputs,
    }
    asks_product = any(answers.depends_on_product(op.layer) for op in ops)
    sources = library.files(features, target, asks_product) | {
        f"{name}.h": _fill("model.h", values),
        f"{name}.cpp": _fill("model.cpp", values),
        f"{name}_self_test.cpp": _fill("self_test.cpp", values),
    }
    values["sources"] = sorted(path for path in sources if path.endswith((".c", ".cpp", ".S")))
    files = {path: _fill(path, values) for path in _BUILD_FILES}
    files |= {f"src/{path}": content for path, content in sources.items()}
    operators = tuple(sorted({operator.name for operator in model.operators}))
    return Folder(
        name,
        target,
        len(data),
        arena_bytes,
        operators,
        features,
        len(layers),
        len(outputs),
        tuple(notes),
        files,
    )


def _refuse_what_cannot_run(model: Model) -> None:
    if load.converted_for(model) == "litert":
        raise SparseError(
            "The model has LiteRT's sparse tensors, which TFLM refuses or misreads. "
            "Run `tflm-sparse convert` on it first."
        )
    builtin = model.copy()  # a firmware can bring its own custom operators
    for subgraph in builtin.subgraphs:
        subgraph.operators = [op for op in subgraph.operators if op.code != Op.CUSTOM]
    if findings := diagnose.obstacles(builtin):
        raise SparseError(f"TFLM cannot run this model. {findings[0]}")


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
