"""Reading and writing keep whatever the tool does not rewrite."""

import csv
import io
import zipfile

import flatbuffers
import numpy as np
import pytest
import tflite
from builders import Net, edited, random_input, run_stock, small_cnn

from tflm_sparse.base.errors import SparseError
from tflm_sparse.compiler import diagnose
from tflm_sparse.model import (
    Op,
    Operator,
    Quirk,
    Scales,
    Signature,
    Tensor,
    fields,
    read,
    schema,
    write,
)


def facts(data):
    """What the independent reader sees of each operator, free of any numbering."""
    model = tflite.Model.GetRootAs(data)

    def code(index):
        both = schema.Model.GetRootAs(data).OperatorCodes(index)
        return max(both.BuiltinCode(), both.DeprecatedBuiltinCode())

    def tensor(graph, index):
        if index < 0:
            return None
        t = graph.Tensors(index)
        buffer, q = model.Buffers(t.Buffer()), t.Quantization()
        content = data[buffer.Offset() : buffer.Offset() + buffer.Size()]
        content = buffer.DataAsNumpy().tobytes() if buffer.DataLength() else content
        scales = q.ScaleAsNumpy().tobytes() if q and q.ScaleLength() else None
        shape = [t.Shape(i) for i in range(t.ShapeLength())]
        return t.Name(), t.Type(), shape, t.IsVariable(), scales, content

    graphs = [model.Subgraphs(i) for i in range(model.SubgraphsLength())]
    return [
        (
            code(op.OpcodeIndex()),
            op.BuiltinOptions() and op.BuiltinOptionsType(),
            [tensor(graph, op.Inputs(i)) for i in range(op.InputsLength())],
            [tensor(graph, op.Outputs(i)) for i in range(op.OutputsLength())],
            [tensor(graph, op.Intermediates(i)) for i in range(op.IntermediatesLength())],
        )
        for graph in graphs
        for op in map(graph.Operators, range(graph.OperatorsLength()))
    ]


def test_real_models_survive_a_round_trip(shared):
    paths = sorted(shared.glob("models/*/*.tflite"))
    assert paths
    for path in paths:
        original = path.read_bytes()
        model = read(original)
        written = write(model)
        again = read(written)
        assert facts(written) == facts(original), path.name
        assert write(again) == written, path.name
        assert len(written) <= len(original), path.name
        assert not again.quirks, path.name
        assert again.metadata == model.metadata
        assert [content for _, content in again.attachments] == [c for _, c in model.attachments]


def test_obstacles_are_found_in_just_the_models_that_tflm_refuses(shared):
    folder = shared / "models/third_party"
    with open(folder / "index.csv", newline="") as index:
        for row in csv.DictReader(index):
            found = diagnose.obstacles(read(folder / row["file"]))
            assert bool(found) == (row["runs_in_tflm"] == "no"), row["file"]


def test_buffers_are_aligned_and_equal_ones_are_shared():
    net = Net((1, 37)).dense(37).dense(37).dense(5)
    net.operators[1].inputs[1].data = net.operators[0].inputs[1].data
    data = write(net.model())
    model = tflite.Model.GetRootAs(data)
    contents = [model.Buffers(i).DataAsNumpy() for i in range(1, model.BuffersLength())]
    start = np.frombuffer(data, np.uint8).ctypes.data
    assert len(contents) == 5
    assert all((content.ctypes.data - start) % 16 == 0 for content in contents)
    assert model.Buffers(0).DataIsNone()


def test_weights_stored_by_offset_are_inlined():
    plain = write(small_cnn())
    weights = read(plain).operators[0].inputs[1].data

    def move(model):
        model.buffers[1] = schema.BufferT(offset=1 << 16, size=len(weights))

    moved = read(edited(plain, move).ljust(1 << 16, b"\0") + weights)
    assert Quirk.OFFSET_BUFFERS in moved.quirks
    assert "garbage" in str(diagnose.hazards(moved)[0])
    assert write(moved) == plain


def test_an_old_file_has_its_opcodes_written_to_both_fields():
    def age(model):
        for code in model.operatorCodes:
            code.builtinCode = 0

    plain = write(small_cnn())
    assert write(read(edited(plain, age))) == plain
    net = Net((1, 4)).op(Op.BROADCAST_TO, Tensor.constant(np.int32([1, 4])))
    code = schema.Model.GetRootAs(write(net.model())).OperatorCodes(0)
    assert (code.DeprecatedBuiltinCode(), code.BuiltinCode()) == (127, Op.BROADCAST_TO)


