"""Models for the tests of exports, and the stand-in for TFLM that they are linked with."""

import shutil
from pathlib import Path

from builders import Net
from graphs import Grower

from tflm_sparse import packed
from tflm_sparse.compiler.opened import packed_operator
from tflm_sparse.firmware import link
from tflm_sparse.model import Op, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Kind, Precision
from tflm_sparse.packed import formats
from tflm_sparse.run.emulator import toolchain
from tflm_sparse.targets.cores import TARGETS

FAKE = Path(__file__).parent / "fake_tflm"
HEADERS = "micro_context micro_interpreter micro_log micro_mutable_op_resolver"
HEADERS += " kernels/fully_connected kernels/kernel_util"
M4 = TARGETS["cortex-m4"]
WARNINGS = "-Wall", "-Wextra", "-Wshadow", "-Wvla", "-Wdouble-promotion", "-Wcast-align", "-Werror"


def fake_headers(root):
    (root / "tensorflow/lite/micro/kernels").mkdir(parents=True)
    shutil.copy(FAKE / "fake_tflm.h", root)
    for name in HEADERS.split():
        (root / f"tensorflow/lite/micro/{name}.h").write_text('#include "fake_tflm.h"\n')
    return root


def fake_tflm(include, target=M4, *defines):
    flags = [f"-D{define}" for define in defines]
    library = toolchain.compile_source(target, FAKE / "fake_tflm.cpp", [*flags, "-w"])
    return link.Tflm([library], [include], defines)


def pack_all(model, target=M4, format="csr", scratch_bytes=0):
    """Makes each layer an operator of its own, in layout 1."""
    for site in layers.find(model):
        if site.kind is Kind.DEPTHWISE_CONV_2D:
            encoding = formats.Encoding(formats.Scheme.TAPS)
        else:
            encoding = next(iter(formats.candidates(site.layer.weights, format)))
        blob = packed.pack(site.layer, encoding, target.code, scratch_bytes)
        ends = site.operator.inputs[:1], site.operator.outputs
        model.subgraphs[0].replace(site.operator, packed_operator(blob, *ends))
    return model


def only_layers(target=M4, precision=Precision.INT8):
    net = Net((2, 9, 7, 6), precision).conv(12, kernel=(3, 2), stride=2, groups=2)
    net.depthwise(dilation=2).conv(16).dense(5, per_channel=False)
    return pack_all(net.model(), target, scratch_bytes=256)


def streaming():
    """A dense file with state, a residual block that is worth fusing, a MEAN and two outputs."""
    net = Grower(5, Precision.INT8)
    x = net.input((1, 30, 16, 4))
    handle, state = net.variable(x, (1, 2, 16, 4))
    start = net.setup[-1].inputs[1]
    start.data = bytes([start.affine[1] % 256]) * start.nbytes
    window = net.concatenate([state, x], 1)
    net.assign(
        handle, net.strided(window, [slice(None), slice(-2, None), slice(None), slice(None)])
    )
    x = net.layer(window, Kind.CONV_2D, None, rows=8, kernel=3, same_padding=True)
    wide = net.layer(x, Kind.CONV_2D, None, rows=48)
    wide = net.layer(wide, Kind.DEPTHWISE_CONV_2D, None, kernel=3, same_padding=True)
    x = net.pair(Op.ADD, x, net.layer(wide, Kind.CONV_2D, None, rows=8))
    mean = net.reduction(x, Op.MEAN, [1, 2], keep=False)
    return write(net.model([net.softmax(net.dense(mean, 5)), mean]))
