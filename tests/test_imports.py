"""The package keeps to the order of the folders in docs/architecture.md."""

import ast
import re
from pathlib import Path

import pytest

import tflm_sparse

PACKAGE = Path(tflm_sparse.__file__).parent
PAGE = Path(__file__).resolve().parents[1] / "docs" / "architecture.md"


def read_rows():
    """Each folder's line in the listing, from the top."""
    section = PAGE.read_text("utf-8").partition("## The Python package")[2].partition("\n## ")[0]
    lines = section.split("```")[1].strip().splitlines()
    return {name: row for row, line in enumerate(lines) for name in re.findall(r"(\w+)/", line)}


def find_modules():
    """The source files of each top-level module or package."""
    modules = {}
    for path in PACKAGE.rglob("*.py"):
        modules.setdefault(path.relative_to(PACKAGE).parts[0].removesuffix(".py"), []).append(path)
    return {name: paths for name, paths in modules.items() if not name.startswith("__")}


ROWS, MODULES = read_rows(), find_modules()


def imports(module):
    """Every dotted name that it imports, also inside functions and for type checking."""
    for path in MODULES[module]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_page_lists_every_module():
    assert set(ROWS) == set(MODULES)


@pytest.mark.parametrize("module", sorted(MODULES))
def test_imports_point_down(module):
    names = set(imports(module))
    used = {name.split(".")[1] for name in names if name.startswith("tflm_sparse.")}
    assert not {name for name in used - {module, "__version__"} if ROWS[name] <= ROWS[module]}


def test_only_the_model_knows_flatbuffers():
    flatbuffers = re.compile("flatbuffers|ai_edge_litert.schema_py_generated")
    assert {name for name in MODULES if any(map(flatbuffers.match, imports(name)))} == {"model"}
