"""The container pass, and the stock and LiteRT back ends with their inverse."""

from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from builders import Net, random_input, run_stock, small_cnn

from tflm_sparse.base.errors import SparseError
from tflm_sparse.compiler import diagnose, passes
from tflm_sparse.compiler.backends import litert, stock
from tflm_sparse.compiler.settings import Settings
from tflm_sparse.model import (
    Op,
    Scales,
    Signature,
    Tensor,
    TensorType,
    decode,
    read,
    sparsity,
    write,
)
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Precision
from tflm_sparse.run import host
from tflm_sparse.targets.cores import DEFAULT_TARGET


def as_stock(model, optimize, dense=None):
    settings = Settings(DEFAULT_TARGET, optimize, runtime="stock")
    return stock.rewrite(model, dense or model, settings).stored


def as_litert(model, format="auto"):
    return litert.rewrite(model, model, Settings(DEFAULT_TARGET, format=format)).stored


def run_litert(model, inputs, resolver=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
    interpreter = Interpreter(model_content=write(model), experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], inputs[0])
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def plain(model):
    model = read(write(model))
    passes.normalise(model)
    return model


def constants(model):
    return [(op.name, [tensor.data for tensor in op.tensors]) for op in model.operators]


@pytest.mark.parametrize("per_channel", [True, False])
@pytest.mark.parametrize("precision", Precision)
def test_a_tidy_model_runs_the_same_everywhere(precision, per_channel):
    net = Net((1, 6, 6, 8), precision).conv(8, per_channel=per_channel).depthwise().flatten()
    model = net.dense(8, per_channel=per_channel).model()
    tidied, inputs = model.copy(), [random_input(model.inputs[0])]
    passes.tidy(tidied)
    assert len(write(tidied)) < len(write(model))
    np.testing.assert_array_equal(run_stock(tidied, inputs), run_stock(model, inputs))
    np.testing.assert_array_equal(run_litert(tidied, inputs), run_litert(model, inputs))
    delegated = [run_litert(m, inputs, OpResolverType.AUTO) for m in (plain(tidied), model)]
    np.testing.assert_array_equal(*delegated)
    assert run_litert(tidied, inputs, OpResolverType.AUTO).shape == (1, 8)


def test_normalising_mends_what_only_one_runtime_accepts():
    model = Net((1, 6, 6, 8)).conv(8).depthwise(bias=False).model()
    inputs = [random_input(model.inputs[0])]
    expected = run_stock(model, inputs), run_litert(model, inputs)
    conv, depthwise = model.operators
    weights, bias = conv.inputs[1:]
    weights.quantization = replace(weights.quantization, zero_point=np.int64([0]))
    bias.quantization = replace(bias.quantization, axis=3)
    np.testing.assert_array_equal(run_litert(plain(model), inputs), expected[1])
    depthwise.inputs[2] = None
    assert "crashes" in str(diagnose.hazards(model)[0])
    np.testing.assert_array_equal(run_stock(plain(model), inputs), expected[0])


def test_tidy_keeps_the_names_that_callers_use():
    model = small_cnn()
    inner = model.operators[0].outputs[0]
    model.signatures = [Signature("serve", 0, [], [("features", inner)])]
    model.subgraphs[0].spare_tensors = [Tensor((1000,), 9, name="orphan")]
    assert "arena" in str(diagnose.hazards(model)[0])
    kept = model.copy()
    passes.tidy(model)
    passes.tidy(kept, keep_names=True)
    assert {t.name for t in read(write(model)).tensors} == {None, "input", "output", inner.name}
    assert all(operator.outputs[0].name for operator in kept.operators)
    assert not diagnose.hazards(kept)


@pytest.mark.parametrize("precision", Precision)
def test_bitmaps_run_in_stock_tflm_and_expand_again(precision):
    model = small_cnn(precision=precision)
    small, inputs = model.copy(), [random_input(model.inputs[0])]
    stored = as_stock(small, "size")
    assert [entry.format for entry in stored] == ["bitmap", "dense", "bitmap", "bitmap"]
    saved = sum(entry.dense_bytes - entry.bytes for entry in stored)
    assert len(write(model)) - len(write(small)) >= saved > 0
    passes.tidy(small)
    assert all(t.quantization.zero_point.size == 1 for t in small.tensors if t.quantization)
    np.testing.assert_array_equal(run_stock(small, inputs), run_stock(model, inputs))
    assert constants(plain(small)) == constants(model)


