"""`--runtime litert`: the schema's SparsityParameters, which LiteRT and Netron understand.

Sparse weights always go through DENSIFY. TFLM has no such operator, so it refuses the file, where
it would take a sparse tensor that a layer reads directly for a dense one.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

from tflm_sparse.base.errors import SparseError
from tflm_sparse.compiler.backends.stored import Outcome, in_running_order, survey
from tflm_sparse.compiler.settings import Settings
from tflm_sparse.model import Model, Op, Operator, Tensor, TensorType, schema, sparsity

_FORMATS = ("csr", "csc", "block")
_BLOCK_SIZES = (1, 2, 4, 8, 16)
_OVERHEAD = 240
"""About what the operator, a second tensor and the levels' tables add to the file, in bytes."""


def rewrite(model: Model, dense: Model, settings: Settings) -> Outcome:
    """Give weights their smallest sparse form, where it pays or a format is named."""
    format = settings.format
    if format not in ("auto", *_FORMATS):
        raise SparseError(
            f"SparsityParameters cannot hold the format {format}. "
            f"With --runtime litert, use auto, {', '.join(_FORMATS)}."
        )
    candidates, results = survey(model, {TensorType.INT8, TensorType.FLOAT16, TensorType.FLOAT32})
    for weights in candidates:
        forms = _forms(weights.tensor, format)
        best = min(forms, key=lambda form: sparsity.stored_bytes(form[1]), default=None)
        if best is None:
            results += weights.left_dense("no block divides the weights")
            continue
        label, sparse = best
        # Each use has its own copy of the tables, but not of the vectors.
        size = sparsity.stored_bytes(sparse) + _OVERHEAD * len(weights.uses)
        pays = size < weights.tensor.nbytes
        if not sparse.data:
            results += weights.left_dense("LiteRT needs at least one stored weight")
        elif pays or format != "auto":
            weights.rebuild(partial(_densify, sparse))
            results += weights.stored(label, size, "" if pays else "forced; larger than dense")
        else:
            results += weights.left_dense("too few zeros")
    return Outcome(in_running_order(results))


def _forms(tensor: Tensor, format: str) -> Iterator[tuple[str, Tensor]]:
    """Yields each sparse form with its label. Blocks span the output and input channels."""
    order = tuple(range(len(tensor.shape)))
    if format in ("auto", "csr"):
        yield "csr", sparsity.compress(tensor, order, {})
    if format in ("auto", "csc"):
        yield "csc", sparsity.compress(tensor, (*order[1:], 0), {})
    if format in ("auto", "block"):
        for rows, columns in product(_BLOCK_SIZES, repeat=2):
            blocks = {axis: n for axis, n in ((0, rows), (order[-1], columns)) if n > 1}
            if blocks and all(tensor.shape[axis] % n == 0 for axis, n in blocks.items()):
                yield f"block {rows}x{columns}", sparsity.compress(tensor, order, blocks)


def _densify(sparse: Tensor, constant: Tensor, rebuilt: Tensor) -> Operator:
    source = replace(constant, data=sparse.data, sparsity=sparse.sparsity)
    return Operator(Op.DENSIFY, [source], [rebuilt], schema.DensifyOptionsT())
