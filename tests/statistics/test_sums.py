"""sum and mean have the reference's bits in any layout, memory and place, and numpy's meaning."""

import tracemalloc
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pytest

import sdgemm
from sdgemm import reference
from tests.support.bits import assert_same_bits, rough, signed
from tests.support.needs import need

NAN, INF = np.nan, np.inf


def with_holes(*shape):
    x = rough(*shape)
    return np.where(x > 200, np.float32(NAN), x)


def check(x, axis, weights=None, missing="propagate", **options):
    for name in ("sum", "mean"):
        expected = getattr(reference, name)(x, axis, weights=weights, missing=missing)
        assert_same_bits(getattr(sdgemm, name)(x, axis, weights=weights, missing=missing, **options), expected)


def in_order(x, order):
    """Return a copy whose axes lie in memory in that order."""
    return x.transpose(order).copy().transpose(np.argsort(order))


@pytest.mark.parametrize("axis", [axes for count in range(4) for axes in combinations(range(3), count)], ids=str)
def test_bits_do_not_depend_on_memory_order(axis, cpu):
    x = with_holes(9, 43, 37)
    for weights in (None, rough(43, 1, dtype="f8"), rough(37), rough(9, 1, 1), rough(9, 43, 37, seed=1)):
        expected = reference.mean(x, axis, weights=weights, missing="skip")
        for y in (*(in_order(x, order) for order in permutations(range(3))), x[::-1, :, ::-1].copy()[::-1, :, ::-1]):
            assert_same_bits(sdgemm.mean(y, axis, weights=weights, missing="skip", device=cpu), expected)
        check(rough(9, 43, 37), axis, weights, device=cpu)


@pytest.mark.on_pocl
def test_every_device_and_kind_gives_the_same_bits(kind):
    x, weights = with_holes(5, 4200, 11), rough(4200, 1, dtype="f8")
    for axis in (1, (0, 2), (1, 2)):
        result = sdgemm.mean(kind.put(x), axis, weights=kind.put(weights), missing="skip", **kind.options)
        assert_same_bits(kind.get(result), sdgemm.mean(x, axis, weights=weights, missing="skip", device="native:0"))
        assert_same_bits(kind.get(sdgemm.sum(kind.put(x), axis, **kind.options)), reference.sum(x, axis))


def test_a_sum_that_needs_no_working_memory_runs_through_opencl(opencl_device):
    assert sdgemm.sum(np.float32([1, 2, 3]), device=opencl_device) == 6


def test_the_gpus_launches_give_the_same_bits(opencl_cpu):
    check(with_holes(70, 3, 37), (0, 2), rough(3, 37), "skip", device=replace(opencl_cpu, kind="gpu"))


@pytest.mark.parametrize("shape", [(4097,), (70_000,), (17 * 4096 + 3, 3), (3, 40_000), (2100, 9), (9, 2100)], ids=str)
def test_long_axes_follow_the_order_at_any_thread_count(shape, cpu):
    x = with_holes(*shape)
    for axis in (*range(x.ndim), None):
        for threads in (1, 3):
            check(x, axis, None, "skip", device=replace(cpu, compute_units=threads))


def test_a_vectors_sum_has_the_bits_of_matmul():
    x, weights = rough(300_000), rough(300_000, seed=1, dtype="f8")
    assert_same_bits(sdgemm.sum(x), sdgemm.matmul(x, np.ones_like(x)))
    assert_same_bits(sdgemm.sum(x, weights=weights), sdgemm.matmul(x, weights))
    assert_same_bits(sdgemm.sum(x[:, None], weights=weights[:, None]), sdgemm.matmul(x, weights))


@pytest.mark.parametrize("shape", [(70_000, 2), (2, 9000, 3), (30, 40, 50, 2), (3, 2, 2, 3, 2, 2, 200)], ids=str)
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_memory_limit_changes_no_bits(shape, order):
    x, weights = with_holes(*shape).copy(order), rough(*shape[1:], dtype="f8")
    for y in (x, x.astype(">f4")):
        for axis in (None, 0, -1, (0, -1), (1,), ()):
            for function in (sdgemm.sum, sdgemm.mean):
                limited = function(y, axis, weights=weights, missing="skip", memory_limit=250_000)
                assert_same_bits(limited, function(x, axis, weights=weights, missing="skip"))


def test_working_memory_does_not_grow_with_the_data(cpu):
    x = np.broadcast_to(np.float32([1, 2]), (1 << 22, 2))
    sdgemm.mean(x[:9], missing="skip", device=cpu)
    tracemalloc.start()
    try:
        assert sdgemm.mean(x, missing="skip", device=cpu, memory_limit=4 << 20) == 1.5
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "i8", "f2", "f8"])
def test_every_real_type_is_summed_in_float64(dtype):
    x = signed(150, 131).astype(dtype)
    for axis in (0, 1):
        assert_same_bits(sdgemm.sum(x, axis), x.sum(axis, "f8"))
        assert_same_bits(sdgemm.sum(x[::2, ::2], axis, weights=x[::2, ::2]), (x[::2, ::2].astype("f8") ** 2).sum(axis))


