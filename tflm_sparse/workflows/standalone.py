"""Makes any file one that runs with no interpreter, for the commands that take `--standalone`."""

from collections import defaultdict
from typing import NamedTuple

from tflm_sparse.base.errors import CheckFailed, SparseError
from tflm_sparse.compiler import load
from tflm_sparse.compiler.conversion import Converted, conversions, original
from tflm_sparse.compiler.opened import is_packed
from tflm_sparse.compiler.settings import Settings
from tflm_sparse.firmware.standalone import is_all_programs
from tflm_sparse.model import Model, write
from tflm_sparse.run.host import library
from tflm_sparse.run.host.programs import check_program
from tflm_sparse.run.host.tracing import OF_STATE
from tflm_sparse.run.parity import compare
from tflm_sparse.targets.cores import Target
from tflm_sparse.workflows import runnable

_MOST_LISTED = 5


class Prepared(NamedTuple):
    model: Model
    data: bytes
    notes: tuple[str, ...]
    """What was done to the user's file."""


def as_programs(model: Model, data: bytes, target: Target) -> Prepared:
    """Returns the file if it is all programs, and else converts it so that it is.

    Raises SparseError with the operators that only TFLM can run.
    """
    if is_all_programs(model):
        # The device runs no validator, since no other program can reach a standalone build.
        for each in load.packed_operators(model) if library.is_built() else ():
            check_program(each)
        return Prepared(model, data, ())
    dense = load.densified(model)
    runnable.require(dense)
    dense_data = write(dense)
    baseline = original(model, dense, len(data), dense)
    result = next(conversions(dense, dense_data, Settings(target, standalone=True), baseline))
    if not is_all_programs(result.model):
        raise SparseError(_refusal(result))
    parity = compare(dense, result.model, runtime="kernels")
    if parity.mismatch:
        raise CheckFailed(
            f"Parity failed at {parity.mismatch}. This is a fault in tflm-sparse; please report it."
        )
    done = (
        "Converted again, so that it needs no TFLM," if load.converted_for(model) else "Converted"
    )
    checked = f"{done} with the default options, and checked by {parity.checker}."
    return Prepared(result.model, result.data, (checked, *result.dropped))


def _refusal(result: Converted) -> str:
    outcome = result.outcome
    reasons = {op.index: reason for op, reason in outcome.declined.items()}
    reasons |= {s.site.op_index: s.reason for s in outcome.stored if not s.site.subgraph}
    places = defaultdict(list)
    for operator in load.seen_through(result.model).stored.subgraphs[0].operators:
        if operator.code in OF_STATE:
            reason = "only variables that start at their zero point, and keep one size, are ours"
        elif is_packed(operator):
            continue
        else:
            reason = reasons.get(operator.index) or "no program can hold it"
        places[operator.name, reason].append(str(operator.index))
    lines = [f"{name} (op {_first_few(found)}): {why}" for (name, why), found in places.items()]
    return "\n".join(
        [
            "This model cannot run standalone, because these operators need TFLM:",
            *(lines or ["all, as no program can hold its graph"]),
            "Leave out --standalone, or replace them in the model.",
        ]
    )


def _first_few(words: list[str]) -> str:
    return ", ".join(words[:_MOST_LISTED]) + ", ..." * (len(words) > _MOST_LISTED)
