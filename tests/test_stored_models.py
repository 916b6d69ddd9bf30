"""Converted models are in the field, so every release must read and run those of earlier ones.

Never change a file in stored/. For a new packed version, run this script to add its pair.
"""

from pathlib import Path

import pytest
from builders import random_layer

import tflm_sparse
from tflm_sparse import packed
from tflm_sparse.compiler import load, passes
from tflm_sparse.compiler.opened import lone_layer_model
from tflm_sparse.model import Model, Subgraph, read, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Kind, Precision
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.targets.cores import DEFAULT_TARGET

STORED = Path(__file__).parent / "stored"
VERSIONS = range(1, packed.VERSION + 1)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stored_model_still_equals_its_dense_twin(version):
    dense, converted = (STORED / f"v{version}_{form}.tflite" for form in ("dense", "packed"))
    result = tflm_sparse.verify(dense, converted)
    assert result.passed and result.parity.inputs
    assert result.parity.layers == len(read(dense).operators)
    assert tflm_sparse.verify(dense, tflm_sparse.convert(converted, write=False).data).passed


def test_a_model_verifies_though_its_release_removed_other_channels():
    dense, converted = (STORED / f"channels_{form}.tflite" for form in ("dense", "packed"))
    then = [site.layer.rows for site in layers.find(load.open_model(converted))]
    assert then != [
        site.layer.rows for site in layers.find(passes.shrink(load.open_model(dense)).model)
    ]
    result = tflm_sparse.verify(dense, converted)
    assert result.passed and result.parity.spans


def side_by_side(models):
    graphs = [model.subgraphs[0] for model in models]
    parts = ("inputs", "outputs", "operators")
    return write(Model([Subgraph(*([getattr(g, part)[0] for g in graphs] for part in parts))]))


def store_this_version():
    """One small layer for each scheme, with the kinds and precisions taking turns."""
    pairs = []
    for number, scheme in enumerate(Scheme):
        kind, precision = Kind(number % 3), Precision(number // 2 % 3)
        if scheme is Scheme.TAPS:
            kind = Kind.DEPTHWISE_CONV_2D
        block = {Scheme.BLOCK: (2, 3), Scheme.NM: (2, 4)}.get(scheme, (1, 1))
        shape = {"rows": 5, "channels": 4, "size": 3, "kernel": 2, "per_channel": number % 4 > 0}
        layer = random_layer(number, kind, precision, nm=(2, 4), **shape)
        blob = packed.pack(layer, Encoding(scheme, block), DEFAULT_TARGET.code, 256 * (number % 2))
        pairs.append((layers.one_op_model(layer), lone_layer_model(layer, blob)))
    for form, models in zip(("dense", "packed"), zip(*pairs, strict=True), strict=True):
        with open(STORED / f"v{packed.VERSION}_{form}.tflite", "xb") as file:
            file.write(side_by_side(models))


if __name__ == "__main__":
    store_this_version()
