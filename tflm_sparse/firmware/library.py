"""The part of custom_ops/ that one model's firmware needs."""

from collections.abc import Set

from tflm_sparse.base.sources import CUSTOM_OPS
from tflm_sparse.targets import loops
from tflm_sparse.targets.cores import Target
from tflm_sparse.targets.loops.table import instruction_sets

_CONFIG = "kernels/tfs_config.h"
_ALWAYS = "CMakeLists.txt", "kernels/**/*.h", "kernels/**/*.def", "self_test/tfs_*"
_FOR_TFLM = "tflm_sparse.h", "ports/firmware.cpp", "operator/*", "self_test/self_test.*"


def files(
    features: Set[str], target: Target, standalone: bool, asks_product: bool
) -> dict[str, bytes]:
    """The sources by path, with the switches written in, as Arduino builds take no defines.

    Unless it `asks_product` of a TFLM, the build multiplies scales in double, as TFLM does today.
    """
    lines = [
        "#define TFS_ONLY_LISTED",
        *(f"#define TFS_WITH_{name} 1" for name in sorted(features)),
    ]
    if not asks_product:
        lines += ["#ifndef TFS_PRODUCT", "#define TFS_PRODUCT TFS_PRODUCT_DOUBLE", "#endif"]
    if target.isa == "helium":
        lines.append("#define TFS_TUNED_FOR_HELIUM")
    if not target.any_core:
        lines += ["#ifdef TFS_ANY_CORE", "#define TFS_PORTABLE_ONLY 1", "#endif"]

    patterns = _ALWAYS if standalone else (*_ALWAYS, *_FOR_TFLM)
    paths = (path for pattern in patterns for path in CUSTOM_OPS.glob(pattern))
    names = {path.relative_to(CUSTOM_OPS).as_posix() for path in paths}
    for isa in instruction_sets() if target.any_core else (target.isa, "portable"):
        names |= {f"kernels/{name}" for name in loops.sources(features, isa)}
    texts = {name: (CUSTOM_OPS / name).read_text("utf-8") for name in sorted(names)}
    texts[_CONFIG] = "\n".join(["/* What the exported model needs. */", *lines, "", texts[_CONFIG]])
    return {name: text.encode() for name, text in texts.items()}
