"""The work of writing a layer out as CSR8, as named counts. The call on the copy comes on top."""

from tflm_sparse.base.rounding import ceil_div
from tflm_sparse.packed.formats import Scheme, csc
from tflm_sparse.targets.loops import Call, Plan


def work(call: Call, plan: Plan, entries: int) -> dict[str, float]:
    header, scheme = call.header, call.header.encoding.scheme
    panels = ceil_div(header.rows, csc.PANEL) if scheme is Scheme.CSC else 0
    return {
        "call": 1,
        f"{scheme.name} entry": entries,
        f"{scheme.name} row": header.rows,
        "column": panels * header.columns,
    }
