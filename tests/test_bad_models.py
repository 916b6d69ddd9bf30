"""Whatever is not a sound model gets a message that names the cause."""

import os

import flatbuffers
import numpy as np
import pytest
from builders import Net, edited, small_cnn

from tflm_sparse.base.errors import SparseError
from tflm_sparse.model import (
    Op,
    Operator,
    Subgraph,
    Tensor,
    TensorType,
    limits,
    read,
    schema,
    write,
)

GOOD = write(small_cnn())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:12\n", "git lfs pull"),
        (b"\x89HDF\r\n\x1a\n" + bytes(99), "Keras"),
        (b"PK\x03\x04" + bytes(26) + b"metadata.json", "Keras"),
        (b"PK\x03\x04" + bytes(26) + b"archive/data.pkl", "PyTorch"),
        (b"\x1f\x8b\x08" + bytes(99), "archive"),
        (b"\x08\x07\x12\x07pytorch" + bytes(99), "ONNX"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"just some notes\n", "is text"),
        (bytes(range(256)), "not a .tflite model"),
        (bytes(64), "not a .tflite model"),
        (b"ab", "not a .tflite model"),
    ],
)
def test_foreign_files(tmp_path, content, cause):
    path = tmp_path / "mödel one.tflite"
    path.write_bytes(content)
    with pytest.raises(SparseError, match=f"mödel one.tflite .*{cause}"):
        read(path)


