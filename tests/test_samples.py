import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from tflm_sparse import SparseError
from tflm_sparse.model import Model, Scales, Subgraph, Tensor, TensorType
from tflm_sparse.run import samples

PIXELS = Tensor((1, 4, 4, 1), TensorType.INT8, Scales.of(1.0, -128))
UNIT = Tensor((1, 4, 4, 1), TensorType.INT8, Scales.of(1 / 255, -128))
IMAGES = np.arange(0, 240, 5, dtype=np.uint8).reshape(3, 4, 4, 1)
QUANTISED = (IMAGES.astype(int) - 128).astype(np.int8)


def taking(*tensors):
    return Model([Subgraph([*tensors], [], [])])


def load(path, *tensors, pixels=None):
    return samples.load(path, taking(*tensors), pixels)


def saved(folder, x=None, **arrays):
    if arrays:
        np.savez(folder / "s.npz", **arrays, **({} if x is None else {"x": x}))
        return folder / "s.npz"
    np.save(folder / "s.npy", x)
    return folder / "s.npy"


@pytest.mark.parametrize(
    ("stored", "tensor"),
    [
        (QUANTISED, PIXELS),
        (IMAGES, PIXELS),
        (IMAGES / 255, UNIT),
        (IMAGES[..., 0], PIXELS),
        (IMAGES[:, None], PIXELS),
        (np.asfortranarray(IMAGES.astype(">f4")), PIXELS),
    ],
)
def test_samples_come_in_the_tensors_shape_and_type(tmp_path, stored, tensor):
    loaded = load(saved(tmp_path, stored), tensor)
    assert loaded[0][0].dtype == np.int8
    np.testing.assert_array_equal(list(loaded), QUANTISED[:, None, None])


def test_labels_and_a_single_sample(tmp_path):
    assert load(saved(tmp_path, IMAGES, y=[2, 0, 1]), PIXELS).labels.tolist() == [2, 0, 1]
    assert len(load(saved(tmp_path, IMAGES[0]), PIXELS)) == 1


@pytest.mark.parametrize(
    ("arrays", "tensor", "message"),
    [
        ({"x": IMAGES[:, :3]}, PIXELS, r"has shape \(3, 3, 4, 1\)"),
        ({"x": IMAGES[:0]}, PIXELS, "no samples"),
        ({"x": IMAGES}, UNIT, "from 0 to 235, and the model's input from 0 to 1"),
        ({"x": IMAGES / 255}, PIXELS, "input from 0 to 255"),
        ({"x": IMAGES, "y": [1]}, PIXELS, "one label for each"),
        ({"train": IMAGES, "test": IMAGES}, PIXELS, "holds train, test, so it is unclear"),
        ({"x": np.array(["a"])}, PIXELS, "as numbers"),
        ({"x": np.array([{}])}, PIXELS, "not a whole"),
        ({"x": IMAGES * np.nan}, PIXELS, "Sample 0 holds NaN"),
    ],
)
def test_wrong_samples_are_explained(tmp_path, arrays, tensor, message):
    with pytest.raises(SparseError, match=message):
        load(saved(tmp_path, **arrays), tensor)[0]


@pytest.mark.parametrize("labels", [{}, {"y": [0, 1, 2]}])
@pytest.mark.parametrize("kept", [0, 20, -20])
def test_a_truncated_file_is_explained(tmp_path, labels, kept):
    path = saved(tmp_path, IMAGES, **labels)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(SparseError, match="not a whole"):
        load(path, PIXELS)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    ("unnamed", "named", "labels"),
    [
        ([], {"pictures": IMAGES}, None),
        ([IMAGES], {}, None),
        ([IMAGES, [2, 0, 1]], {}, [2, 0, 1]),
        ([], {"labels": [2, 0, 1], "images": IMAGES}, [2, 0, 1]),
        ([], {"x_test": IMAGES, "y_test": ["owl", "cat", "dog"]}, [2, 0, 1]),
        ([], {"x": np.asfortranarray(IMAGES), "ids": [7, 8, 9], "classes": ["a", "b"]}, None),
    ],
)
def test_arrays_may_have_any_name(tmp_path, save, unnamed, named, labels):
    save(path := tmp_path / "s.npz", *unnamed, **named)
    loaded = load(path, PIXELS)
    np.testing.assert_array_equal(list(loaded), QUANTISED[:, None, None])
    np.testing.assert_equal(loaded.labels, labels)


