"""Reading .npy, .npz and .safetensors."""

import os
import pickle
import tracemalloc
import zipfile
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import psutil
import pytest
import scipy.sparse

from sdgemm import matmul, reference
from sdgemm.tools.files import read_matrix
from tests.support.bits import assert_same_bits, rough
from tests.support.needs import posix_only


def save_file(tensors, path):
    from safetensors import numpy  # It does not load under wine, where the rest of this module runs.

    numpy.save_file(tensors, path)


VALUES = np.arange(6).reshape(2, 3)
SAVERS = {
    "a.npy": np.save,
    "a.npz": np.savez_compressed,
    "a.safetensors": lambda path, array: save_file({"w": array}, path),
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(spec, dtype=np.float32):
    return read_matrix(spec, dtype, pytest.fail).values


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "f2", "i1", ">u2", "?"])
def test_npy_that_float32_holds_is_mapped_as_it_is(dtype, order):
    saved = VALUES.astype(dtype, order=order)
    np.save("a.npy", saved)
    array = read("a.npy")
    assert isinstance(array, np.memmap)
    assert (array.dtype, array.strides, array.tolist()) == (saved.dtype, saved.strides, saved.tolist())


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "f4", "i8", "u4"])
def test_npy_is_mapped_as_it_is_where_float64_is_taken(dtype):
    np.save("a.npy", VALUES.astype(dtype))
    array = read("a.npy", np.float64)
    assert isinstance(array, np.memmap)
    assert (array.dtype, array.tolist()) == (dtype, VALUES.tolist())


def test_safetensors_bfloat16_is_mapped():
    save_file({"a": np.ones(3), "b": VALUES.astype(ml_dtypes.bfloat16)}, "a.safetensors")
    array = read_matrix("a.safetensors:b", np.float32, pytest.fail, keep_bfloat16=True).values
    assert isinstance(array, np.memmap)
    assert matmul(array, array.T).tolist() == (VALUES @ VALUES.T).tolist()


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_every_short_float_of_safetensors_is_read_as_ml_dtypes_reads_it(dtype):
    size = np.dtype(dtype).itemsize
    values = np.arange(256**size, dtype=f"u{size}").view(dtype).reshape(16, -1)
    save_file({"a": values}, "a.safetensors")
    for precision in (np.float32, np.float64):
        assert_same_bits(read("a.safetensors", precision), values.astype(np.float32))