def test_paths_that_are_not_files(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in {".": "folder", "absent": "No such file", "pipe": "pipe or a"}.items():
        with pytest.raises(SparseError, match=cause):
            read(tmp_path / name)


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(limits.C_SOURCE_BYTES + 1)
    with pytest.raises(SparseError, match="limit"):
        read(tmp_path / "huge")


def test_a_file_cut_short_anywhere():
    for length in range(8, len(GOOD), 97):
        with pytest.raises(SparseError, match="cut short"):
            read(GOOD[:length])


def graph(model):
    return model.subgraphs[0]


@pytest.mark.parametrize(
    ("owner", "field", "value", "cause"),
    [
        (lambda m: m, "version", 2, "schema version is 2"),
        (lambda m: m, "subgraphs", [], "no subgraph"),
        (lambda m: m, "metadata", [schema.MetadataT("x", 99)], "buffer 99"),
        (lambda m: m, "metadata", [schema.MetadataT("OfflineMemoryAllocation", 1)], "memory plan"),
        (lambda m: m, "metadata", [schema.MetadataT("COMPRESSION_METADATA", 1)], "look-up"),
        (lambda m: m, "metadataBuffer", [-1], "buffer -1"),
        (lambda m: m, "externalBuffers", [schema.ExternalBufferT()], "other files"),
        (lambda m: m, "externalBufferGroups", [schema.ExternalBufferGroupT()], "other files"),
        (lambda m: graph(m).tensors[1], "externalBuffer", 1, "other files"),
        (lambda m: m, "signatureDefs", [schema.SignatureDefT(subgraphIndex=1)], "subgraph 1"),
        (graph, "inputs", [99], "tensor 99"),
        (graph, "inputs", [], "reads tensor 0, which has no data"),
        (graph, "outputs", [-1], "tensor -1"),
        (graph, "operators", [], "nothing writes its output"),
        (lambda m: graph(m).operators[0], "opcodeIndex", 50, "operator code 50"),
        (lambda m: graph(m).operators[0], "inputs", [0, -2], "tensor -2"),
        (lambda m: graph(m).operators[0], "inputs", [0, -1], "lacks an input"),
        (lambda m: graph(m).operators[0], "outputs", [1], "constant, and is also written"),
        (lambda m: graph(m).operators[0], "builtinOptionsType", 0, r"operator 0 \(CONV_2D\)"),
        (lambda m: graph(m).operators[0], "builtinOptionsType", 2, r"operator 0 \(CONV_2D\)"),
        (lambda m: graph(m).operators[-1], "inputs", [0, 0], "do not fit"),
        (lambda m: graph(m).operators[0], "builtinOptionsType", 250, "does not know"),
        (lambda m: graph(m).operators[0].builtinOptions, "strideW", 0, "do not fit"),
        (lambda m: graph(m).operators[1].builtinOptions, "depthMultiplier", 2, "do not fit"),
        (lambda m: graph(m).tensors[1], "buffer", 99, "buffer 99"),
        (lambda m: graph(m).tensors[1], "type", 99, "unknown type"),
        (lambda m: graph(m).tensors[1], "shape", [32, 3, 3, 9], "needs 2,592 bytes"),
        (lambda m: graph(m).tensors[2], "shape", [31], "do not fit"),
        (lambda m: graph(m).tensors[0], "shape", [1, -8, 8, 8], "has the shape"),
        (lambda m: graph(m).tensors[0], "shape", [1, 1 << 20, 1 << 20, 8], "limit is"),
        (lambda m: graph(m).tensors[0], "shape", [1] * 17, "17 dimensions"),
        (lambda m: graph(m).tensors[-1], "shape", [1, 11], r"\(SOFTMAX\) do not fit"),
        (lambda m: graph(m).tensors[1].quantization, "quantizedDimension", 4, "do not fit"),
        (lambda m: graph(m).tensors[1].quantization, "scale", [1.0, 1.0], "do not fit"),
        (lambda m: graph(m).tensors[10], "type", 0, r"\(AVERAGE_POOL_2D\) do not fit"),
        (lambda m: m.buffers[1], "offset", 1 << 40, "past its own end"),
    ],
)
def test_damage(owner, field, value, cause):
    with pytest.raises(SparseError, match=cause):
        read(edited(GOOD, lambda model: setattr(owner(model), field, value)))


def test_an_input_that_shares_a_buffer_with_weights_is_refused():
    model = small_cnn()
    model.inputs[0].data = model.operators[0].inputs[1].data
    with pytest.raises(SparseError, match="would overwrite a constant"):
        read(write(model))


def ints(*values):
    return Tensor.constant(np.int32(values))


@pytest.mark.parametrize(
    ("code", "arguments", "options", "shape"),
    [
        (Op.RELU, [], None, (1, 4, 6, 8)),
        (Op.RESHAPE, [], None, (24, 8)),
        (Op.ADD, [Tensor.constant(np.zeros((3, 1, 1, 8), np.int8))], None, (3, 4, 6, 8)),
        (Op.PAD, [ints([0, 0], [1, 2], [0, 0], [0, 0])], None, (1, 7, 6, 8)),
        (Op.MEAN, [ints(1, -2)], None, (1, 8)),
        (Op.TRANSPOSE, [ints(0, 2, 1, 3)], None, (1, 6, 4, 8)),
        (Op.SLICE, [ints(0, 1, 0, 2), ints(1, -1, 6, 3)], None, (1, 3, 6, 3)),
        (Op.RESIZE_BILINEAR, [ints(9, 9)], None, (1, 9, 9, 8)),
        (Op.CONCATENATION, [], schema.ConcatenationOptionsT(-1), (1, 4, 6, 8)),
        (Op.PACK, [], schema.PackOptionsT(1, 0), (1, 1, 4, 6, 8)),
        (Op.UNPACK, [], schema.UnpackOptionsT(1, 0), (4, 6, 8)),
        (Op.SPLIT_V, [ints(8), ints(3)], None, (1, 4, 6, 8)),
        (Op.MAX_POOL_2D, [], schema.Pool2DOptionsT(0, 2, 2, 2, 2), (1, 2, 3, 8)),
        (
            Op.STRIDED_SLICE,
            [ints(0, 1, 0, 0), ints(0, 0, 6, -1), ints(1, 1, 2, 1)],
            schema.StridedSliceOptionsT(endMask=2, shrinkAxisMask=1),
            (3, 3, 7),
        ),
    ],
)
def test_an_output_must_have_the_size_that_its_kernel_writes(code, arguments, options, shape):
    model = Net((1, 4, 6, 8)).op(code, *arguments, options=options, shape=shape).model()
    read(write(model))
    model.outputs[0].shape = (*shape[:-1], shape[-1] - 1)
    with pytest.raises(SparseError, match="do not fit"):
        read(write(model))


def test_a_variable_without_a_name():
    model = small_cnn()
    handle = Tensor((), TensorType.RESOURCE)
    model.subgraphs[0].operators.append(Operator(Op.VAR_HANDLE, [], [handle]))
    with pytest.raises(SparseError, match="does not name its variable"):
        read(write(model))


def test_expanded_weights_that_are_written_again():
    net = Net((1, 4))
    net.tip = ints(1, 2)
    model = net.op(Op.DENSIFY).op(Op.RELU).model()
    model.operators[1].outputs = model.operators[0].outputs
    with pytest.raises(SparseError, match="is also written"):
        read(write(model))


def call(number):
    return Operator(Op.CALL_ONCE, [], [], schema.CallOnceOptionsT(number))


@pytest.mark.parametrize("callee", [0, 5])
def test_calls_to_a_missing_subgraph_or_in_a_circle(callee):
    model = small_cnn()
    model.subgraphs[0].operators.append(call(callee))
    with pytest.raises(SparseError, match=f"calls subgraph {callee}"):
        read(write(model))


def test_calls_that_multiply():
    model = small_cnn()
    model.subgraphs += [Subgraph([], [], [call(n + 1), call(n + 1)]) for n in range(1, 30)]
    model.subgraphs.append(Subgraph([], [], []))
    with pytest.raises(SparseError, match="counting each call"):
        read(write(model))


def test_a_small_file_that_repeats_one_buffer():
    class Repeated(schema.BufferT):
        offset_in_file = None

        def Pack(self, builder: flatbuffers.Builder):
            self.offset_in_file = self.offset_in_file or super().Pack(builder)
            return self.offset_in_file

    repeats = [Repeated(np.zeros(1 << 20, np.uint8))] * 4096
    with pytest.raises(SparseError, match="bytes of data, and the limit"):
        read(edited(GOOD, lambda model: model.buffers.extend(repeats)))


def test_a_small_file_that_expands_without_bound():
    model = small_cnn()
    huge = Tensor((1 << 14, 1 << 14), 9, data=b"1", sparsity=schema.SparsityParametersT())
    model.subgraphs[0].spare_tensors = [huge]
    with pytest.raises(SparseError, match="decoded weights"):
        read(write(model))