@pytest.mark.parametrize("names", [("x0", "x1"), ("picture", "speed"), ("arr_0", "arr_1")])
def test_each_input_gets_its_array(tmp_path, names):
    tensors = replace(PIXELS, name="picture"), Tensor((1, 1), TensorType.FLOAT32, name="speed")
    arrays = dict(zip(names, (IMAGES, [5, 6, 7]), strict=True))
    picture, speed = load(saved(tmp_path, **arrays, y=[0, 1, 0]), *tensors)[1]
    assert (picture == QUANTISED[1]).all() and speed.tolist() == [[6]]
    with pytest.raises(SparseError, match="have 3, 2 samples"):
        load(saved(tmp_path, **arrays | {names[1]: [5, 6]}), *tensors)
    with pytest.raises(SparseError, match="feeds one input, and the model has 2"):
        load(saved(tmp_path, IMAGES), *tensors)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_large_archive_stays_on_disk(tmp_path, save):
    x = np.zeros((640, 100_000), np.int8)
    x[:, 0] = np.arange(640) % 100
    save(path := tmp_path / "s.npz", x=x)
    tracemalloc.start()
    firsts = [sample[0][0, 0] for sample in load(path, Tensor((1, 100_000), TensorType.INT8))]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert firsts == x[:, 0].tolist() and peak < x.nbytes / 2


def test_samples_keep_their_real_values_for_another_model(tmp_path):
    floats = taking(Tensor(UNIT.shape, TensorType.FLOAT32))
    [values] = load(saved(tmp_path, QUANTISED), UNIT).fed_to(floats)[2]
    assert values[0] == pytest.approx(IMAGES[2] / 255)


def pictures(folder, *names):
    for name, pixels in zip(names, IMAGES, strict=False):
        (folder / name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels[..., 0]).save(folder / name, "PNG")
    return folder


@pytest.mark.parametrize("tensor", [PIXELS, UNIT])
def test_subfolders_are_labels_and_the_input_gives_the_scaling(tmp_path, tensor):
    pictures(tmp_path, "cat/1.png", "cat/2.PNG", "dog/1.png")
    for litter in "cat/._1.png", ".DS_Store", "dog/Thumbs.db":
        (tmp_path / litter).write_text("not an image")
    loaded = load(tmp_path, tensor)
    np.testing.assert_array_equal(list(loaded), QUANTISED[:, None, None])
    assert (loaded.labels.tolist(), loaded.class_names) == ([0, 0, 1], ("cat", "dog"))


def test_numbered_subfolders_are_class_numbers(tmp_path):
    assert load(pictures(tmp_path, "10/a.png", "2/a.png"), PIXELS).labels.tolist() == [10, 2]


@pytest.mark.parametrize("shape", [(1, 2, 5, 3), (1, 3, 2, 5)])
@pytest.mark.parametrize(
    ("pixels", "colour"),
    [
        ("raw", [255, 51, 0]),
        ("unit", [1, 0.2, 0]),
        ("signed", [1, -0.6, -1]),
        ("imagenet", [0.515 / 0.229, -0.256 / 0.224, -0.406 / 0.225]),
        ("5,1,0/10", [25, 5, 0]),
    ],
)
def test_images_are_resized_and_scaled(tmp_path, shape, pixels, colour):
    Image.new("RGBA", (40, 30), (255, 51, 0, 255)).save(tmp_path / "a.png")
    [values] = load(tmp_path, Tensor(shape, TensorType.FLOAT32), pixels=pixels)[0]
    colours = np.moveaxis(values, shape.index(3), -1).reshape(-1, 3)
    assert colours == pytest.approx(np.tile(colour, (10, 1)), abs=1e-5)


