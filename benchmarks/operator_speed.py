"""Measures the operators' records on shapes from real models, against their targets.

    python benchmarks/operator_speed.py [--target CORE] [--tflm LIB ... -I DIR ...]

Each figure is one whole call under QEMU, for each element written; for a pool or a reduction, for
each one read. Cycles are modelled. Cortex-M4 has a target for each family. With a TFLM library the
stock kernel runs too, and on Cortex-M55 ADD, MEAN, pools and tables must be no slower than it.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import markdown_table
import numpy as np
from operator_cases import FLOAT32, INT8, INT16, alone, copy_of, like, values_for

from tflm_sparse import ops
from tflm_sparse.firmware.link import Tflm
from tflm_sparse.model import Op, Operator, Scales, Tensor, schema
from tflm_sparse.ops.layers import window
from tflm_sparse.run.emulator.records import run_trials
from tflm_sparse.run.trials import Trial
from tflm_sparse.targets.cores import EMULATED, TARGETS

M4_TARGETS = {"TABLE": 4, "PAIR": 11, "REDUCE": 3, "POOL": 3, "STRIDED": 5, "SPLICE": 5}
"""The most cycles that each family may take for an int8 element."""
HELD_TO_STOCK = {Op.ADD, Op.MEAN, Op.AVERAGE_POOL_2D, Op.MAX_POOL_2D}


def tensor(shape, scale=0.0513, zero_point=-7, kind=INT8):
    scales = {INT8: Scales.of(scale, zero_point), INT16: Scales.of(scale / 256)}.get(kind)
    return Tensor(shape, kind, scales)


def pair(code, shape, other=None, scales=(0.0513, 0.0377, 0.0831), kind=INT8):
    sizes = zip((shape, other or shape, shape), scales, strict=True)
    *inputs, output = (tensor(size, scale, kind=kind) for size, scale in sizes)
    return Operator(code, inputs, [output], ops.options_from(code, (0,) * (code in ops.ARITHMETIC)))


def pool(code, shape, kernel, stride=None, kind=INT8):
    source, stride = tensor(shape, kind=kind), stride or kernel
    sizes = [window(*axis, 1, False)[0] for axis in zip(shape[1:3], kernel, stride, strict=True)]
    options = schema.Pool2DOptionsT(1, *stride[::-1], *kernel[::-1])
    return copy_of(code, source, (1, *sizes, shape[3]), options=options)


def mean(shape, axes):
    kept = [size for axis, size in enumerate(shape) if axis not in axes]
    operator = copy_of(Op.MEAN, tensor(shape), kept, axes, options=schema.ReducerOptionsT())
    operator.outputs[0] = tensor(tuple(kept), 0.021)
    return operator


def unary(code, source, scale=1 / 256, zero_point=-128, kind=None):
    kind = source.type if kind is None else kind
    output = tensor(source.shape, 2**-7 if kind == INT16 else scale, zero_point, kind)
    return Operator(code, [source], [output], ops.options_from(code, (1,) * (code == Op.SOFTMAX)))


def operators():
    image, average, largest = tensor((1, 32, 32, 8)), Op.AVERAGE_POOL_2D, Op.MAX_POOL_2D
    halving = [0] * 4, image.shape, [1, 2, 2, 1]
    frame, parts = [[0, 0], [1, 1], [1, 1], [0, 0]], [tensor((1, 12, 16, n)) for n in (4, 1, 1)]
    join, resize = schema.ConcatenationOptionsT(3), schema.ResizeNearestNeighborOptionsT()
    slicing = schema.StridedSliceOptionsT()
    return [
        unary(Op.HARD_SWISH, tensor((1, 20, 20, 96)), 0.03, -115),
        unary(Op.LOGISTIC, tensor((1, 24, 24, 18))),
        unary(Op.RELU6, tensor((1, 16, 16, 32)), 0.0513, -7),
        pair(Op.ADD, (1, 32, 32, 16)),
        pair(Op.ADD, (1, 13, 1, 40)),
        pair(Op.ADD, (1, 14, 14, 32), scales=(2**-5, 2**-4, 2**-4)),
        pair(Op.MUL, (1, 10320)),
        pair(Op.MUL, (1, 1, 250, 24), (1, 1, 1, 24)),
        pair(Op.MUL, (1, 80, 80, 16), (1, 1, 1, 16)),
        pair(Op.MAXIMUM, (1, 16, 16, 16), scales=(0.05,) * 3),
        pair(Op.PRELU, (1, 16, 16, 32), (32,), (0.05, 0.004, 0.03)),
        mean((1, 1, 250, 32), [1, 2]),
        mean((1, 7, 7, 1280), [1, 2]),
        mean((1, 160, 3, 3), [3]),
        mean((1, 49, 64), [2]),
        pool(average, (1, 25, 5, 64), (25, 5)),
        pool(average, (1, 3, 3, 256), (3, 3)),
        pool(average, (1, 80, 80, 16), (80, 80)),
        pool(average, (1, 25, 10, 172), (2, 2)),
        pool(average, (1, 24, 24, 3), (2, 2)),
        pool(largest, (1, 82, 82, 16), (2, 2)),
        pool(largest, (1, 1, 500, 24), (1, 2)),
        pool(largest, (1, 27, 27, 32), (3, 3), (2, 2)),
        pool(largest, (1, 3, 3, 256), (3, 3)),
        copy_of(Op.STRIDED_SLICE, image, (1, 16, 16, 8), *halving, options=slicing),
        copy_of(Op.TRANSPOSE, image, (1, 8, 32, 32), [0, 3, 1, 2]),
        copy_of(Op.TRANSPOSE, tensor((1, 3, 96, 96)), (1, 96, 96, 3), [0, 2, 3, 1]),
        copy_of(Op.SLICE, tensor((1, 3, 576, 6)), (1, 3, 576, 2), [0, 0, 0, 2], [1, 3, 576, 2]),
        copy_of(Op.PAD, tensor((1, 48, 48, 3)), (1, 50, 50, 3), frame),
        copy_of(Op.RESIZE_NEAREST_NEIGHBOR, image, (1, 64, 64, 8), [64, 64], options=resize),
        Operator(Op.CONCATENATION, parts, [like(parts[0], (1, 12, 16, 6))], join),
        unary(Op.SOFTMAX, tensor((1, 1118, 2))),
        unary(Op.SOFTMAX, tensor((1, 12), 0.14)),
        unary(Op.QUANTIZE, tensor((1, 80, 80, 3), kind=FLOAT32), 0.07, 3, INT8),
        unary(Op.DEQUANTIZE, tensor((1, 12, 16, 6)), kind=FLOAT32),
        pair(Op.ADD, (1, 288), kind=INT16),
        pair(Op.MUL, (1, 72), kind=INT16),
        unary(Op.TANH, tensor((1, 72), kind=INT16)),
        pool(average, (1, 25, 5, 64), (25, 5), kind=INT16),
        pair(Op.ADD, (1, 16, 16, 32), kind=FLOAT32),
        pool(largest, (1, 128, 3, 8), (3, 3), kind=FLOAT32),
    ]


def stock_cycles(target, tflm, cases):
    """What the stock kernel takes for each (operator, inputs)."""
    from stock_runner import Runner

    models = [alone(*case) for case in cases]
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(target, tflm, folder)
        spans = runner.spans([(model, b"".join(map(bytes, fed))) for model, fed in models])
        return [runner.cost(made[0]).cycles for made in spans]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--target", choices=EMULATED, default="cortex-m4")
    parser.add_argument("--tflm", type=Path, action="append", default=[], metavar="LIB")
    parser.add_argument("-I", "--include", type=Path, action="append", default=[], metavar="DIR")
    arguments = parser.parse_args()
    target, rng = TARGETS[arguments.target], np.random.default_rng(0)
    tflm = Tflm(arguments.tflm, arguments.include)
    cases = [
        (op, [t.data or values_for(t, rng).tobytes() for t in op.inputs]) for op in operators()
    ]
    trials = []
    for operator, inputs in cases:
        (step,), given = ops.lower(operator), dict(zip(operator.inputs, inputs, strict=True))
        trials.append(Trial(step.record, [given.get(t, t.data) for t in step.inputs]))
    stock = stock_cycles(target, tflm, cases) if arguments.tflm else [None] * len(cases)
    rows = []
    for (operator, _), trial, run, theirs in zip(
        cases, trials, run_trials(target, trials), stock, strict=True
    ):
        record, (source, *_, output) = trial.record, operator.tensors
        elements = output.size
        if record.NAME == "REDUCE":
            elements = source.size
        elif record.NAME == "POOL":
            elements *= operator.options.filterHeight * operator.options.filterWidth
        most = None
        if source.type == INT8 and target.timing == "cortex-m4":
            most = M4_TARGETS.get(record.NAME)
        elif source.type == INT8 and target.timing == "cortex-m55" and theirs:
            most = (operator.code in HELD_TO_STOCK or record.NAME == "TABLE") and theirs / elements
        ours = run.calls[0].cycles / elements
        figures = (
            f"{value:.2f}" if value else "" for value in (ours, theirs and theirs / elements, most)
        )
        shape = "x".join(map(str, source.shape))
        rows.append(
            [operator.name, shape, record.variant, *figures, "MISSED" * bool(most and ours > most)]
        )
    markdown_table.header(
        "Operator", "Input", "Variant", target.unit.title(), "Stock", "Target", ""
    )
    for row in rows:
        markdown_table.row(*row)
    return any(row[-1] for row in rows)


if __name__ == "__main__":
    sys.exit(main())
