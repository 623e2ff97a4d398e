"""Outputs hold the exact bits and appear whole or not at all."""

import errno
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from sdgemm.tools.files import check_output, open_outputs, read_matrix
from tests.support.needs import posix_only

F32 = np.dtype(np.float32)
READERS = {"a.npy": np.load, "a.mtx": scipy.io.mmread, "a.csv": lambda name: np.loadtxt(name, delimiter=",")}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, values):
    with open_outputs([(name, values.shape, values.dtype)]) as arrays:
        assert arrays[0].flags.c_contiguous
        arrays[0][...] = values


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bits_read_back_here_and_values_elsewhere(name, dtype):
    values = np.frombuffer(np.random.default_rng(0).bytes(4000), dtype).reshape(-1, 10).copy()
    values[np.isnan(values)] = 0
    limits = np.finfo(dtype)
    values[0] = np.arange(10)
    values[1, :8] = [np.nan, -np.nan, np.inf, -np.inf, -0.0, limits.smallest_subnormal, limits.max, 0.1]
    write(name, values)
    assert read_matrix(name, dtype, pytest.fail).values.tobytes() == values.tobytes()
    np.testing.assert_array_equal(READERS[name](name), values)
    assert os.listdir() == [name]


@pytest.mark.parametrize("shape", [(), (3,), (0, 2), (2, 0), (2, 1, 3)])
def test_npy_has_the_bytes_that_numpy_saves(shape):
    write("a.npy", np.ones(shape, F32))
    np.save("b.npy", np.ones(shape, F32))
    assert Path("a.npy").read_bytes() == Path("b.npy").read_bytes()


@pytest.mark.parametrize(
    ("name", "shape", "text"),
    [
        ("a.csv", (), "1.0\n"),
        ("a.csv", (2,), "1.0\n1.0\n"),
        ("a.csv", (2, 0), ""),
        ("a.mtx", (2,), "%%MatrixMarket matrix array real general\n2 1\n1.0\n1.0\n"),
        ("a.mtx", (0, 2), "%%MatrixMarket matrix array real general\n0 2\n"),
    ],
)
def test_text_holds_nothing_but_the_values(name, shape, text):
    write(name, np.ones(shape, F32))
    assert Path(name).read_bytes() == text.encode()


def test_npy_streams_through_a_map_and_appears_only_at_the_end():
    with open_outputs([("a.npy", (2, 2), F32)]) as arrays:
        assert isinstance(arrays[0], np.memmap)
        assert not os.path.exists("a.npy")
    assert os.listdir() == ["a.npy"]


def test_an_interrupt_leaves_the_folder_as_it_was():
    Path("a.npy").write_text("old")
    with pytest.raises(KeyboardInterrupt), open_outputs([(name, (2, 2), F32) for name in READERS]):
        raise KeyboardInterrupt
    assert os.listdir() == ["a.npy"]
    assert Path("a.npy").read_text() == "old"


def test_a_failed_rename_takes_back_the_earlier_ones():
    Path("a.npy").write_text("old")
    with pytest.raises(OSError, match=r"^a\.csv: "), open_outputs([(name, (2, 2), F32) for name in READERS]):
        os.mkdir("a.csv")
    assert sorted(os.listdir()) == ["a.csv", "a.npy"]
    assert Path("a.npy").read_text() == "old"


def test_a_result_larger_than_the_disk_is_refused_before_the_work():
    with pytest.raises(OSError, match=r"a\.npy: .*256\.0 PiB"), open_outputs([("a.npy", (2**28, 2**28), F32)]):
        pytest.fail("the output was opened")
    assert os.listdir() == []


def test_space_is_reserved_on_file_systems_without_fallocate(monkeypatch):
    def unsupported(*_):
        raise OSError(errno.EOPNOTSUPP, "unsupported")

    monkeypatch.setattr(os, "posix_fallocate", unsupported, raising=False)
    write("a.npy", np.ones(300_000, F32))
    assert read_matrix("a.npy", np.float32, pytest.fail).values.sum() == 300_000


@posix_only
def test_an_output_may_replace_a_mapped_input():
    np.save("a.npy", np.ones(4))
    before = read_matrix("a.npy", np.float64, pytest.fail).values
    write("a.npy", before + 1)
    assert (before.tolist(), np.load("a.npy").tolist()) == ([1] * 4, [2] * 4)


@pytest.mark.parametrize("link", [os.link, pytest.param(os.symlink, marks=posix_only)])
def test_two_names_for_one_file_are_refused(link):
    if link is os.link:
        Path("a.npy").touch()
    link("a.npy", "b.npy")
    with pytest.raises(ValueError, match="same file"), open_outputs([("a.npy", (), F32), ("b.npy", (), F32)]):
        pytest.fail("the outputs were opened")


@posix_only
@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_output_keeps_its_permissions_and_is_private_until_then(name, mode):
    Path(name).write_text("old")
    os.chmod(name, mode)
    with open_outputs([(name, (1, 1), F32)]):
        (temporary,) = set(os.listdir()) - {name}
        assert os.stat(temporary).st_mode & 0o077 == 0
    assert Path(name).read_bytes() != b"old"
    assert os.stat(name).st_mode & 0o777 == mode


@posix_only
def test_a_replaced_output_keeps_its_group():
    Path("a.npy").write_text("old")
    group = 1234 if os.geteuid() == 0 else max(os.getgroups(), default=os.getegid())
    os.chown("a.npy", -1, group)
    write("a.npy", np.ones(1))
    assert os.stat("a.npy").st_gid == group


@posix_only
def test_permissions_follow_the_umask():
    previous = os.umask(0o027)
    try:
        write("a.npy", np.ones(1))
    finally:
        os.umask(previous)
    assert os.stat("a.npy").st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("name", "ndim", "cause"),
    [("a.txt", 2, "suffix"), ("no/a.npy", 2, "no folder"), (".", 2, "is a folder"), ("a.csv", 3, "3 dim")],
)
def test_unusable_outputs_are_refused_early(name, ndim, cause):
    with pytest.raises((ValueError, OSError), match=f"^{name}: .*{cause}"):
        check_output(name, ndim)


def test_an_unwritable_folder_is_refused_early(monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # Permission bits do not bind root.
    with pytest.raises(PermissionError, match="not writable"):
        check_output("a.npy", 2)
