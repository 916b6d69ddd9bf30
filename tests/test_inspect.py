import base64
import io
import json
from html.parser import HTMLParser

import numpy as np
import pytest
from builders import Net, small_cnn
from PIL import Image

import tflm_sparse
from tflm_sparse import SparseError, inspect
from tflm_sparse.base.choices import FORMAT_NAMES, FOUR_BIT_FORMATS
from tflm_sparse.cli import main
from tflm_sparse.model import TensorType, write

CNN = write(small_cnn())


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def pictures(self):
        sources = [attributes["src"] for tag, attributes in self.tags if tag == "img"]
        files = [io.BytesIO(base64.b64decode(source.split(",")[1])) for source in sources]
        return [np.asarray(Image.open(file).convert("L")) for file in files]


@pytest.mark.parametrize(
    ("options", "structure"),
    [
        ({"zeros": 0}, "unpruned"),
        ({"zeros": 0.8}, "unstructured"),
        ({"block": (1, 4)}, "block 1x4"),
        ({"block": (4, 1)}, "block 4x1"),
        ({"nm": (2, 4)}, "2:4"),
    ],
)
def test_the_pattern_is_recognised(options, structure):
    (layer,) = inspect(write(Net((1, 128)).dense(64, **options).model())).layers
    assert layer.pattern.structure == structure
    counts = np.count_nonzero(layer.weights, axis=1)
    assert layer.pattern.row_nonzeros[::2] == (counts.min(), counts.max())


def test_dead_channels_are_counted():
    def kill(layer):
        layer.weights[:16] = layer.weights[:, :3] = 0

    model = Net((1, 32)).dense(64, zeros=0, edit=kill).dense(8, zeros=0).model()
    pattern = inspect(write(model)).layers[0].pattern
    assert (pattern.empty_rows, pattern.unread_channels, pattern.removed_rows) == (16, 3, 16)


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55", "generic"])
def test_it_predicts_what_convert_does(target):
    result, conversion = inspect(CNN, target=target), tflm_sparse.convert(CNN, target=target)
    assert [layer.choice for layer in result.layers] == [row.format for row in conversion.layers]
    assert sum(result.parts.values()) == len(CNN)
    assert sum(result.converted_parts.values()) == len(conversion.data)
    for layer in result.layers:
        eight_bits = {"dense", "packed", *FORMAT_NAMES[1:]} - {*FOUR_BIT_FORMATS}
        assert {each.format for each in layer.candidates} == eight_bits
        assert [each.label for each in layer.candidates if each.chosen] == [layer.choice]
        assert all((each.cycles > 0) == (target != "generic") for each in layer.candidates)


def test_the_files_parts_are_told_apart():
    parts = inspect(write(Net((1, 100)).dense(10).model())).parts
    assert (parts["weights"], parts["biases"]) == (1000, 40)


def test_a_converted_model_shows_its_formats_and_its_target():
    data = tflm_sparse.convert(CNN, target="cortex-m55", format="coo", verify=False).data
    result = inspect(data)
    assert (result.converted_for, result.target.name) == ("kernels", "cortex-m55")
    assert {layer.stored for layer in result.layers} == {"coo"}
    assert result.zeros == inspect(CNN).zeros


def test_a_dense_model_is_pointed_to_prune():
    assert "prune" in inspect(write(small_cnn(zeros=0))).limits[0]


def test_a_file_that_stock_tflm_refuses_is_flagged():
    data = tflm_sparse.convert(CNN, runtime="litert", verify=False).data
    assert any(each.serious and "DENSIFY" in each.cause for each in inspect(data).hazards)


def test_a_model_that_cannot_be_converted_is_still_described(tmp_path):
    model = Net((1, 64)).dense(16).model()
    for tensor in (*model.inputs, *model.outputs):
        tensor.type, tensor.quantization = TensorType.FLOAT32, None
    result = inspect(write(model), html=tmp_path / "page.html")
    assert result.flash is None
    assert result.layers[0].zeros == pytest.approx(0.8, abs=0.05)
    assert "dynamic-range" in Page(tmp_path / "page.html").text


def test_the_page_is_offline_and_names_stay_text(tmp_path):
    name = '"><script>alert(1)</script><img src=x> {{ 7*7 }} é'
    model = small_cnn()
    model.operators[0].outputs[0].name = name
    path = tmp_path / "<i>&amp;.tflite"
    path.write_bytes(write(model))
    inspect(path, html=tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert name in page.text
    assert path.name in page.text
    assert not {"script", "i", "link"} & {tag for tag, _ in page.tags}
    links = [
        value for _, found in page.tags for key, value in found.items() if key in ("src", "href")
    ]
    assert all(link.startswith(("data:image/png", "#")) for link in links)


def test_pictures_show_the_non_zeros(tmp_path):
    model = Net((1, 2000)).dense(32, zeros=0.5).dense(8).model()
    large, small = inspect(write(model), html=tmp_path / "page.html").layers
    averaged, corner, exact = Page(tmp_path / "page.html").pictures()
    assert averaged.shape == (32, 352)
    assert np.array_equal(corner < 255, large.weights[:16, :88] != 0)
    assert np.array_equal(exact < 255, small.weights != 0)


@pytest.mark.parametrize("page", ["model.bin", "other.tflite"])
def test_the_page_never_replaces_a_model(tmp_path, page):
    (tmp_path / "model.bin").write_bytes(CNN)
    with pytest.raises(SparseError, match=r"overwrite a model|is the input"):
        inspect(tmp_path / "model.bin", html=tmp_path / page)


def test_the_command_fits_100_columns_and_prints_json(tmp_path, capsys):
    (tmp_path / "m.tflite").write_bytes(CNN)
    assert main(["inspect", str(tmp_path / "m.tflite"), "--json"]) == 0
    printed = capsys.readouterr()
    assert max(map(len, printed.err.splitlines())) <= 100
    assert [layer["op_index"] for layer in json.loads(printed.out)["layers"]] == [0, 1, 2, 5]


def test_the_page_plots_live_memory_and_folds_the_other_formats(tmp_path):
    net = Net((1, 32, 32, 2)).conv(32, kernel=3).conv(2).flatten().dense(4)
    result = inspect(write(net.model()), html=tmp_path / "page.html")
    assert [live.op_index for live in result.memory] == [0, 1, 2, 3]
    assert 32 * 32 * 34 <= result.memory[0].dense < result.target_arena.dense
    assert 0 < max(live.converted for live in result.memory) < result.target_arena.converted
    page = Page(tmp_path / "page.html")
    tags = [tag for tag, _ in page.tags]
    assert tags.count("polygon") == 2 and tags.count("details") == 1 + len(result.layers)
    assert str(result.peak) in page.text
    assert all(layer.runner_up.label != layer.choice for layer in result.layers)
