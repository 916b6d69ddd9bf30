"""Damaged models through whole commands: a result or a SparseError, and nothing else.

TFLM_SPARSE_MUTANTS sets how many there are of each model.
"""

import os
from contextlib import suppress
from functools import partial

import pytest
from builders import small_cnn
from test_fuzz_readers import mutations

import tflm_sparse
from tflm_sparse.model import write

COUNT = int(os.environ.get("TFLM_SPARSE_MUTANTS", 10))
OPTIONS = [
    {"format": "csr"},
    {},
    {"format": "block"},
    {"runtime": "stock", "optimize": "size"},
    {"runtime": "litert"},
]

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def survive(dense, original):
    refused, check = 0, partial(tflm_sparse.check, max_flash="1MB", max_arena="1MB")
    for number, mutant in enumerate(mutations(original, COUNT)):
        for command in (tflm_sparse.densify, tflm_sparse.inspect, check):
            with suppress(tflm_sparse.SparseError):
                command(mutant)
        try:
            tflm_sparse.convert(mutant, **OPTIONS[number % len(OPTIONS)])
            tflm_sparse.verify(dense, mutant)
        except tflm_sparse.SparseError:
            refused += 1
    assert refused


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_mutants_of_converted_models(options):
    dense = write(small_cnn())
    survive(dense, tflm_sparse.convert(dense, verify=False, **options).data)


@pytest.mark.parametrize(
    "name",
    [
        "third_party/tflm_hello_world_int8",
        "third_party/tflm_mnist_lstm_int8",
        "third_party/tflm_micro_speech_int8",
        "third_party/aeq_shared_buffer_and_tensor_fcs",
        "converter/conv1d_unstr_int8_sparse",
    ],
)
def test_mutants_of_real_models(shared, name):
    data = (shared / "models" / f"{name}.tflite").read_bytes()
    survive(data, data)
