"""nearest gives the one right answer, which here comes from rational arithmetic."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdgemm import nearest
from sdgemm.neighbours.kernels import METRICS
from tests.support.bits import assert_same_bits, rough
from tests.support.extent import crossed
from tests.support.strategies import LAYOUTS, SPECIALS

every_metric = pytest.mark.parametrize("metric", METRICS)


def exact_sums(term, x, y):
    """Of a quadratic term. A float is a whole number of 2⁻¹⁴⁹, and Python rounds a ratio of integers once."""
    whole = (np.frompyfunc(int, 1, 1)(np.ldexp(np.where(np.isfinite(z), z, 0), 149)) for z in (x, y))
    plain = term(x, y).sum(-1)
    return np.where(np.isfinite(plain), np.asarray(term(*whole).sum(-1) / 2**298, float), plain)


@np.errstate(all="ignore")
def true_values(queries, base, metric):
    x, y = np.float64(queries)[:, None], np.float64(base)[None]
    if metric == "sqeuclidean":
        return exact_sums(lambda p, q: (p - q) ** 2, x, y)
    xy, xx, yy = (exact_sums(np.multiply, *pair) for pair in ((x, y), (x, x), (y, y)))
    if metric == "inner-product":
        return xy
    return np.where(
        np.isnan(xx + yy), np.nan, np.where((xx == 0) | (yy == 0), 1, np.clip(1 - xy / np.sqrt(xx * yy), 0, 2))
    )


def truth(queries, base, k, metric):
    values = true_values(queries, base, metric)
    best = np.argsort(-values if metric == "inner-product" else values, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(values, best, 1), best


def assert_right(found, queries, base, k, metric, get=np.asarray):
    values, indices = truth(queries, base, k, metric)
    assert_same_bits(get(found.indices), indices)
    assert_same_bits(get(found.distances), values)


@np.errstate(over="ignore", invalid="ignore")
def data(kind, rows, width, seed):
    random = np.random.default_rng([seed, rows])
    x = random.standard_normal((rows, width), np.float32)
    pool = np.random.default_rng(seed).standard_normal((3, width), np.float32)
    if kind == "special":
        x.flat[random.integers(x.size, size=6)] = random.choice(SPECIALS, 6)
        x[random.integers(rows)] = 0
    if kind == "spoilt":  # Most rows are zeros of either sign, or hold Inf or NaN.
        x[::4] *= 0
        x[2::8, 0], x[6::8, -1], x[3::4, :2] = np.inf, np.nan, np.copysign(np.inf, x[3::4, :2])
    return {
        "far": x + 10_000,
        "two far clusters": x + np.float32(10_000) * random.choice([-1, 1], (rows, 1)).astype("f4"),
        "duplicates": pool[random.integers(3, size=rows)],
        "one bit apart": np.nextafter(pool[:1], np.sign(x) * np.inf),
        "ties": np.rint(x),
        "mixed units": x * np.logspace(-6, 6, width, dtype="f4"),
        "rough": rough(rows, width, seed=seed),
        "tiny": np.ldexp(x, -75),
        "subnormal": np.ldexp(x, -140),
        "huge": np.ldexp(x, 100),
        "whole range": np.ldexp(x, random.integers(-150, 125, x.shape)),
    }.get(kind, x)


KINDS = ["normal", "far", "two far clusters", "duplicates", "one bit apart", "ties", "rough", "special", "tiny"]
KINDS += ["subnormal", "huge", "whole range", "spoilt", "mixed units"]


@pytest.mark.on_pocl("on-device-subnormal-inner-product")
@every_metric
@pytest.mark.parametrize("values", KINDS)
def test_each_kind_of_data_in_many_blocks(kind, metric, values):
    queries, base = data(values, 5, 19, 0), data(values, 150, 19, 0)
    found = nearest(kind.put(queries), kind.put(base), 7, metric=metric, **kind.options | {"memory_limit": 1_070_000})
    assert_right(found, queries, base, 7, metric, kind.get)


@every_metric
@given(
    values=st.sampled_from(KINDS),
    rows=st.sampled_from([70, 600, 17, 1]),
    width=st.sampled_from([5, 33, 1, 16]),
    share=st.sampled_from([0, 0.03, 0.3, 1]),
    layout=st.sampled_from(list(LAYOUTS)),
    seed=st.integers(0, 1000),
)
def test_any_data_layout_and_k(device, metric, values, rows, width, share, layout, seed):
    queries, base, k = data(values, 2, width, seed), data(values, rows, width, seed), max(1, int(share * rows))
    found = nearest(LAYOUTS[layout](queries), LAYOUTS[layout](base), k, metric=metric, device=device)
    assert_right(found, queries, base, k, metric)


@pytest.mark.parametrize(("metric", "order"), crossed(METRICS, ["ever nearer", "shuffled"]))
def test_a_large_search(kind, metric, order):
    """float64 picks a few rows more than are wanted, and rational arithmetic decides among those."""
    queries, base = data("normal", 1100, 40, 1) / 8 + 1, data("normal", 9000, 40, 2)
    if order == "ever nearer":
        base = base[np.argsort(-truth_in_float64(queries[:1], base, metric)[0])]
    distances, indices = map(
        kind.get, nearest(kind.put(queries), kind.put(base), 10, metric=metric, **kind.options | {"memory_limit": None})
    )
    rough_values = truth_in_float64(queries, base, metric)
    likely = np.argpartition(rough_values, 14)[:, :14]
    likely = np.take_along_axis(likely, np.argsort(np.take_along_axis(rough_values, likely, 1)), 1)
    assert np.array_equal(indices, likely[:, :10])
    for query in (0, 549, 1099):
        assert_same_bits(distances[query], truth(queries[[query]], base[likely[query]], 10, metric)[0][0])


@pytest.mark.parametrize(("metric", "values"), crossed(METRICS, ["normal", "ties", "special", "spoilt"]))
@pytest.mark.parametrize("k", [1, 9])
def test_one_query_in_a_long_base(device, metric, values, k):
    base = data(values, 9000, 3, 2)
    for query in data(values, 8, 3, 1)[:: 2 if values == "spoilt" else 8, None]:
        assert_right(nearest(query, base, k, metric=metric, device=device), query, base, k, metric)


@pytest.mark.parametrize("width", [2, 40])
def test_cosines_are_right_with_either_filter(device, width):
    """A CPU keeps the filter's products in float64 only for narrow rows."""
    for values in KINDS:
        queries, base = data(values, 2, width, 0), data(values, 100, width, 0)
        assert_right(nearest(queries, base, 3, metric="cosine", device=device), queries, base, 3, "cosine")