def test_dynamic_range_weights_are_only_for_litert():
    model = Net((1, 64)).dense(64).model()
    for tensor in (*model.inputs, *model.outputs):
        tensor.type, tensor.quantization = TensorType.FLOAT32, None
    assert as_stock(model, "size")[0].reason == "int8 weights on float32 input"
    assert as_litert(model)[0].format == "csr"


def test_by_default_bitmaps_fit_the_dense_arena():
    net = Net((1, 24, 24, 8)).conv(32, zeros=0.0).pool(12).conv(64).flatten()
    model = net.dense(512).model()
    small = model.copy()
    assert {entry.format for entry in as_stock(small.copy(), "balanced")} == {"dense"}
    model.subgraphs[0].spare_tensors = [Tensor((1,), 9) for _ in range(40)]
    stored = as_stock(small, "balanced", dense=model)
    assert [entry.format for entry in stored] == ["dense", "bitmap", "dense"]
    assert "--optimize size saves" in stored[2].reason
    assert host.smallest_arena(write(small)) <= host.smallest_arena(write(model))


@pytest.mark.parametrize("rewrite", [lambda m: as_stock(m, "size"), as_litert])
def test_shared_weights_are_stored_once(rewrite):
    model = Net((1, 64)).dense(64).dense(64).model()
    model.operators[1].inputs[1].data = model.operators[0].inputs[1].data
    small = model.copy()
    first, second = rewrite(small)
    assert first.bytes > second.bytes == 0
    assert len(write(small)) < len(write(model)) - 1500
    assert constants(plain(small)) == constants(model)


def test_a_foreign_bitmap_expands_to_the_zero_points_as_in_tflm():
    model = Net((1, 2)).model()
    values = Tensor.constant(np.int8([[0, 5, 0], [7, 0, 0]]))
    output = Tensor(values.shape, values.type, Scales.of([1, 1, 1], [1, 2, 3], axis=1))
    model.subgraphs[0].operators, model.subgraphs[0].outputs = (
        [decode.operator(values, output)],
        [output],
    )
    assert plain(model).outputs[0].array.tolist() == run_stock(model, [])[0].tolist()
    assert plain(model).outputs[0].array.tolist() == [[1, 5, 3], [7, 2, 3]]


@pytest.mark.parametrize("format", ["csr", "csc", "block"])
@pytest.mark.parametrize("precision", Precision)
def test_sparsity_parameters_run_in_litert_and_expand_again(precision, format):
    model = small_cnn(precision=precision)
    sparse, inputs = model.copy(), [random_input(model.inputs[0])]
    assert all(entry.format.startswith(format) for entry in as_litert(sparse, format))
    np.testing.assert_allclose(run_litert(sparse, inputs), run_litert(model, inputs), atol=1e-6)
    assert constants(plain(sparse)) == constants(model)
    readers = sparse.subgraphs[0].readers()
    assert {op.code for t in sparse.tensors if t.sparsity for op in readers[t]} == {Op.DENSIFY}
    assert "no DENSIFY" in str(diagnose.hazards(sparse)[0])


def test_litert_finds_blocks_and_declines_what_does_not_pay():
    model = Net((1, 64)).dense(64, block=(4, 8)).dense(64, zeros=0.2).dense(64, zeros=1.0).model()
    assert [entry.format for entry in as_litert(model)] == ["block 4x8", "dense", "dense"]
    with pytest.raises(SparseError, match="cannot hold the format ell"):
        as_litert(model, "ell")


@pytest.mark.parametrize("field", ["arraySegments", "arrayIndices"])
def test_damaged_sparse_indices(field):
    tensor = sparsity.compress(Tensor.constant(np.eye(4, dtype=np.int8)), (0, 1), {})
    getattr(tensor.sparsity.dimMetadata[1], field).values[1] = 9
    with pytest.raises(SparseError, match="sparse indices"):
        sparsity.expand(tensor)


def test_converter_made_files_have_their_twins_weights(shared):
    paths = sorted(shared.glob("models/converter/*_sparse.tflite"))
    assert paths
    for path in paths:
        model, twin = read(path), read(str(path).replace("_sparse.", "_dense."))
        hazards = " ".join(map(str, diagnose.hazards(model)))
        assert "Stock TFLM" in hazards
        assert ("bias" in hazards) == ("int16x8" in path.name)
        if path.name.startswith("denseodd"):
            with pytest.raises(SparseError, match="lost the last weights"):
                passes.normalise(model)
            continue
        passes.normalise(model)
        for site, other in zip(layers.find(model), layers.find(twin), strict=True):
            assert np.array_equal(site.operator.inputs[1].array, other.operator.inputs[1].array)
        assert bool(diagnose.obstacles(model)) == path.name.startswith("conv1x1_unstr_int16x8")
