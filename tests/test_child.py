import os
import signal

import pytest

from tflm_sparse import SparseError
from tflm_sparse.run.host import RunFailed, child


def crash():
    os.write(2, b"last words\n")
    signal.raise_signal(signal.SIGSEGV)


def spin():
    while True:
        pass


def refuse():
    raise SparseError("as it stands")


def test_one_child_serves_many_calls():
    assert child.call(os.getpid) == child.call(os.getpid) != os.getpid()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ((crash,), r"^last words; it crashed \(Segmentation fault"),
        ((spin,), "^it did not finish"),
        ((int, "x"), "^invalid literal"),
    ],
)
def test_a_failure_is_reported_and_the_next_call_works(call, message):
    with pytest.raises(RunFailed, match=message):
        child.call(*call, seconds=0.2)
    assert child.call(abs, -1) == 1


def test_our_own_errors_pass_unchanged():
    with pytest.raises(SparseError, match=r"^as it stands$"):
        child.call(refuse)


def test_printing_does_not_corrupt_the_reply():
    assert child.call(os.write, 1, b"noise") == 5
