"""A model's packed layers on an emulated core, each held to the host's outputs."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

import numpy as np

from tflm_sparse.base.errors import CheckFailed
from tflm_sparse.firmware.packed_ops import PackedOp
from tflm_sparse.model import Operator
from tflm_sparse.run import emulator, host
from tflm_sparse.run.parity import inputs as made_up
from tflm_sparse.run.parity.outputs import largest_error
from tflm_sparse.targets.cores import Target


@dataclass(frozen=True)
class Emulated:
    op: PackedOp
    timed: emulator.LayerRun
    inputs_checked: int
    stack_bytes: int


def emulate(
    target: Target,
    ops: Sequence[PackedOp],
    features: Set[str],
    activations: host.Arrays,
    count_reads: bool = False,
) -> dict[Operator, Emulated]:
    """Times the first layers on `activations` and any others on noise, and stresses them all.

    The kernels are built with only the model's `features`, as its export builds them.
    """
    emulated = {}
    for number, op in enumerate(ops):
        inputs = [*activations[number : number + 1], *made_up.for_layer(op.layer)]
        expected = [host.run_packed(op.blob, values) for values in inputs]
        cases = [(op.blob, values.tobytes()) for values in inputs]
        try:
            runs = emulator.run_layers(target, cases, features=features, count_reads=count_reads)
            for wanted, run in zip(expected, runs, strict=True):
                found = np.frombuffer(run.output, wanted.dtype).reshape(wanted.shape)
                largest_error([[wanted]], [[found]])
        except CheckFailed as failure:
            raise CheckFailed(f"Op {op.op_index} on {target.name}: {failure}") from None
        stack_bytes = max(run.stack_bytes for run in runs)
        emulated[op.operator] = Emulated(op, runs[0], len(runs), stack_bytes)
    return emulated