def test_turned_and_sixteen_bit_images_are_read_as_they_are_shown(tmp_path):
    (exif := Image.Exif())[0x0112] = 3  # upside down
    Image.fromarray(IMAGES[0, ::-1, ::-1, 0]).save(tmp_path / "a.png", exif=exif)
    Image.fromarray(IMAGES[1, ..., 0].astype(np.uint16) * 257).save(tmp_path / "b.png")
    np.testing.assert_array_equal(list(load(tmp_path, PIXELS)), QUANTISED[:2, None, None])


@pytest.mark.parametrize(
    ("names", "tensor", "pixels", "message"),
    [
        ([], PIXELS, None, "holds no images"),
        (["a.png"], Tensor(PIXELS.shape, TensorType.FLOAT32), None, "Give --pixels"),
        (["a.png"], PIXELS, "0-1", "unknown --pixels"),
        (["a.png"], PIXELS, "imagenet", "of 1 channels"),
        (["a.png"], UNIT, "raw", "input from 0 to 1"),
        (["a.png"], Tensor((1, 16), TensorType.FLOAT32), "raw", "not one grey or colour image"),
        (["a.png", "cat/b.png"], PIXELS, None, "a.png is in none of them"),
    ],
)
def test_wrong_images_are_explained(tmp_path, names, tensor, pixels, message):
    with pytest.raises(SparseError, match=message):
        load(pictures(tmp_path, *names), tensor, pixels=pixels)


def test_a_damaged_image_is_named(tmp_path):
    (tmp_path / "a.jpg").write_text("no picture")
    with pytest.raises(SparseError, match=r"a\.jpg cannot be read"):
        load(tmp_path, PIXELS)


def table(folder, text):
    (folder / "s.csv").write_bytes(text.encode())
    return load(folder / "s.csv", Tensor((1, 3), TensorType.FLOAT32))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("1.5,-2,3\n4,5,6.25", None),
        ("1.5e0 -2.0e+00 3\n4 5 6.25\n", None),
        ("\ufeffx,y,z\r\n1.5,-2,3\r\n\r\n,,\r\n4,5,6.25\r\n", None),
        ("Bench 2;;\n\na;b;c\n1,5;-2;3\n4;5;6,25\n", None),
        ('a,b,c\n"1,5",-2,3\n4,5,"6,25"\n', None),
        (",0,1,2\n0,1.5,-2,3\n1,4,5,6.25\n", None),
        ("time\tx\ty\tz\n10\t1.5\t-2\t3\n20\t4\t5\t6.25\n", None),
        ("x,y,z,Label\n1.5,-2,3,1\n4,5,6.25,0\n", [1, 0]),
        ("a,y,b,c\n1.5,1,-2,3\n4,0,5,6.25\n", [1, 0]),
        ("1.5,-2,3,1\n4,5,6.25,0\n", [1, 0]),
        ("# label,a,b,c,note\n1,1.5,-2,3,new\n0,4,5,6.25,old\n", [1, 0]),
        ("walk,1.5,-2,3\nrun,4,5,6.25\n", [1, 0]),
    ],
)
def test_tables_are_read_as_people_save_them(tmp_path, text, labels):
    loaded = table(tmp_path, text)
    assert [values.tolist() for (values,) in loaded] == [[[1.5, -2, 3]], [[4, 5, 6.25]]]
    np.testing.assert_equal(loaded.labels, labels)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row of 3 numbers"),
        ("7,2,3,1\n4,5,6,0\n", 'head that column "label"'),
        ("7,2,3\n4,5\n", "line 2: the row has 2 cells"),
        ("7,x,3\n4,5,6\n", "line 1, column 2: 'x' is not"),
        ("7,2,3\n#DIV/0!,5,6\n", "line 2, column 1: '#DIV/0!' is not"),
        ("1,500;2;3\n", "decimals or thousands"),
        ("label,a,b,c\n1,7,2,3\n,4,5,6\n", "line 3: the label is missing"),
    ],
)
def test_wrong_tables_are_explained(tmp_path, text, message):
    with pytest.raises(SparseError, match=message):
        table(tmp_path, text)