def test_everything_that_holds_an_index_follows_its_tensor():
    model = Net((1, 16)).dense(16).dense(16).dense(4).model()
    first, second, _ = model.operators
    model.subgraphs[0].spare_tensors = [Tensor((9,), 9, index=0)]
    first.outputs[0].arena_offset, second.outputs[0].arena_offset = 64, 128
    second.intermediates = [Tensor((0,), 9, name="intermediate")]
    block_scales = Tensor.constant(np.float16([1, 2]))
    details = schema.BlockwiseQuantizationT(blockSize=8)
    blockwise = Scales(np.float32([]), np.int64([]), 0, None, None, details, (block_scales, None))
    second.intermediates[0].quantization = blockwise
    model.signatures = [Signature("serve", 0, [("x", model.inputs[0])], [("y", model.outputs[0])])]
    model.metadata, model.unnamed_metadata = [("note", b"abc")], [b"defg"]

    model = read(write(model))
    model.subgraphs[0].spare_tensors = []
    model = read(write(model))

    assert [op.outputs[0].arena_offset for op in model.operators] == [64, 128, None]
    scales, zero_points = model.operators[1].intermediates[0].quantization.detail_tensors
    assert (scales.data, zero_points) == (block_scales.data, None)
    assert model.signatures[0].outputs == [("y", model.outputs[0])]
    assert (model.metadata, model.unnamed_metadata) == ([("note", b"abc")], [b"defg"])


def test_tflm_accepts_a_renumbered_offline_plan():
    model = Net((1, 16)).dense(16).dense(16).dense(4).model()
    inputs = [random_input(model.inputs[0])]
    expected = run_stock(model, inputs)
    for number, operator in enumerate(model.operators):
        operator.outputs[0].arena_offset = 16 * (number % 2)
    np.testing.assert_array_equal(run_stock(read(write(model)), inputs), expected)


def test_attached_files_survive():
    file = io.BytesIO(write(small_cnn()))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    model = read(file.getvalue())
    model.description = "moves the archive by some bytes"
    assert zipfile.ZipFile(io.BytesIO(write(model))).read("labels.txt") == b"cat\ndog\n"


def test_custom_options_and_the_second_options_union_survive():
    net = Net((1, 4)).op(Op.STABLEHLO_TRANSPOSE, options=schema.StablehloTransposeOptionsT([0, 1]))
    net.operators.append(Operator(Op.CUSTOM, [None], [], None, "Mine", b"\1\2\3", version=7))
    first, second = read(write(net.model())).operators
    assert list(first.options.permutation) == [0, 1]
    assert (second.name, second.custom_options, second.version) == ("Mine", b"\1\2\3", 7)
    assert second.inputs == [None]


def test_a_field_newer_than_the_schema_is_refused():
    class Newer(schema.SoftmaxOptionsT):
        def Pack(self, builder: flatbuffers.Builder):
            builder.StartObject(9)
            builder.PrependInt32Slot(8, 1, 0)
            return builder.EndObject()

    def extend(model):
        model.subgraphs[0].operators[-1].builtinOptions = Newer()

    with pytest.raises(SparseError, match=r"field of SoftmaxOptions.*ai-edge-litert"):
        read(edited(write(small_cnn()), extend))


def test_the_format_of_custom_options_is_kept():
    def mark(model):
        model.subgraphs[0].operators[0].customOptionsFormat = 1

    written = write(read(edited(write(small_cnn()), mark)))
    assert schema.Model.GetRootAs(written).Subgraphs(0).Operators(0).CustomOptionsFormat() == 1


@pytest.mark.parametrize(
    ("kind", "field"), [("Tensor", "Name"), ("Tensor", "Type"), ("Operator", "Inputs")]
)
def test_a_field_that_only_the_schema_knows_is_refused(kind, field, monkeypatch, request):
    data = write(small_cnn())
    monkeypatch.setitem(fields.KEPT, kind, fields.KEPT[kind].replace(f"{field} ", "", 1))
    request.addfinalizer(fields._unkept.cache_clear)
    fields._unkept.cache_clear()
    with pytest.raises(SparseError, match=rf"{kind}\.{field}.*Upgrade tflm-sparse"):
        read(data)


def test_a_missing_identifier_is_added():
    plain = write(small_cnn())
    model = read(plain[:4] + bytes(4) + plain[8:])
    assert Quirk.NO_IDENTIFIER in model.quirks
    assert write(model) == plain


def test_editing_a_copy_leaves_the_model_alone():
    model = small_cnn()
    before, copy = write(model), model.copy()
    copy.operators[0].options.strideH = 2
    copy.inputs[0].name = "other"
    assert write(model) == before
