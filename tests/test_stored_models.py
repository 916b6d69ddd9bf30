"""Converted models are in the field, so every release must read and run those of earlier ones.

Never change a file in stored/. After adding a scheme or a record, run this script with a new name
to add pairs that hold it.
"""

import sys
from pathlib import Path

import numpy as np
import pytest
from builders import Net, random_layer
from firmware_cases import streaming
from graphs import random_graph

import tflm_sparse
from tflm_sparse import ops, packed
from tflm_sparse.compiler import load, passes
from tflm_sparse.compiler.opened import lone_layer_model
from tflm_sparse.model import Model, Op, Subgraph, Tensor, TensorType, read, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Kind, Precision
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.packed.record import LayerRecord
from tflm_sparse.targets.cores import DEFAULT_TARGET

STORED = Path(__file__).parent / "stored"
NAMES = sorted(path.name.removesuffix("_packed.tflite") for path in STORED.glob("*_packed.tflite"))


def pair(name):
    return [STORED / f"{name}_{form}.tflite" for form in ("dense", "packed")]


def contents(data):
    """The schemes, the kinds of record and the verbs of commands that a converted model holds."""
    found = set()
    for ours in load.packed_operators(read(data)):
        found |= {f"verb {command.verb}" for command in ours.program.commands}
        for record in ours.records:
            is_layer = isinstance(record, LayerRecord)
            found |= {record.header.encoding.scheme.name} if is_layer else {type(record)}
            found |= set() if is_layer else record.features
    return found


def stored_contents():
    return set().union(*(contents(path) for path in STORED.glob("*_packed.tflite")))


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_model_still_equals_its_dense_twin(name):
    dense, converted = pair(name)
    result = tflm_sparse.verify(dense, converted)
    assert result.passed and result.parity.inputs
    assert result.parity.layers == len(layers.find(load.open_model(dense)))
    assert tflm_sparse.verify(dense, tflm_sparse.convert(converted, write=False).data).passed


def test_every_scheme_and_kind_of_record_is_stored():
    assert not {*Scheme.__members__, *ops.registry.KINDS.values()} - stored_contents()


def test_a_model_verifies_though_its_release_removed_other_channels():
    dense, converted = pair("channels")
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


def store(name, dense, converted):
    for path, data in zip(pair(name), (dense, converted), strict=True):
        with open(path, "xb") as file:
            file.write(data)


def store_new_schemes(name):
    """One small layer for each scheme that no stored file has."""
    pairs, known = [], stored_contents()
    for scheme in (scheme for scheme in Scheme if scheme.name not in known):
        kind = Kind.FULLY_CONNECTED if scheme.is_for_one_pixel else Kind.CONV_2D
        shape = {"rows": 22, "channels": 28, "size": 3, "nibbles": scheme.has_nibbles}
        layer = random_layer(int(scheme), kind, Precision.INT8, zeros=0.5, **shape)
        blob = packed.pack(layer, Encoding(scheme), DEFAULT_TARGET.code)
        pairs.append((layers.one_op_model(layer), lone_layer_model(layer, blob)))
    if pairs:
        store(f"{name}_schemes", *map(side_by_side, zip(*pairs, strict=True)))


def tall_with_arg_max():
    """Its bands repeat, and it ends in an operator that the seeded graphs lack."""
    net = Net((1, 200, 8, 4)).conv(16, kernel=3, zeros=0).depthwise().conv(4, zeros=0)
    axis = Tensor((), TensorType.INT32, data=np.int32(3).tobytes())
    net.op(Op.ARG_MAX, axis, shape=net.tip.shape[:3], options=ops.options_from(Op.ARG_MAX, (2,)))
    net.tip.type, net.tip.quantization = TensorType.INT32, None
    return write(net.model())


def store_new_programs(name):
    """The fewest small seeded graphs that hold whatever no stored file has."""
    graphs = [streaming(), tall_with_arg_max(), *(write(random_graph(seed)) for seed in range(400))]
    small = [dense for dense in graphs if len(dense) < 12_000]
    results = {dense: tflm_sparse.convert(dense, optimize="ram").data for dense in small}
    held = {dense: contents(data) for dense, data in results.items()}
    for number in range(len(small)):
        known = stored_contents()
        dense = max(small, key=lambda dense: len(held[dense] - known))
        if held[dense] <= known:
            break
        store(f"{name}_{number}", dense, results[dense])


if __name__ == "__main__":
    store_new_schemes(sys.argv[1])
    store_new_programs(sys.argv[1])
