"""Models whose weights are int4 tensors."""

import numpy as np
import pytest
from builders import Net, random_input, run_stock

import tflm_sparse
from tflm_sparse.base.errors import SparseError
from tflm_sparse.compiler import load
from tflm_sparse.model import TensorType, read, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Precision
from tflm_sparse.targets import costs

FOUR_BITS = {"nibbles": True, "zeros": 0.3}


def with_int4(model):
    """Packs as TFLM unpacks: over the whole tensor, so that an odd row ends within a byte."""
    model = model.copy()
    for site in layers.find(model):
        weights = site.operator.inputs[1]
        values = [*weights.array.ravel().tolist(), 0]
        pairs = zip(values[::2], values[1::2], strict=False)
        weights.data = bytes(low & 15 | (high & 15) << 4 for low, high in pairs)
        weights.type = TensorType.INT4
    return model


def ignore_a_channel(layer):
    layer.weights[:, 1] = 0


def network(precision=Precision.INT8, per_channel_fc=False):
    net = Net((1, 7, 7, 3), precision).conv(25, kernel=3, **FOUR_BITS)
    net = net.depthwise(nibbles=True).conv(31, edit=ignore_a_channel, **FOUR_BITS).flatten()
    return net.dense(21, per_channel=per_channel_fc, **FOUR_BITS).model()


def weight_types(data):
    return [site.operator.inputs[1].type_name for site in layers.find(read(data))]


def test_the_values_are_those_that_tflm_unpacks():
    twin = network()
    model, inputs = with_int4(twin), [random_input(twin.inputs[0])]
    assert np.array_equal(run_stock(model, inputs), run_stock(twin, inputs))
    for site, same in zip(layers.find(model), layers.find(twin), strict=True):
        np.testing.assert_array_equal(site.layer.weights, same.layer.weights)


@pytest.mark.parametrize(
    ("precision", "per_channel_fc", "is_refused"),
    [(Precision.INT8, False, False), (Precision.INT8, True, True), (Precision.INT16X8, True, True)],
)
def test_it_converts_exactly_and_beats_the_users_file(precision, per_channel_fc, is_refused):
    twin = network(precision, per_channel_fc)
    given, inputs = write(with_int4(twin)), [random_input(twin.inputs[0])]
    result = tflm_sparse.convert(given, optimize="size")
    flash = result.flash
    assert bool(result.mended) == is_refused and not result.warnings
    assert flash.converted < flash.dense == len(given) == result.image.dense.model
    assert flash.dead_channels > 0 and flash.container > 0
    stock = costs.total_builtin_cycles(load.open_model(given).operators, result.target)
    assert result.speed.dense == stock
    assert result.layers[-1].format.startswith("nibble")
    assert tflm_sparse.verify(given, result.data).passed
    assert tflm_sparse.verify(write(twin), result.data).passed
    for model in (given, result.data):
        dense = tflm_sparse.densify(model).data
        assert np.array_equal(run_stock(dense, inputs), run_stock(twin, inputs))


def test_verify_sees_one_changed_nibble():
    given = with_int4(network(per_channel_fc=True))
    converted = tflm_sparse.convert(write(given), verify=False).data
    weights = given.operators[-1].inputs[1]
    weights.data = bytes([weights.data[0] ^ 0x10]) + weights.data[1:]
    assert not tflm_sparse.verify(write(given), converted).passed


def test_a_builtin_layer_is_widened_only_if_tflm_refuses_it(tmp_path):
    given = write(with_int4(network(per_channel_fc=True)))
    with pytest.raises(SparseError, match=r"per-channel int4.*convert"):
        tflm_sparse.export(given, tmp_path)
    result = tflm_sparse.convert(given, runtime="stock", optimize="speed")
    assert result.flash.dead_channels > 0
    assert weight_types(result.data) == ["int4", "int4", "int4", "int8"]


def test_a_quantisers_own_int4_model_converts(shared):
    path = shared / "models/third_party/resnet8_a8w4.tflite"
    result = tflm_sparse.convert(path, optimize="size", write=False)
    assert result.flash.dense == path.stat().st_size
    assert result.flash.converted < 0.85 * result.flash.dense and result.parity.inputs
