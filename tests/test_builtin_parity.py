"""Format x operator x type x awkward shape: the custom op against TFLM's builtin one."""

import numpy as np
import pytest
from builders import random_layer

from tflm_sparse import packed
from tflm_sparse.compiler import load
from tflm_sparse.compiler.opened import lone_layer_model
from tflm_sparse.model import Activation
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Kind, Precision, reference
from tflm_sparse.packed import formats
from tflm_sparse.run import host
from tflm_sparse.run.parity import inputs, outputs, structure
from tflm_sparse.targets.cores import DEFAULT_TARGET

FORMATS = ("csr", "csc", "block", "bitmap", "nm", "ell", "coo")
ZEROS = (0.0, 1.0, 0.5, 0.8, 0.8, 0.97)
ACTIVATIONS = (Activation.NONE, Activation.RELU, Activation.RELU6, Activation.RELU_N1_TO_1)


def awkward_layer(rng, kind, precision, name, zeros):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    groups = pick(1, 1, 2, 3) if kind is Kind.CONV_2D else 1
    depths = (1, 3, 17, 64, 300, 701) if kind is Kind.FULLY_CONNECTED else (1, 2, 5, 8, 33)
    kernel, dilation, same_padding = rng.integers(1, 5, 2), rng.integers(1, 3, 2), pick(True, False)
    smallest = 1 if same_padding else (kernel - 1) * dilation + 1
    nm = pick((2, 4), (1, 4), (1, 8), (3, 8)) if name == "nm" and 0 < zeros < 1 else None
    return random_layer(
        rng,
        kind,
        precision,
        rows=groups * pick(1, 2, 5, 16, 19),
        channels=groups * pick(*depths),
        zeros=zeros,
        block=pick((1, 4), (4, 1), (2, 3), (4, 4), (1, 16)) if name == "block" else (1, 1),
        nm=nm,
        batches=pick(1, 1, 2, 5),
        size=(smallest + rng.integers(0, 6, 2)).tolist(),
        kernel=kernel.tolist(),
        stride=rng.integers(1, 4, 2).tolist(),
        dilation=dilation.tolist(),
        same_padding=same_padding,
        groups=groups,
        multiplier=pick(1, 1, 3),
        per_channel=pick(True, False),
        bias=pick(True, True, False),
        activation=pick(*ACTIVATIONS),
        wide=pick(True, False),
    )


@pytest.mark.parametrize("precision", Precision, ids=lambda value: value.name)
@pytest.mark.parametrize("kind", Kind, ids=lambda value: value.name)
@pytest.mark.parametrize("name", FORMATS)
def test_the_custom_op_equals_the_builtin(name, kind, precision):
    rng, ran = np.random.default_rng([FORMATS.index(name), kind, precision]), 0
    for zeros in ZEROS:
        layer = awkward_layer(rng, kind, precision, name, zeros)
        steps = [[values] for values in inputs.for_layer(layer)[:4]]
        expected = host.run(layers.one_op_model(layer), steps)
        outputs.largest_error(expected, [[reference.run(layer, x)] for (x,) in steps])
        for encoding in formats.candidates(layer.weights, name):
            scratch = int(rng.choice([0, 0, 52, 1000, 20_000]))
            model = lone_layer_model(
                layer, packed.pack(layer, encoding, DEFAULT_TARGET.code, scratch)
            )
            assert outputs.largest_error(expected, host.run(model, steps)) < 1e-5
            assert (
                structure.layer_difference(layer, layers.find(load.densified(model))[0].layer)
                is None
            )
            ran += 1
    assert ran >= 3
