"""Lowered operators, run record by record and compared with TFLM."""

from contextlib import suppress
from functools import cache
from itertools import pairwise

import numpy as np
from builders import run_stock
from operator_cases import alone, cases, pick

from tflm_sparse import ops
from tflm_sparse.model import Op
from tflm_sparse.ops.layers import activations, one_op_model, reference
from tflm_sparse.ops.record import Compute, Declined, View
from tflm_sparse.run.host.wheel import telltale_layer
from tflm_sparse.run.trials import Trial

SUMS = (Op.MEAN, Op.SUM, Op.AVERAGE_POOL_2D)


@cache
def float_product():
    """Whether the installed TFLM is of the generation that works out factors in float32."""
    layer = telltale_layer()
    zeros = np.zeros(activations(layer)[0].shape, np.int8)
    return not np.array_equal(
        run_stock(one_op_model(layer), [zeros])[0], reference.run(layer, zeros)
    )


def some_bands(rng, rows):
    """All the rows in one to four calls, forwards or backwards."""
    cuts = sorted({0, rows, *rng.integers(rows, size=pick(rng, 0, 1, 3)).tolist()})
    return [(first, end - first) for first, end in pairwise(cuts)][:: pick(rng, 1, -1)]


def run_lowered(operator, inputs, rng, trials=None):
    """The outputs on the host, in seeded bands. Each trial goes to `trials`, with its output."""
    known = {tensor: array.tobytes() for tensor, array in zip(operator.inputs, inputs, strict=True)}
    for step in ops.lower(operator):
        if isinstance(step, View):
            data = known[step.source][step.offset : step.offset + step.output.nbytes]
        elif isinstance(step, Compute):
            record, shape = step.record, step.record.shape
            assert [access.size for access in shape.inputs] == [t.nbytes for t in step.inputs]
            assert ops.parse(record.to_bytes()) == record
            given = [known.get(tensor, tensor.data) for tensor in step.inputs]
            bands, offset = some_bands(rng, shape.rows), pick(rng, 0, 0, 1, 2, 3)
            trial = Trial(record, given, bands, offset, rng.random() < 0.3, float_product())
            data = trial.on_host()
            if trials is not None:
                trials.append((trial, data))
        else:
            data = b"".join(known[tensor] for tensor in step.inputs)
        assert len(data) == step.output.nbytes
        known[step.output] = data
    return [np.frombuffer(known[t], t.dtype).reshape(t.shape) for t in operator.outputs]


def assert_equals_tflm(operator, inputs, rng, trials=None):
    steps = ops.lower(operator)
    exact = all(step.record.is_exact for step in steps if isinstance(step, Compute))
    found = run_lowered(operator, inputs, rng, trials)
    for ours, theirs in zip(found, run_stock(*alone(operator, inputs)), strict=True):
        if exact:
            np.testing.assert_array_equal(ours, theirs, strict=True)
        else:
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-4 * (operator.code in SUMS))


@cache
def checked_trials(name, count):
    """The trials of those seeded operators that can be lowered, after all have equalled TFLM."""
    rng, trials, lowered = np.random.default_rng(0), [], 0
    for operator, inputs in cases(name, count):
        with suppress(Declined):
            assert_equals_tflm(operator, inputs, rng, trials)
            lowered += 1
    return trials, lowered