@pytest.mark.parametrize(
    ("x", "weights", "missing", "total", "mean"),
    [
        ([], None, "propagate", 0, NAN),
        ([NAN, NAN], None, "skip", 0, NAN),
        ([NAN, 1], None, "propagate", NAN, NAN),
        ([INF, NAN, 1], None, "skip", INF, INF),
        ([INF, -INF], None, "skip", NAN, NAN),
        ([NAN, INF, 3], [0, 0, 2], "propagate", 6, 3),
        ([1, 3], [NAN, 1], "skip", NAN, NAN),
        ([NAN, 3], [NAN, 1], "skip", 3, 3),
        ([1, 3], [-1, 3], "propagate", 8, 4),
        ([1, 3], [-1, 1], "propagate", 2, NAN),
        ([1, 3], 2, "propagate", 8, 2),
        ([-0.0], None, "propagate", 0, 0),
        ([-1e-200], [1e-200], "propagate", 0, 0),
        (2.5, None, "propagate", 2.5, 2.5),
    ],
)
def test_corner_cases_are_as_documented(x, weights, missing, total, mean):
    for library in (sdgemm, reference):
        assert_same_bits(library.sum(x, weights=weights, missing=missing), np.float64(total))
        assert_same_bits(library.mean(x, weights=weights, missing=missing), np.float64(mean))


def test_results_have_numpys_shapes():
    for shape in ((0, 3), (2, 0, 3), (1, 1), (2, 1, 3)):
        for axis in (None, 0, -1, (), (-1, 0), np.int64(1)):
            assert_same_bits(sdgemm.sum(np.ones(shape, "f4"), axis), np.ones(shape).sum(axis))
    assert type(sdgemm.mean([1, 2])) is np.float64


@pytest.mark.parametrize(
    ("keywords", "error", "text"),
    [
        ({"axis": 2}, np.exceptions.AxisError, "axis has 2, and x has 2 dimensions"),
        ({"axis": (0, -2)}, ValueError, "axis 0 more than once"),
        ({"axis": "time"}, TypeError, "axis is 'time'"),
        ({"axis": True}, TypeError, "axis is True"),
        ({"weights": [1, 2]}, ValueError, r"weights has shape \(2,\)"),
        ({"weights": np.ones((1, 2, 3))}, ValueError, "does not broadcast"),
        ({"weights": [1j]}, TypeError, "Pass real weights"),
        ({"missing": "pairwise"}, ValueError, "missing"),
        ({"x": [1j]}, TypeError, "x.real and x.imag"),
        ({"x": [2**53 + 1]}, ValueError, "float64 would round"),
        ({"x": np.ma.ones(3)}, TypeError, "masked array.* missing=.skip"),
    ],
)
def test_bad_arguments_are_named(keywords, error, text):
    with pytest.raises(error, match=text):
        sdgemm.sum(**{"x": np.ones((2, 3))} | keywords)


def test_a_star_import_leaves_the_builtin_sum_alone():
    names = {}
    exec("from sdgemm import *", names)
    assert "mean" in names
    assert "sum" not in names
    assert "sum" in dir(sdgemm)


def temperatures():
    xr = need("xarray")
    coordinates = {"time": np.arange(6), "lat": np.linspace(-80, 80, 9), "lon": np.arange(9), "height": 2.0}
    t = xr.DataArray(with_holes(6, 9, 9), coordinates, ("time", "lat", "lon"), "t", {"units": "K"})
    return t.assign_coords(month=("time", list("JFMAMJ")), basin=(("lat", "lon"), np.eye(9)))


@pytest.mark.parametrize("dims", [("lat", "lon"), "time", None, ("lon", "time")], ids=str)
def test_xarray_keeps_its_labels_and_pairs_weights_by_name(dims):
    xr, t = need("xarray"), temperatures()
    for weights in (np.cos(np.deg2rad(t.lat)), (t.lon + 1) * (t.lat + 90), t.height):
        result = sdgemm.mean(t, dims, weights=weights, missing="skip")
        xr.testing.assert_allclose(result, t.astype("f8").weighted(weights).mean(dims), rtol=1e-11)
        assert (result.name, result.attrs) == ("t", {"units": "K"})


def test_xarray_weights_that_disagree_are_refused():
    t = temperatures()
    for weights, text in [
        (t.lat[::-1], "Along 'lat', x and weights have different labels"),
        (t.lat[:1], "x has length 9 and weights has 1"),
        (t.lat.rename(lat="latitude"), "weights has the dimension 'latitude'"),
    ]:
        with pytest.raises(ValueError, match=text):
            sdgemm.mean(t, weights=weights)
    with pytest.raises(ValueError, match="axis has 'depth'"):
        sdgemm.mean(t, "depth")
    with pytest.raises(TypeError, match="one of its variables"):
        sdgemm.mean(t.to_dataset(), "time")


def test_pandas_keeps_its_labels_and_pairs_weights_by_them():
    pd = need("pandas")
    frame = pd.DataFrame({"a": [1.0, NAN], "b": [3, 5]}, index=["p", "q"])
    pd.testing.assert_series_equal(sdgemm.mean(frame, "index", missing="skip"), frame.mean())
    pd.testing.assert_frame_equal(sdgemm.sum(frame, ()), frame.astype("f8"))
    for axis, weights in enumerate([frame.b, frame.loc["p"]]):
        expected = frame.mul(weights, axis=axis).sum(axis=axis)
        pd.testing.assert_series_equal(sdgemm.sum(frame, axis, weights=weights, missing="skip"), expected)
        with pytest.raises(ValueError, match="different labels"):
            sdgemm.sum(frame, axis, weights=weights[::-1])


def test_a_store_is_read_once_in_few_blocks(tmp_path, monkeypatch):
    h5py, x, sizes = need("h5py"), with_holes(300, 20, 30), []
    read = h5py.Dataset.__getitem__
    monkeypatch.setattr(h5py.Dataset, "__getitem__", lambda *given: sizes.append((y := read(*given)).size) or y)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["x"] = x
        for axis in (0, (1, 2), None):
            sizes.clear()
            result = sdgemm.mean(file["x"], axis, missing="skip", memory_limit=2 << 20)
            assert_same_bits(result, reference.mean(x, axis, missing="skip"))
            assert sum(sizes) == x.size
            assert len(sizes) < 40