def truth_in_float64(queries, base, metric):
    x, y = np.float64(queries), np.float64(base)
    norms = (y * y).sum(1)
    return {"sqeuclidean": norms - 2 * x @ y.T, "inner-product": -x @ y.T, "cosine": -x @ y.T / np.sqrt(norms)}[metric]


def test_rows_longer_than_a_segment(device):
    queries, base = rough(2, 4200), rough(9, 4200, seed=1)
    assert_right(nearest(queries, base, 3, device=device), queries, base, 3, "sqeuclidean")


@pytest.mark.parametrize("dtype", ["float16", "int8", "bool", ml_dtypes.bfloat16])
def test_narrow_types(device, dtype):
    queries, base = (data("ties", 4, 9, 0) * 3).astype(dtype), (data("ties", 50, 9, 1) * 3).astype(dtype)
    assert_right(nearest(queries, base, 5, device=device), np.float32(queries), base, 5, "sqeuclidean")


def test_working_memory_does_not_grow_with_a_mapped_base(tmp_path):
    base = np.lib.format.open_memmap(tmp_path / "base.npy", "w+", "f2", (300_000, 32))
    base[:] = data("normal", 300_000, 32, 0)
    queries = np.float32(base[[7, 299_999]])
    nearest(queries, base[:100], device="cpu")
    tracemalloc.start()
    try:
        found = nearest(queries, base, device="cpu", memory_limit=4 << 20)
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()
    assert (found.indices.tolist(), found.distances.tolist()) == ([[7], [299_999]], [[0], [0]])


@pytest.mark.needs("dask.array")
@every_metric
@pytest.mark.parametrize("values", ["duplicates", "special"])
def test_a_dask_base(metric, values):
    import dask.array as da

    queries, base = data(values, 5, 6, 0), data(values, 100, 6, 0)
    for given_queries in (queries, da.from_array(queries, (2, 4))):
        found = nearest(given_queries, da.from_array(base, ((3, 3, 44, 50), (4, 2))), 7, metric=metric, device="cpu")
        assert_right(found, queries, base, 7, metric, lambda x: x.compute())


def test_no_queries_and_lists():
    assert nearest(np.ones((0, 2), "f4"), np.ones((3, 2), "f4"), 2).indices.shape == (0, 2)
    assert nearest([[0, 0]], [[3, 4], [1, 0]], 2).distances.tolist() == [[1, 25]]


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "k is 4, and base has 3 rows. Pass k=3 or less", lambda x: nearest(x, x, 4)),
        (ValueError, "k is 0", lambda x: nearest(x, x, 0)),
        (TypeError, r"base has dtype float64.*base.astype\(numpy.float32\)", lambda x: nearest(x, np.float64(x))),
        (ValueError, "rows of length 2, and base of length 1", lambda x: nearest(x, x[:, :1])),
        (ValueError, r"base has shape \(2,\)", lambda x: nearest(x, x[0])),
        (ValueError, "metric is 'l2'", lambda x: nearest(x, x, metric="l2")),
    ],
)
def test_refusals(error, message, call):
    with pytest.raises(error, match=message):
        call(np.ones((3, 2), "f4"))


def test_the_suggested_memory_limit_works(device):
    x = data("normal", 300, 500, 0)
    with pytest.raises(MemoryError) as refusal:
        nearest(x, x, memory_limit=1000, device=device)
    limit = int(str(refusal.value).split("memory_limit=")[1].split()[0])
    assert nearest(x, x, memory_limit=limit, device=device).indices.ravel().tolist() == list(range(300))


@pytest.mark.needs("h5py", "pandas")
def test_a_store_and_a_table(tmp_path):
    import h5py
    import pandas

    queries, base = data("far", 4, 3, 0), data("far", 5000, 3, 1)
    expected = nearest(queries, base, 3)
    with h5py.File(tmp_path / "base.h5", "w") as file:
        found = nearest(pandas.DataFrame(queries), file.create_dataset("base", data=base), 3, memory_limit=1_200_000)
    assert_same_bits(np.stack(found), np.stack(expected))
    with pytest.raises(ValueError, match="columns"):
        nearest(pandas.DataFrame(queries, columns=list("abc")), pandas.DataFrame(base, columns=list("acb")))