@pytest.mark.parametrize("mode", ["float-product", "double-product"])
def test_multiply_takes_bfloat16_safetensors_in_every_place(run_command, mode):
    a = rough(5, 5).astype(ml_dtypes.bfloat16)
    save_file({"a": a}, "a.safetensors")
    line = f"multiply a.safetensors a.safetensors --trans-a --beta 2 --cd-in a.safetensors --mode {mode} --cd cd.npy"
    assert run_command(line) == (0, "", "")
    assert_same_bits(np.load("cd.npy"), reference.sdgemm(a.T, a, 1, 2, a.astype(float), mode=mode)[0])


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("shape", [(), (3,), (0, 2), (2, 1, 3)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_shapes_are_kept(name, shape, dtype):
    SAVERS[name](name, np.full(shape, 2, dtype))
    np.testing.assert_array_equal(read(name, dtype), np.full(shape, 2, dtype), strict=True)


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("values", [[0.1, 1e-60, 0.5, np.nan, -np.inf], [2**24 + 1, 2**63 - 1, 2**24, -(2**63), 0]])
def test_one_note_counts_the_values_that_rounding_changes(name, values):
    SAVERS[name](name, np.array(values))
    notes = []
    array = read_matrix(name, np.float32, notes.append).values
    np.testing.assert_array_equal(array, np.array(values).astype(np.float32), strict=True)
    assert notes == [f"{name}: rounded 2 of 5 values to float32"]


@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_rounding_needs_no_second_whole_array(name):
    saved = np.zeros((2000, 2000), ">f8", order="F")
    saved[1999, 3] = 5
    SAVERS[name](name, saved)
    tracemalloc.start()
    array = read(name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.9 * array.nbytes
    assert np.array_equal(array, saved)


def test_overflow_is_refused_with_its_place():
    np.save("a.npy", np.array([[1, 1e39], [2, 3]], order="F"))
    with pytest.raises(ValueError, match=r"a\.npy: element \[0, 1\]: 1e\+39 is too large for float32"):
        read("a.npy")


def test_an_archive_of_several_arrays_needs_a_name_and_lists_them():
    np.savez("a.npz", x=VALUES, **{"y:0": VALUES.T})
    assert read("a.npz:y:0").tolist() == VALUES.T.tolist()
    for spec in ("a.npz", "a.npz:z"):
        with pytest.raises(ValueError, match="FILE:NAME with one of 'x', 'y:0'"):
            read(spec)


@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
@pytest.mark.parametrize(
    ("dtype", "cause"),
    [(object, "pickled"), (complex, "complex"), (str, "not real"), (ml_dtypes.bfloat16, "bfloat16")],
)
def test_other_types_are_refused_by_name(name, dtype, cause):
    SAVERS[name](name, VALUES.astype(dtype))
    with pytest.raises(ValueError, match=cause):
        read(name)


def test_a_pickle_is_refused_whatever_its_name(tmp_path):
    (tmp_path / "a.npy").write_bytes(pickle.dumps(VALUES))
    with pytest.raises(ValueError, match="pickles are never loaded"):
        read("a.npy")


def test_a_sparse_archive_is_refused_by_name():
    scipy.sparse.save_npz("a.npz", scipy.sparse.csr_array(VALUES))
    with pytest.raises(ValueError, match="sparse"):
        read("a.npz")


def test_a_second_array_in_one_npy_is_not_ignored():
    with open("a.npy", "wb") as stream:
        np.save(stream, VALUES)
        np.save(stream, VALUES)
    with pytest.raises(ValueError, match="bytes follow"):
        read("a.npy")


@pytest.mark.parametrize("name", SAVERS)
def test_every_truncation_is_refused_in_one_line(name):
    SAVERS[name](name, VALUES.astype(np.float32))
    for size in reversed(range(os.path.getsize(name))):
        os.truncate(name, size)
        with pytest.raises(ValueError, match=rf"^{name}: [^\n]+$"):
            read(name)


@pytest.mark.parametrize("name", SAVERS)
def test_a_damaged_byte_raises_nothing_but_a_one_line_refusal(tmp_path, name):
    SAVERS[name](name, VALUES.astype(np.float32))
    whole = (tmp_path / name).read_bytes()
    messages = []
    for index, byte in enumerate(whole):
        (tmp_path / name).write_bytes(whole[:index] + bytes([byte ^ 0x55]) + whole[index + 1 :])
        try:
            read(name)
        except (ValueError, OSError) as error:
            messages.append(str(error))
    assert messages
    assert all(message.startswith(f"{name}: ") and "\n" not in message for message in messages)


def test_a_header_that_claims_more_than_the_file_holds_is_refused():
    with open("a.npy", "wb") as stream:
        header = {"descr": "<f4", "fortran_order": False, "shape": (2**40, 2**40)}
        np.lib.format.write_array_header_1_0(stream, header)
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.write("a.npy")
    for name in ("a.npy", "a.npz"):
        with pytest.raises(ValueError, match="truncated"):
            read(name)


def test_only_what_must_be_loaded_needs_memory(monkeypatch):
    np.save("a.npy", np.ones(1024, np.float32))
    np.savez("a.npz", np.ones(1024, np.float32))
    np.savetxt("a.csv", np.ones(1024))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100))
    assert read("a.npy").sum() == 1024
    for name in ("a.npz", "a.csv"):
        with pytest.raises(MemoryError, match=rf"{name}: .*4\.0 KiB"):
            read(name)


def test_a_missing_file_and_a_folder_are_named():
    with pytest.raises(FileNotFoundError, match=r"^a\.npz:x: (No such file|File not found)"):
        read("a.npz:x")
    with pytest.raises(ValueError, match="folder"):
        read(".")


@posix_only
def test_a_pipe_is_refused_without_waiting():
    os.mkfifo("a.csv")
    with pytest.raises(ValueError, match="pipe"):
        read("a.csv")
