"""Keras's dilated layers, which stock TFLM gets wrong. LiteRT's result is the right one."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from builders import assert_same_outputs, run_steps
from graphs import Grower, numbers, random_steps

import tflm_sparse
from tflm_sparse import SparseError, packed
from tflm_sparse.compiler import diagnose, load
from tflm_sparse.compiler.opened import packed_operator
from tflm_sparse.model import Op, Operator, Subgraph, read, write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import Kind, Precision
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import host
from tflm_sparse.targets.cores import DEFAULT_TARGET


def keras_dilation(seed, precision=Precision.INT8, edges=None):
    """The pattern over one axis or two, with any padding and cropping unless `edges` names them."""
    g = Grower(seed, precision)
    count = 1 + seed % 2
    block, kernel = g.rng.integers(1, 4, (2, count)) + np.array([[seed % 3 > 0], [0]])
    sizes, same = g.rng.integers(9, 14, count), not edges and g.chance(0.2)
    reach = (kernel - 1) * block
    front = {"same": reach // 2, "valid": 0 * reach, "causal": reach}.get(edges)
    front = g.rng.integers(0, 4, count) if front is None else front
    back = reach - front if edges == "same" else 0 * front
    spare = -(sizes + front + back) % block
    crops = np.stack([0 * spare, spare], 1) if edges else g.rng.integers(0, 2, (count, 2))

    x = g.input((g.pick([1, 2]), *sizes, 4))
    lengths = (sizes + front + back + spare) // block
    spread = tip = g.input((x.shape[0] * block.prod(), *lengths, 4))
    x.quantization = spread.quantization
    kernel, unit = kernel.tolist(), g.pick([0, 1])
    if count == 1:
        kernel.insert(unit, 1)
        tip = g.reshape(tip, np.insert(tip.shape, 1 + unit, 1))
    kind = g.pick([Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D])
    tip = g.layer(tip, kind, rows=8, multiplier=2, kernel=kernel, same_padding=same)
    if count == 1:
        tip = g.reshape(tip, np.delete(tip.shape, 1 + unit))
    if not edges and g.chance(0.5):
        tip = g.activate(g.pair(Op.ADD, tip, g.operand(Op.ADD, tip, (8,))), Op.RELU)
    y = g.like(tip, (x.shape[0], *tip.shape[1:-1] * block - crops.sum(axis=1), 8))
    pads = np.stack([front, back + spare], 1)
    operators = [
        Operator(Op.SPACE_TO_BATCH_ND, [x, numbers(block), numbers(pads)], [spread]),
        *g.operators,
        Operator(Op.BATCH_TO_SPACE_ND, [tip, numbers(block), numbers(crops)], [y]),
    ]
    model = g.model([y])
    model.subgraphs = [Subgraph([x], [y], operators)]
    return model


def by_definition(model, steps):
    """The outputs with both rearrangements done in NumPy, and what lies between them in TFLM."""
    start, *middle, end = model.operators
    inner = model.copy()
    inner.subgraphs = [Subgraph(start.outputs, end.inputs[:1], middle)]
    block, pads, crops = (t.array for t in (*start.inputs[1:], end.inputs[2]))
    phases = [(slice(None), *map(slice, phase, [None] * 2, block)) for phase in np.ndindex(*block)]
    results = []
    for (x,) in steps:
        x = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=model.inputs[0].affine[1])
        ((parts,),) = run_steps(inner, [[np.concatenate([x[phase] for phase in phases])]])
        y = np.zeros((len(x), *parts.shape[1:-1] * block, parts.shape[-1]), parts.dtype)
        for phase, part in zip(phases, np.split(parts, len(phases)), strict=True):
            y[phase] = part
        results.append([y[(slice(None), *(slice(a, -b or None) for a, b in crops))]])
    return results


@pytest.mark.parametrize("seed", range(60))
def test_any_padding_and_cropping_folds_exactly(seed):
    model = keras_dilation(seed, Precision(seed // 20))
    folded, steps = read(write(load.open_model(write(model)))), random_steps(model, seed, 2)
    assert not {Op.SPACE_TO_BATCH_ND, Op.BATCH_TO_SPACE_ND} & {op.code for op in folded.operators}
    assert_same_outputs(by_definition(model, steps), run_steps(folded, steps), tolerance=0)


@pytest.mark.parametrize(("edges", "added"), [("same", []), ("valid", []), ("causal", ["PAD"])])
def test_the_usual_paddings_need_few_operators(edges, added):
    model = read(write(keras_dilation(1, edges=edges)))
    *others, layer = load.densified(model).operators
    assert [op.name for op in others] == added and layer.index == 1


def test_convert_says_that_it_mends_a_model_with_a_free_batch():
    model = keras_dilation(1, edges="same")
    steps = random_steps(model, 0)
    expected = by_definition(model, steps)
    for operator in model.operators[:-1]:
        operator.outputs[0].shape = (1, *operator.outputs[0].shape[1:])
    result = tflm_sparse.convert(write(model), format="csr")
    assert "too small a batch" in result.mended[0] and not result.warnings
    assert_same_outputs(expected, host.run(result.data, steps))
    assert tflm_sparse.verify(write(model), result.data).passed


def test_a_model_that_was_packed_with_the_pattern_left_in_still_verifies():
    """Release 0.1 wrote these, and they are right where nothing is padded."""
    patterns = (keras_dilation(seed, edges="valid") for seed in range(1, 99, 6))
    model = next(each for each in patterns if not each.operators[0].inputs[2].array.any())
    dense = write(model)
    for site in layers.find(model):
        blob = packed.pack(site.layer, Encoding(Scheme.CSR4), DEFAULT_TARGET.code)
        inputs, outputs = site.operator.inputs[:1], site.operator.outputs
        model.subgraphs[0].replace(site.operator, packed_operator(blob, inputs, outputs))
    result = tflm_sparse.verify(dense, write(model))
    assert result.passed and result.parity.layers and result.parity.inputs


def test_export_asks_for_the_mended_model(tmp_path):
    with pytest.raises(SparseError, match=r"never sets.*tflm-sparse convert"):
        tflm_sparse.export(write(keras_dilation(1, edges="same")), tmp_path / "firmware")


def test_padding_that_cannot_be_folded_is_refused():
    model = keras_dilation(1, edges="same")
    model.outputs.append(model.operators[1].outputs[0])
    assert not [hazard for hazard in diagnose.hazards(model) if hazard.cured]
    with pytest.raises(SparseError, match="put a PAD before"):
        tflm_sparse.convert(write(model))


@pytest.mark.parametrize("name", ["dilated_fixed_batch", "dilated_free_batch"])
def test_the_reported_models_give_litert_s_result(shared, name):
    path = shared / "models" / "reports" / f"{name}.tflite"
    result, steps = tflm_sparse.convert(path, write=False), random_steps(read(path), 0)
    assert result.mended and result.parity.inputs
    litert = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    litert.allocate_tensors()
    for (x,), (y,) in zip(steps, host.run(result.data, steps), strict=True):
        litert.set_tensor(litert.get_input_details()[0]["index"], x)
        litert.invoke()
        np.testing.assert_array_equal(y, litert.get_tensor(litert.get_output_details()[0]["index"]))
