"""Data in files, or yet to be computed, is read block by block and gives the bits of the same data in memory."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sdgemm
from sdgemm import blas
from sdgemm.arrays.source import Source, fetch
from sdgemm.arrays.tables import readable
from tests.support.bits import assert_same_bits, rough
from tests.support.memory import peak_of
from tests.support.needs import need

TALL, SQUARE = rough(9000, 5), rough(150, 150) / 4096 + np.eye(150, dtype="f4")


@pytest.fixture(params=["hdf5", "zarr", "xarray file", "xarray dask"])
def store(request, tmp_path):
    """Puts an array in a store, in chunks that no block lines up with."""
    paths = (tmp_path / str(number) for number in count())

    def make(values, chunk=5000):
        path, chunks = next(paths), [min(length // 2 + 1, chunk) for length in values.shape]
        if request.param == "hdf5":
            file = need("h5py").File(path, "w")
            request.addfinalizer(file.close)
            return file.create_dataset("x", data=values, chunks=tuple(chunks))
        if request.param == "zarr":
            return need("zarr").create_array(path, data=values, chunks=tuple(chunks))
        xr = need("xarray")
        need("zarr")
        xr.DataArray(values, name="x").to_zarr(path, consolidated=False, encoding={"x": {"chunks": tuple(chunks)}})
        if request.param == "xarray dask":
            need("dask")
        return xr.open_zarr(path, consolidated=False, chunks={} if request.param == "xarray dask" else None)["x"]

    return make


class Counted(Source):
    def __init__(self, values, by_columns=False):
        super().__init__(values.shape, values.dtype, by_columns)
        self.values, self.elements_read = values, 0

    def read_into(self, target, slices):
        assert self.values[slices].shape == target.shape
        target[...] = self.values[slices]
        self.elements_read += target.size


def running_gram(x, weights=None, **keywords):
    running = sdgemm.Gram(x.shape[1], **keywords)
    running.update(x, weights)
    running.update(x, weights)
    return running.result()


CALLS = {
    "gram": (sdgemm.gram, TALL),
    "weighted": (lambda x, w, **keywords: sdgemm.gram(x, weights=w, **keywords), TALL, rough(9000, dtype="f8")),
    "cov": (sdgemm.cov, TALL + 100),
    "Gram": (running_gram, TALL, rough(9000)),
    "sqdist": (sdgemm.sqdist, TALL + 1e4, TALL[:7] + 1e4),
    "matmul": (sdgemm.matmul, TALL, rough(5, 3, dtype="f2")),
    "vector": (sdgemm.matmul, rough(9000), TALL),
    "batch": (sdgemm.matmul, rough(3, 2, 20, 6), rough(2, 6, 4, dtype="c8")),
    "merged batch": (sdgemm.matmul, rough(3, 20, 6), rough(6, 4)),
    "rounded": (lambda x, **keywords: sdgemm.gram(x, mode="correctly-rounded", **keywords), TALL),
    "syr2k": (lambda a, b, **keywords: blas.syr2k(a, b, trans="t", **keywords).cd, TALL, TALL[::-1]),
    "symm": (lambda a, b, **keywords: blas.symm(a, b, **keywords).cd, SQUARE, rough(150, 3)),
    "trmm": (lambda a, b, **keywords: blas.trmm(a, b, **keywords).cd, SQUARE, rough(150, 3)),
    "trsm": (lambda a, b, **keywords: blas.trsm(a, b, **keywords).cd, SQUARE, rough(150, 3)),
}


@pytest.mark.parametrize("name", CALLS)
def test_stores_give_the_bits_of_memory(store, cpu, name):
    function, *arrays = CALLS[name]
    assert_same_bits(function(*map(store, arrays), device=cpu), function(*arrays, device=cpu))


@pytest.mark.parametrize("name", CALLS)
def test_blocks_of_any_size_on_any_device(device, name):
    function, *arrays = CALLS[name]
    expected = function(*arrays, device=device)
    for by_columns, limit in ((False, None), (True, 1 << 20), (False, 400_000)):
        limit = limit and limit * (4 if device.kind == "gpu" else 1)
        sources = (Counted(x, by_columns) for x in arrays)
        assert_same_bits(function(*sources, device=device, memory_limit=limit), expected)


@pytest.mark.parametrize("name", CALLS)
def test_blocks_reach_a_device_with_memory_of_its_own(cpu, name):
    function, *arrays = CALLS[name]
    apart = replace(cpu, shares_host_memory=False)
    assert_same_bits(function(*map(Counted, arrays), device=apart, memory_limit=1 << 20), function(*arrays, device=cpu))


@pytest.mark.slow
def test_a_store_is_not_loaded_whole(store, cpu):
    x, limit = rough(200_000, 16), 4 << 20
    stored = store(x, chunk=1500)  # zarr decodes ten chunks at once, in memory of its own.
    for function in (sdgemm.cov, lambda x, **keywords: sdgemm.matmul(np.broadcast_to(1.0, 200_000), x, **keywords)):
        result, peak = peak_of(lambda function=function: function(stored, device=cpu, memory_limit=limit), cpu)
        assert_same_bits(result, function(x))
        assert peak < limit < x.nbytes / 3


@pytest.mark.parametrize(("function", "passes"), [(sdgemm.gram, 1), (sdgemm.cov, 2), (running_gram, 2)])
def test_each_pass_reads_the_data_once(cpu, function, passes):
    x = Counted(rough(50_000, 8))
    function(x, device=cpu, memory_limit=2 << 20)
    assert passes <= x.elements_read / x.values.size < passes + 0.001


def test_rows_of_a_store(store):
    x = readable("x", store(TALL))
    assert (x.shape, x.dtype) == (TALL.shape, TALL.dtype)
    for rows in (slice(4000, 5000), slice(8990, 9999), slice(7, 7)):
        assert_same_bits(x[rows], TALL[rows])


def test_integers_are_exact_or_refused(store):
    values = np.array([[1, 2**24 + 1], [3, 2**53 - 1]])
    assert_same_bits(sdgemm.gram(store(values)), sdgemm.gram(values.astype("f8")))
    with pytest.raises(ValueError, match="x holds the integer 9007199254740993"):
        sdgemm.gram(store(values + 2))


@pytest.mark.needs("h5py")
def test_hdf5_types(tmp_path):
    import h5py

    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["swapped"], file["wide"], file["text"] = TALL.astype(">f4"), TALL[:9].astype("f8"), [[b"1"]]
        file["enum"] = np.zeros((2, 2), h5py.enum_dtype({"red": 0}, "i1"))
        assert_same_bits(sdgemm.gram(file["swapped"]), sdgemm.gram(TALL))
        assert_same_bits(sdgemm.sqdist(file["wide"].astype("f4")), sdgemm.sqdist(TALL[:9]))
        for name in ("text", "enum"):
            with pytest.raises(TypeError, match="x has type"):
                sdgemm.gram(file[name])
        with pytest.raises(TypeError, match="Pass one of its datasets"):
            sdgemm.gram(file)


def test_a_store_may_itself_multiply(cpu):
    """As the tasks of a Dask-backed array may."""

    class Computed(Counted):
        def read_into(self, target, slices):
            target[...] = sdgemm.matmul(self.values[slices].astype(">f4"), Counted(np.eye(5, dtype="f4")), device=cpu)
            sdgemm.gram(TALL.astype(">f4"), device=cpu)

    assert_same_bits(sdgemm.gram(Computed(TALL), device=cpu), sdgemm.gram(TALL))


@given(st.data(), st.booleans())
def test_any_view_can_be_fetched(data, by_columns):
    source = Counted(rough(9, 9, 9), by_columns)
    moves = np.array(data.draw(st.lists(st.tuples(*[st.integers(-1, 1)] * 3).filter(any), min_size=2, max_size=2)))
    target, own = np.empty((2, 4), "f4"), np.array(source.layout.strides)
    fetch(target, source, int(own.sum()) * 4, (moves @ own).tolist())
    assert target.tolist() == [[source.values[*(4 + i * moves[0] + j * moves[1])] for j in range(4)] for i in range(2)]
