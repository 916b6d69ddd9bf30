"""`export`: a model and its kernels as a folder of sources for firmware."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from tflm_sparse import load
from tflm_sparse.errors import SparseError
from tflm_sparse.files import StrPath
from tflm_sparse.firmware.folder import Folder, identifier, render
from tflm_sparse.firmware.manifest import write_folder
from tflm_sparse.model import Source, read
from tflm_sparse.targets import DEFAULT_TARGET, target_named


@dataclass(frozen=True)
class Export(Folder):
    output: Path


def export(
    model: Source,
    output: StrPath,
    *,
    target: str | None = None,
    name: str | None = None,
    section: str | None = None,
) -> Export:
    """Writes the folder `output`, never replacing a file that an export did not write.

    `name` stands in for the file's name in the C++ namespace; `section` is the model's linker
    section.
    """
    if section is not None and not re.fullmatch(r"[\w.$-]{1,100}", section, re.ASCII):
        raise SparseError(f"{section!r} is not a linker section; write it like .qspi_flash")
    path = os.fspath(model) if isinstance(model, str | os.PathLike) else "model.tflite"
    graph = read(model)
    recorded = load.recorded_target(graph)
    core = target_named(target) if target else recorded or DEFAULT_TARGET
    if recorded and recorded.timing and (recorded.family != core.family or core.timing is None):
        raise SparseError(
            f"The model is tuned for {recorded.name}, and may be slower than dense on {core.name}. "
            f"Convert it again: tflm-sparse convert {shlex.quote(path)} --target {core.name}"
        )
    folder = render(graph, core, identifier(name or Path(path).name.partition(".")[0]), section)
    write_folder(Path(output), folder.files)
    return Export(**vars(folder), output=Path(output))
