"""What a built wheel must do on every platform. It needs no TFLM, cross compiler or emulator."""

from pathlib import Path

import tflm_sparse
from tflm_sparse.base.sources import CUSTOM_OPS
from tflm_sparse.run.host import library

CHECKOUT = Path(__file__).resolve().parents[1]
PACKAGE = Path(tflm_sparse.__file__).parent
MODEL = CHECKOUT / "models/shapes_unstructured.tflite"


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {p.relative_to(folder) for p in paths if p.suffix not in (".pyc", ".so", ".pyd")}


def test_every_source_template_and_price_is_installed():
    assert files_in(CHECKOUT / "tflm_sparse") <= files_in(PACKAGE)
    assert files_in(CHECKOUT / "custom_ops") == files_in(CUSTOM_OPS)


def test_it_converts_with_the_c_kernels_and_exports(tmp_path):
    assert library.is_built()
    result = tflm_sparse.convert(MODEL, tmp_path / "model.tflite")
    assert result.parity.layers and result.parity.inputs and not result.warnings
    (model,) = tflm_sparse.export(result.output, tmp_path / "out", standalone=True).models
    assert model.layers_checked == result.parity.layers
