"""`densify`: from any converted model back to an ordinary one."""

from dataclasses import dataclass, field
from pathlib import Path

from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.files import StrPath, write_atomically
from tflm_sparse.compiler import load
from tflm_sparse.model import Source, read, read_with_bytes, write
from tflm_sparse.run.parity import Parity, compare
from tflm_sparse.workflows.destination import destination


@dataclass(frozen=True)
class Densified:
    output: Path | None
    """The file that was written, or None if the model came as bytes and no output was named."""
    runtime: str | None
    """The `--runtime` whose form the input had; None if it was an ordinary model already."""
    input_bytes: int
    output_bytes: int
    parity: Parity | None
    """The check's result, or None for LiteRT's form and ordinary models, which stay builtin."""
    data: bytes = field(repr=False)


def densify(model: Source, output: StrPath | None = None) -> Densified:
    """Writes the model with dense weights and builtin operators; by default as NAME.dense.tflite.

    Removed dead channels and names do not come back. The outputs are the same.
    """
    path = destination(model, output, "dense")
    converted, given = read_with_bytes(model)
    runtime, data = load.converted_for(converted), write(load.densified(converted))
    parity = compare(read(data), converted) if runtime in ("kernels", "stock") else None
    if parity and parity.mismatch:
        raise SparseError(f"The model is damaged at {parity.mismatch}. Copy or convert it again.")
    if path:
        write_atomically(path, data)
    return Densified(path, runtime, len(given), len(data), parity, data)
