"""When custom_ops/kernels/tfs_relist.c writes a layer out as CSR8, and in how much scratch."""

from dataclasses import replace

from tflm_sparse import packed
from tflm_sparse.base.rounding import round_up
from tflm_sparse.ops.layers import Precision
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.packed.tensor import SLACK
from tflm_sparse.targets.loops.call import Call

SCHEMES = (Scheme.CSC, Scheme.ELL, Scheme.COO)
SWITCHES = {"RELIST", "CSR8"}
_COUNT_BYTES = 3
_BRIDGED_COLUMNS = 256


def room(call: Call) -> int | None:
    """The scratch that the copy takes, or None if the call makes none."""
    header = call.header
    if header.encoding.scheme not in SCHEMES or not call.table.holds("CAN_RELIST", call.fields):
        return None
    length = 5 if header.precision is Precision.FLOAT32 else 2
    tables = packed.weights_offset(header) - packed.HEADER_BYTES
    beside_entries = _COUNT_BYTES + header.columns // _BRIDGED_COLUMNS * length
    return round_up(tables + header.rows * beside_entries + call.entries * length + SLACK, 4)


def as_csr8(call: Call, scratch_bytes: int = 0) -> Call:
    header = replace(call.header, encoding=Encoding(Scheme.CSR8))
    return replace(call, header=header, scratch_bytes=scratch_bytes)


def relisted(call: Call) -> Call | None:
    """The call that runs on the copy, or None if there is none."""
    taken = room(call)
    if taken is None or taken > call.scratch_bytes:
        return None
    return as_csr8(call, call.scratch_bytes - taken)
