"""`export`: a model and its kernels as a folder of sources for firmware."""

import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.files import StrPath
from tflm_sparse.compiler import load
from tflm_sparse.firmware.folder import Folder, identifier, render
from tflm_sparse.firmware.manifest import write_folder
from tflm_sparse.model import Model, Source, path_of, read_with_bytes
from tflm_sparse.workflows import runnable
from tflm_sparse.workflows.standalone import Prepared, as_programs


@dataclass(frozen=True)
class Export(Folder):
    output: Path


def export(
    model: Source | list[Source],
    output: StrPath,
    *,
    standalone: bool = False,
    target: str | None = None,
    name: str | None = None,
    section: str | None = None,
) -> Export:
    """Writes the folder `output`, never replacing a file that an export did not write.

    The models of one firmware go in one list, so that they share their kernels. A `standalone`
    folder needs no TFLM, and a model that does is first converted so that it does not. `name`
    stands in for the file's name in the sources; `section` is the models' linker section.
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

    given = [read_with_bytes(source) for source in sources]
    core = load.target_for(target, *(each for each, _ in given))
    files = []
    for path, (each, data) in zip(paths, given, strict=True):
        try:
            files.append(as_programs(each, data, core) if standalone else _as_it_is(each, data))
        except SparseError as error:
            raise SparseError(f"{path}: {error}") if len(paths) > 1 else error from None
        tuned = load.recorded_target(files[-1].model)
        if tuned and tuned.timing and (tuned.isa != core.isa or core.timing is None):
            raise SparseError(
                f"The model is tuned for {tuned.name}, and may be slower than dense on "
                f"{core.name}. Convert it again: "
                f"tflm-sparse convert {shlex.quote(str(path))} --target {core.name}"
            )
    by_name = {name: file.data for name, file in zip(names, files, strict=True)}
    folder = render(by_name, core, section, standalone)
    write_folder(Path(output), folder.files)
    pairs = zip(folder.models, files, strict=True)
    models = tuple(replace(each, notes=file.notes + each.notes) for each, file in pairs)
    return Export(**vars(replace(folder, models=models)), output=Path(output))


def _as_it_is(model: Model, data: bytes) -> Prepared:
    runnable.require_as_it_is(model)
    return Prepared(model, data, ())
