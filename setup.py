"""Builds the host kernel library and puts custom_ops/ in the package; see pyproject.toml too."""

import platform
import re
import shutil
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

CUSTOM_OPS = Path("custom_ops")
HAS_TFLM_WHEEL = (platform.system(), platform.machine()) == ("Linux", "x86_64")


def matching(*patterns):
    return sorted(path.as_posix() for pattern in patterns for path in CUSTOM_OPS.glob(pattern))


class BuildLibrary(build_ext):
    """Builds a plain C library for ctypes: it has no Python entry point."""

    def run(self):
        super().run()
        # Python started in the checkout imports it, even after a plain `pip install .`.
        self.copy_extensions_to_source()

    def get_export_symbols(self, extension):
        """Windows exports only these: the functions of programs, and of each kind of record."""
        table = (CUSTOM_OPS / "kernels/tfs_records.def").read_text("utf-8")
        kinds = re.findall(r"^TFS_RECORD\(\w+, \w+, (\w+),", table, re.MULTILINE)
        records = [f"tfs_{kind}_{job}" for kind in kinds for job in ("check", "describe", "run")]
        return ["tfs_program_check", "tfs_program_run", "tfs_table_apply", *records]

    def build_extension(self, extension):
        if self.compiler.compiler_type == "msvc":
            extension.extra_compile_args = ["/O2", "/std:c11"]
        else:
            # Python's own flags include -fwrapv, which keeps loops from being vectorised.
            extension.extra_compile_args = ["-O3", "-g0", "-fno-wrapv", "-ffp-contract=off"]
        if platform.system() == "Linux":
            extension.extra_compile_args.append("-fno-semantic-interposition")
        super().build_extension(extension)


class BuildPackage(build_py):
    """Ships the C sources, which `export` copies and `bench` compiles."""

    def run(self):
        super().run()
        if not self.editable_mode:
            shipped = Path(self.build_lib, "tflm_sparse", CUSTOM_OPS)
            shutil.rmtree(shipped, ignore_errors=True)
            shutil.copytree(CUSTOM_OPS, shipped)


wheel_port = ["operator/*.c", "ports/wheel.c"] if HAS_TFLM_WHEEL else []
library = Extension(
    "tflm_sparse.run.host._kernels",
    sources=matching("kernels/**/*.c", *wheel_port),
    depends=matching("kernels/**/*.h", "kernels/**/*.def", "operator/*.h"),
    py_limited_api=True,
    optional=True,  # With no C compiler, the package still converts, and checks less.
)
setup(
    ext_modules=[library],
    cmdclass={"build_ext": BuildLibrary, "build_py": BuildPackage},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
