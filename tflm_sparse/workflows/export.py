"""`export`: a model and its kernels as a folder of sources for firmware."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.files import StrPath
from tflm_sparse.compiler import load
from tflm_sparse.firmware.folder import Folder, identifier, render
from tflm_sparse.firmware.manifest import write_folder
from tflm_sparse.model import Source, path_of, read
from tflm_sparse.workflows import runnable


@dataclass(frozen=True)
class Export(Folder):
    output: Path


def export(
    model: Source | list[Source],
    output: StrPath,
    *,
    target: str | None = None,
    name: str | None = None,
    section: str | None = None,
) -> Export:
    """Writes the folder `output`, never replacing a file that an export did not write.

    The models of one firmware go in one list, so that they share their kernels. `name` stands in
    for the file's name in the C++ namespace; `section` is the models' linker section.
    """
    if section is not None and not re.fullmatch(r"[\w.$-]{1,100}", section, re.ASCII):
        raise SparseError(f"{section!r} is not a linker section; write it like .qspi_flash")
    sources = model if isinstance(model, list) else [model]
    paths = [path_of(source) or Path("model.tflite") for source in sources]
    names = [identifier(name or path.name.partition(".")[0]) for path in paths]
    if not names or len(set(names)) < len(names):
        raise SparseError(
            "Give one or more models whose file names differ, and --name for one only."
        )

    models = [read(source) for source in sources]
    for each in models:
        runnable.require_as_it_is(each)
    core = load.target_for(target, *models)
    for path, tuned in zip(paths, map(load.recorded_target, models), strict=True):
        if tuned and tuned.timing and (tuned.isa != core.isa or core.timing is None):
            raise SparseError(
                f"The model is tuned for {tuned.name}, and may be slower than dense on "
                f"{core.name}. Convert it again: "
                f"tflm-sparse convert {shlex.quote(str(path))} --target {core.name}"
            )
    folder = render(dict(zip(names, models, strict=True)), core, section)
    write_folder(Path(output), folder.files)
    return Export(**vars(folder), output=Path(output))
