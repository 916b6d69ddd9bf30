"""The part of custom_ops/ that one model's firmware needs."""

import posixpath
import re
from collections.abc import Set

from tflm_sparse.base.sources import CUSTOM_OPS
from tflm_sparse.targets.cores import Target

_CONFIG = "kernels/tfs_config.h"
_SOURCES = "ports/firmware.cpp", "operator/*.c", "self_test/*.c*", "kernels/**/*.[cS]"
_OTHER_FAMILIES = {"portable": {"TFS_DSP", "TFS_HELIUM"}, "dsp": {"TFS_HELIUM"}, "helium": set()}
_COMMENT = re.compile(r"/\*.*?\*/|\\\n", re.DOTALL)
_INCLUDE = re.compile(r'^#include "((?!tensorflow/).+)"', re.MULTILINE)


def files(features: Set[str], target: Target, asks_product: bool) -> dict[str, bytes]:
    """By path. The switches are written into the sources, as Arduino builds take no defines."""
    config = (CUSTOM_OPS / _CONFIG).read_text("utf-8")
    listed = {f"TFS_WITH_{feature}" for feature in features}
    off = set(re.findall(r"#define (\w+) TFS_WITH_DEFAULT", config)) - listed
    lines = ["#define TFS_ONLY_LISTED", *(f"#define {switch} 1" for switch in sorted(listed))]
    if not asks_product:
        lines.append("#define TFS_PRODUCT TFS_PRODUCT_DOUBLE")
    if not target.any_core:
        off |= _OTHER_FAMILIES[target.isa]
        lines += ["#ifdef TFS_ANY_CORE", "#define TFS_PORTABLE_ONLY 1", "#endif"]

    paths = (path for pattern in _SOURCES for path in CUSTOM_OPS.glob(pattern))
    waiting = [
        path.relative_to(CUSTOM_OPS).as_posix()
        for path in paths
        if not _is_switched_off(path.read_text("utf-8"), off)
    ]
    texts = {"CMakeLists.txt": (CUSTOM_OPS / "CMakeLists.txt").read_text("utf-8")}
    while waiting:
        name = waiting.pop()
        if name not in texts:
            texts[name] = (CUSTOM_OPS / name).read_text("utf-8")
            included = _INCLUDE.findall(texts[name])
            waiting += [posixpath.normpath(f"{name}/../{header}") for header in included]
    texts[_CONFIG] = "\n".join(["/* What the exported model needs. */", *lines, "", config])
    return {name: texts[name].encode() for name in sorted(texts)}


def _is_switched_off(source: str, off: Set[str]) -> bool:
    """Whether all but the includes lies in one `#if A && (B || C)` that `off` makes false."""
    lines = [
        line
        for line in _COMMENT.sub("", source).splitlines()
        if line.strip() and not line.startswith("#include")
    ]
    if not lines or not lines[0].startswith("#if "):
        return False
    depth = 0
    for line in lines[:-1]:
        depth += line.startswith("#if") - line.startswith("#endif")
        if depth == 0 or (depth == 1 and line.startswith("#el")):
            return False
    condition = lines[0].removeprefix("#if ").replace(" ", "")
    if not re.fullmatch(r"\w+(\|\|\w+)*|((\w+|\(\w+(\|\|\w+)*\))(&&|$))+", condition):
        return False
    return any(set(re.findall(r"\w+", term)) <= off for term in condition.split("&&"))
