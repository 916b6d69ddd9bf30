import errno
import os

import pytest

from tflm_sparse.base.errors import SparseError
from tflm_sparse.base.files import write_atomically


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), SparseError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch, failure, raised):
    def fail(descriptor):
        raise failure

    path = tmp_path / "out"
    path.write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        write_atomically(path, b"later")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"earlier"


def test_links_and_permissions_stay(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    write_atomically(link, "é")
    assert link.is_symlink()
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == ("é".encode(), 0o600)


def test_folders_are_made_but_never_replaced(tmp_path):
    write_atomically(tmp_path / "a/b", b"1")
    for path in (tmp_path / "a", tmp_path / "a/b/c"):
        with pytest.raises(SparseError, match="Cannot write"):
            write_atomically(path, b"2")
    assert (tmp_path / "a/b").read_bytes() == b"1"


@pytest.mark.parametrize("locked", ["a", "a/b"])
def test_what_is_read_only_stays(tmp_path, monkeypatch, locked):
    write_atomically(tmp_path / "a/b", b"1")
    monkeypatch.setattr(os, "access", lambda path, _: path != tmp_path / locked)  # root may write
    with pytest.raises(SparseError, match=f"{locked} is read-only"):
        write_atomically(tmp_path / "a/b", b"2")
    assert (tmp_path / "a/b").read_bytes() == b"1"


def test_text_may_quote_a_file_name_that_is_not_utf_8(tmp_path):
    write_atomically(tmp_path / "page", b"caf\xe9".decode(errors="surrogateescape"))
    assert (tmp_path / "page").read_text() == r"caf\udce9"
