"""The port in the stock tflite-micro wheel."""

import subprocess
import sys

import numpy as np
import pytest
from builders import random_input, run_stock, small_cnn

import tflm_sparse
from tflm_sparse import SparseError, packed
from tflm_sparse.compiler.opened import lone_layer_model
from tflm_sparse.model import write
from tflm_sparse.ops import layers
from tflm_sparse.ops.layers import reference
from tflm_sparse.packed.formats import Encoding, Scheme
from tflm_sparse.run import host
from tflm_sparse.run.host import wheel
from tflm_sparse.targets.cores import DEFAULT_TARGET

FIRST_WHEEL_WITH_DOUBLE_PRODUCT = "0.dev20261013214400"


@pytest.fixture(scope="module")
def case():
    """A converted model, an input, and the dense model's output."""
    dense = small_cnn()
    values = random_input(dense.inputs[0])
    data = tflm_sparse.convert(write(dense), format="csr", verify=False).data
    return data, values, run_stock(dense, [values])[0]


def infer(interpreter, values):
    interpreter.set_input(values, 0)
    interpreter.invoke()
    return interpreter.get_output(0).copy()


def test_interpreter_is_the_wheels_own_and_takes_a_path(case, tmp_path):
    from tflite_micro import runtime

    data, values, expected = case
    (tmp_path / "m.tflite").write_bytes(data)
    interpreter = tflm_sparse.interpreter(tmp_path / "m.tflite")
    assert type(interpreter) is runtime.Interpreter
    np.testing.assert_array_equal(infer(interpreter, values), expected)


def test_registerer_serves_only_the_interpreters_that_name_it(case):
    from tflite_micro import runtime

    data, values, expected = case
    twice = [tflm_sparse.registerer()] * 2
    interpreter = runtime.Interpreter.from_bytes(data, twice, arena_size=1 << 16)
    np.testing.assert_array_equal(infer(interpreter, values), expected)
    with pytest.raises(RuntimeError):
        runtime.Interpreter.from_bytes(data, arena_size=1 << 16)


def test_the_smallest_arena_allocates_and_no_smaller_one_does(case):
    data, values, expected = case
    arena = host.smallest_arena(data)
    np.testing.assert_array_equal(
        infer(tflm_sparse.interpreter(data, arena_size=arena), values), expected
    )
    for too_small in (arena - 16, 600, 16):  # the wheel segfaults in the last
        with pytest.raises(SparseError, match=f"arena of {too_small:,} B"):
            tflm_sparse.interpreter(data, arena_size=too_small)


def test_activations_are_those_of_the_inner_tensors(case):
    _, values, _ = case
    model = small_cnn()
    ((found,),) = host.trace(model, [[values]], model.operators[0].outputs)
    np.testing.assert_array_equal(found, reference.run(layers.find(small_cnn())[0].layer, values))


def test_both_generations_of_the_per_tensor_product():
    layer = wheel.telltale_layer()
    values = np.int8([[5, 0, 9, 2]])
    blob = packed.pack(layer, Encoding(Scheme.BITMAP), DEFAULT_TARGET.code)
    double, single = (host.run_packed(blob, values, old) for old in (False, True))
    assert not np.array_equal(double, single)
    np.testing.assert_array_equal(double, reference.run(layer, values, float_product=False))
    np.testing.assert_array_equal(single, reference.run(layer, values, float_product=True))

    expected = double if host.version() >= FIRST_WHEEL_WITH_DOUBLE_PRODUCT else single
    for model in (layers.one_op_model(layer), lone_layer_model(layer, blob)):
        np.testing.assert_array_equal(host.run(model, [[values]])[0][0], expected)


def test_a_wheel_without_a_needed_symbol_is_refused_with_a_remedy(monkeypatch):
    from tflite_micro import runtime

    monkeypatch.setitem(wheel._SYMBOLS, "scratch", "_ZN6tflite7RenamedEv")
    with pytest.raises(SparseError, match=r"0 candidates for `scratch`.*pip install tflite-micro"):
        wheel._link(wheel._Wheel(), runtime._runtime.__file__)


def test_a_wheel_that_crashes_gives_an_error_and_no_segfault(tmp_path):
    (tmp_path / "tflite_micro.py").write_text("import ctypes; ctypes.string_at(0)")
    script = "import tflm_sparse\ntry: tflm_sparse.registerer()\nexcept Exception as e: print(e)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "cannot run the sparse operator: it crashed" in done.stdout
