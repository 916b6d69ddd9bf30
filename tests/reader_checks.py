"""What must hold for any bytes at all, and small models from which to mutate them."""

import warnings
from zipfile import ZipInfo

import numpy as np
from builders import Net

from tflm_sparse.base.errors import SparseError
from tflm_sparse.compiler import diagnose, passes
from tflm_sparse.compiler.backends import litert, stock
from tflm_sparse.compiler.settings import Settings
from tflm_sparse.model import Op, Signature, Tensor, read, schema, write
from tflm_sparse.ops.layers import Precision
from tflm_sparse.targets.cores import TARGETS


def check_model(data):
    """Either the bytes are refused, or every pass accepts them and writes a sound model."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            model = read(data)
            diagnose.hazards(model)
            passes.normalise(model)
        except SparseError:
            return False
        diagnose.obstacles(model)
        model = passes.shrink(model).model
        passes.tidy(model)
        written = write(model)
        assert write(read(written)) == written
        return True


def seed_models():
    pads = Tensor.constant(np.int32([[0, 0], [1, 0], [0, 1], [0, 0]]))
    axes = Tensor.constant(np.int32([1, 2]))
    for precision in Precision:
        net = Net((1, 3, 3, 2), precision).conv(4, kernel=2).op(Op.PAD, pads, shape=(1, 4, 4, 4))
        skip = net.depthwise(2).pool().tip
        net.conv(4).add(skip).op(Op.MEAN, axes, shape=(1, 4), options=schema.ReducerOptionsT())
        model = net.flatten().dense(3).softmax().model()
        model.signatures = [Signature("s", 0, [("x", net.input)], [("y", net.tip)])]
        model.attachments, skip.arena_offset = [(ZipInfo("labels"), b"a")], 16
        yield write(model)
    for backend, format in (stock, "auto"), (litert, "block"):
        model, dense = (Net((1, 32)).dense(16, zeros=0.9).model() for _ in range(2))
        backend.rewrite(model, dense, Settings(TARGETS["cortex-m4"], "size", format))
        yield write(model)
