import numpy as np
import pytest

from tflm_sparse import SparseError
from tflm_sparse.model import Scales, Tensor, TensorType
from tflm_sparse.run import samples

PIXELS = Tensor((1, 4, 4, 1), TensorType.INT8, Scales.of(1.0, -128))
UNIT = Tensor((1, 4, 4, 1), TensorType.INT8, Scales.of(1 / 255, -128))
IMAGES = np.arange(0, 240, 5, dtype=np.uint8).reshape(3, 4, 4, 1)
QUANTISED = (IMAGES.astype(int) - 128).astype(np.int8)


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
    loaded = samples.load(saved(tmp_path, stored), tensor)
    assert loaded[0].dtype == np.int8
    np.testing.assert_array_equal(list(loaded), QUANTISED[:, None])


def test_labels_and_a_single_sample(tmp_path):
    assert samples.load(saved(tmp_path, IMAGES, y=[2, 0, 1]), PIXELS).labels.tolist() == [2, 0, 1]
    assert len(samples.load(saved(tmp_path, IMAGES[0]), PIXELS)) == 1


@pytest.mark.parametrize(
    ("arrays", "tensor", "message"),
    [
        ({"x": IMAGES[:, :3]}, PIXELS, r"has shape \(3, 3, 4, 1\)"),
        ({"x": IMAGES[:0]}, PIXELS, "no samples"),
        ({"x": IMAGES}, UNIT, "from 0 to 235, and the model's input from 0 to 1"),
        ({"x": IMAGES / 255}, PIXELS, "input from 0 to 255"),
        ({"x": IMAGES, "y": [1]}, PIXELS, "one label for each"),
        ({"images": IMAGES}, PIXELS, "holds images, but no array named x"),
        ({"x": np.array(["a"])}, PIXELS, "as numbers"),
        ({"x": np.array([{}])}, PIXELS, "not a whole"),
        ({"x": IMAGES * np.nan}, PIXELS, "Sample 0 holds NaN"),
    ],
)
def test_wrong_samples_are_explained(tmp_path, arrays, tensor, message):
    with pytest.raises(SparseError, match=message):
        samples.load(saved(tmp_path, **arrays), tensor)[0]


@pytest.mark.parametrize("labels", [{}, {"y": [0, 1, 2]}])
@pytest.mark.parametrize("kept", [0, 20, -20])
def test_a_truncated_file_is_explained(tmp_path, labels, kept):
    path = saved(tmp_path, IMAGES, **labels)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(SparseError, match="not a whole"):
        samples.load(path, PIXELS)
