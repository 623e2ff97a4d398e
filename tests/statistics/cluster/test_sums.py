"""sum and mean of Dask arrays are lazy and have one machine's bits, and Dask data takes weights from the host."""

import numpy as np
import pytest

import sdgemm
from tests.statistics.test_sums import temperatures, with_holes
from tests.support.bits import assert_same_bits, rough
from tests.support.needs import need

dask, da = need("dask"), need("dask.array")
pytestmark = pytest.mark.usefixtures("synchronous_dask")


@pytest.mark.parametrize("budget", ["128MiB", "256B"])
@pytest.mark.parametrize(
    ("shape", "chunks"),
    [
        ((7, 9, 11), (3, -1, -1)),
        ((7, 9, 11), ((1, 0, 6), 4, (10, 1))),
        ((70_000, 3), (30_001, 2)),
        ((2, 1, 9000), (1, 1, 2500)),
        ((0, 3), -1),
        ((), ()),
    ],
    ids=str,
)
def test_any_chunks_give_the_same_bits(shape, chunks, budget):
    x, weights = with_holes(*shape), rough(*shape[1:], dtype="f8")
    with dask.config.set({"array.chunk-size": budget}):
        for axis in (None, (), *([0, -1, (0, -1)] if shape else [])):
            for function, keywords in [(sdgemm.mean, {"weights": weights, "missing": "skip"}), (sdgemm.mean, {})]:
                lazy = function(da.from_array(x, chunks), axis, **keywords)
                assert_same_bits(lazy.compute(), function(x, axis, **keywords))
        lazy = sdgemm.sum(da.from_array(x, chunks), weights=weights, missing="skip")
        assert_same_bits(lazy.compute(), sdgemm.sum(x, weights=weights, missing="skip"))


def test_an_xarray_that_dask_backs_stays_lazy_and_labelled():
    xr, t = need("xarray"), temperatures().rename(None)
    weights = (t.lon + 1) * np.cos(np.deg2rad(t.lat))
    chunked = t.chunk(time=4, lon=5)
    for x, w in [(chunked, weights), (chunked, weights.chunk(lat=2)), (t, weights.chunk())]:
        with dask.config.set(scheduler=lambda *_, **__: pytest.fail("It was computed.")):
            lazy = sdgemm.mean(x, ("lat", "lon"), weights=w, missing="skip")
        assert isinstance(lazy.data, da.Array)
        xr.testing.assert_identical(lazy.compute(), sdgemm.mean(t, ("lat", "lon"), weights=weights, missing="skip"))


def test_a_mean_over_time_streams_its_maps():
    x, held = da.random.default_rng(0).random((200, 30, 40), np.float32, chunks=(5, -1, -1)), []
    with dask.config.set({"array.chunk-size": "64KiB"}):
        lazy = sdgemm.mean(x, 0, missing="skip")

    def note(key, result, graph, state, worker):
        held.append(sum(getattr(value, "nbytes", 0) for value in state["cache"].values()))

    with need("dask.callbacks").Callback(posttask=note):
        lazy.compute()
    assert max(held) < x.nbytes / 8


def test_a_store_beside_dask_weights_is_read_only_later(tmp_path):
    with need("h5py").File(tmp_path / "x.h5", "w") as file:
        file["x"] = np.zeros((4, 3), "f4")
        lazy = sdgemm.sum(file["x"], weights=da.ones(3))
        file["x"][...] = 1
        assert lazy.compute() == 12


@pytest.mark.parametrize("function", [sdgemm.gram, sdgemm.cov, sdgemm.corr])
def test_dask_data_takes_weights_from_the_host(function):
    x, weights = rough(5000, 3), np.arange(5000)
    for given in (weights, weights.tolist()):
        assert_same_bits(function(da.from_array(x, 1700), weights=given).compute(), function(x, weights=weights))
