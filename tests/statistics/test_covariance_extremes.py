"""cov and corr where matrix products alone would lose digits, against rational arithmetic."""

from fractions import Fraction
from itertools import product

import mpmath
import numpy as np
import pytest

from sdgemm import corr, cov, reference
from sdgemm.arrays import open_arrays
from tests.support.bits import assert_same_bits
from tests.support.kinds import OnDevice
from tests.support.needs import need

PAIRWISE = {"missing": "pairwise"}


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def with_fill_values(rows, columns, fill, dtype="f8"):
    """Each column has the fill value in one row, in which every other column is missing."""
    x = normal(rows, columns, seed=columns) + 3
    x[-columns:] = np.where(np.eye(columns), fill, np.nan)
    return x.astype(dtype)


def with_unweighted_rows(rows, held, **keywords):
    x, weights = normal(rows, 3), abs(normal(rows, seed=1))
    x[:, 2] = 0.1
    x[::7], weights[::7] = held, 0
    return {"x": x, "weights": weights, **keywords}


def _cases(rows):
    x, w = normal(rows, 3) + np.array([0, 5, -1e6]), abs(normal(rows, seed=1))
    for fill, dtype in (1e20, "f4"), (9999999, "f4"), (-9999, "f8"), (1e300, "f8"):
        yield f"fill {fill}", {"x": with_fill_values(rows, 4, fill, dtype), **PAIRWISE}
    filled = with_fill_values(rows, 5, 1e20)
    yield "fill, weights and y", {"x": filled[:, :2].copy(), "y": filled[:, 2:].astype("f4"), "weights": w, **PAIRWISE}
    for held, missing in product((np.nan, np.inf, 1e300), ("propagate", "pairwise")):
        yield f"weight 0 on {held}, {missing}", with_unweighted_rows(rows, held, missing=missing)
    for scale in (1e-320, 1e-162, 1e-158, 1e153, 1e160, 1e300):
        yield f"data at {scale}", {"x": x * scale}
    yield "the largest numbers", {"x": np.tanh(normal(rows, 2)) * 1.79e308}
    yield "columns at many scales", {"x": x * [1e-300, 1, 1e290], "y": x[::-1] * [1e300, 1e-310, 1], **PAIRWISE}
    yield "tiny, with a mean of 0", {"x": np.resize([[1e-170, 0, 1e100], [-1e-170, 0, -1e100]], (rows, 3))}
    yield "a few ulps", {"x": 1e16 + 2 * (normal(rows, 2) > 0)}
    for scale in (1e-320, 1e-170, 1e200, 1e307):
        yield f"weights at {scale}", {"x": x.astype("f4"), "weights": w * scale}
    yield "tiny weights on tiny data", {"x": x * 1e-100, "weights": w * 1e-120, **PAIRWISE}
    yield (
        "a huge weight on a missing value",
        {"x": np.vstack([x[1:], [1, np.nan, np.nan]]), "weights": np.append(w[1:], 1e200), **PAIRWISE},
    )
    yield "one dominant weight", {"x": x, "weights": np.append(w[1:], 1e25)}
    yield (
        "one light row varies",
        {"x": np.vstack([np.full((rows - 1, 2), 0.1), [5, 7]]), "weights": np.append(w[1:], 1e-70)},
    )
    spread = 10.0 ** np.resize([-300, 0, 300, 300, 150], rows)
    yield "weights at many scales", {"x": normal(rows, 2) / np.sqrt(spread)[:, None], "weights": spread}


CASES = dict(_cases(40))
LONG_CASES = dict(_cases(70_000))  # They have two levels of groups.
LONG = ["fill, weights and y", "weight 0 on nan, propagate", "data at 1e-162", "weights at 1e+200"]


def true_moments(x, y, weights, pairwise):
    """The covariances of x with y, x with x and y with y, over the rows that count."""
    rows = np.column_stack([x, y, weights])
    rows = rows[(weights != 0) & ~(np.isnan(rows).any(axis=1) & pairwise)]
    x, y, w = np.array([[int(Fraction(value) * 2**1074) for value in row] for row in rows.tolist()], object).T
    total, divisor = w.sum(), (w.sum() ** 2 - (w * w).sum()) << 2 * 1074
    sums = (total * (w * p * q).sum() - (w * p).sum() * (w * q).sum() for p, q in ((x, y), (x, x), (y, y)))
    return [mpmath.mpf(value) / divisor for value in sums]


def assert_true(case, tolerance):
    c, r, x = cov(**case), corr(**case), case["x"]
    for i, j in np.ndindex(c.shape):
        pair = x[:, i], case.get("y", x)[:, j], case.get("weights", np.ones(len(x)))
        xy, xx, yy = true_moments(*pair, case.get("missing") == "pairwise")
        size = mpmath.sqrt(xx * yy)
        if abs(xy) > np.finfo(float).max:
            assert c[i, j] == mpmath.sign(xy) * np.inf
        else:
            assert abs(c[i, j] - xy) <= tolerance * size + 5e-324
        assert abs(r[i, j] - xy / size) <= tolerance if size else np.isnan(r[i, j])


@pytest.mark.parametrize("name", CASES)
def test_results_are_true(name):
    assert_true(CASES[name], 4e-15)


@pytest.mark.parametrize("name", ["fill 1e+20", "one dominant weight", "weights at many scales"])
def test_results_are_true_over_several_segments(name):
    case = dict(_cases(8200))[name]
    assert_true(case | {"x": case["x"][:, :2]}, 1e-13)


def test_known_answers():
    a, b = np.array([1.1, 2.3, 3.2, 4.7, 6.1, 1e20]), np.array([2.2, 1.3, 5.1, 3.4, 8.9, np.nan])
    for a[-1] in (1e20, 9999999, np.inf):
        assert cov(a, b, **PAIRWISE) == pytest.approx(4.817, rel=1e-15)
        assert corr(a, b, **PAIRWISE) == pytest.approx(0.81658538, rel=1e-8)
    assert cov([[1], [3], [np.nan]], weights=[1, 1, 0]) == 2
    assert np.isnan(cov([1, 3], weights=[0, 0]))
    assert np.isnan(cov([1, 3], weights=[0.1, 0]))
    assert cov([1, 3], weights=[1e-200, 0], ddof=0) == 0
    assert cov(np.repeat([1e12, 1e12 + 1], 4096), ddof=0) == 0.25  # Each segment is constant.


def converted(case, put):
    return {name: put(x) if isinstance(x, np.ndarray) else x for name, x in case.items()}


@pytest.mark.parametrize("name", CASES)
def test_the_bits_are_the_references(kind, name):
    for routine, restated in (cov, reference.cov), (corr, reference.corr):
        result = kind.get(routine(**converted(CASES[name], kind.put), **kind.options))
        assert_same_bits(result, restated(**CASES[name]))


@pytest.mark.slow
def test_opencl_gives_the_same_bits(opencl_device):
    for case in LONG_CASES["fill, weights and y"], CASES["weights at many scales"], CASES["data at 1e-320"]:
        assert_same_bits(corr(**case, device=opencl_device), corr(**case, device="native:0"))


def test_segments_are_joined_in_the_references_order():
    case = {"x": with_fill_values(70_000, 2, 1e20), "weights": abs(normal(70_000)), **PAIRWISE}
    for ddof in (0, 2):
        assert_same_bits(cov(**case, ddof=ddof), reference.cov(**case, ddof=ddof))


@pytest.mark.parametrize("name", LONG)
def test_the_bits_do_not_depend_on_the_memory_limit(kind, name):
    for routine, limit in (cov, None), (corr, 600_000):
        result = routine(**converted(LONG_CASES[name], kind.put), **kind.options | {"memory_limit": limit})
        assert_same_bits(kind.get(result), routine(**LONG_CASES[name], device="native:0"))


def test_summaries_that_do_not_fit_are_made_a_tile_and_a_level_at_a_time(kind, monkeypatch):
    case = LONG_CASES["fill 1e+20"]
    expected = cov(**case)
    monkeypatch.setattr("sdgemm.statistics.recomputation._MOST_SUMMARY_BYTES", 2000)
    result = cov(**converted(case, kind.put), **kind.options | {"memory_limit": 3_333_333})  # Its plans are its own.
    assert_same_bits(kind.get(result), expected)


@pytest.mark.needs("zarr")
@pytest.mark.parametrize("name", LONG)
def test_stores_give_the_same_bits(name):
    import zarr

    stored = converted(LONG_CASES[name], zarr.array)
    assert_same_bits(cov(**stored, memory_limit=4_000_000), cov(**LONG_CASES[name]))


@pytest.mark.needs("dask.array")
@pytest.mark.parametrize(("name", "budget"), [*zip(LONG, ["200KiB", "70KiB", "8MiB", "1MiB"], strict=True)])
def test_dask_arrays_give_the_same_bits(name, budget):
    import dask
    import dask.array as da

    lazy = converted(LONG_CASES[name], lambda x: da.from_array(x, (30_000, 2)[: x.ndim]))
    for routine in (cov, corr):
        with dask.config.set({"array.chunk-size": budget}):
            result = routine(**lazy)
        assert_same_bits(result.compute(scheduler="synchronous"), routine(**LONG_CASES[name]))


@pytest.mark.parametrize(("scale", "passes"), [(1, 2), (1e-170, 3)])
def test_dask_reads_the_data_a_third_time_only_for_doubtful_results(scale, passes):
    da, reads = need("dask.array"), []
    x = normal(100, 4) * [scale, 0, np.nan, 1]  # Neither a constant column nor one with NaN is doubtful.

    def read(block):
        reads.append(block.shape)
        return block

    lazy = da.from_array(x, (50, 4)).map_blocks(read, meta=x[:0])
    assert_same_bits(corr(lazy).compute(scheduler="synchronous"), corr(x))
    assert reads.count((50, 4)) == 2 * passes


@pytest.mark.slow
def test_device_arrays_are_recomputed_in_the_one_call(opencl_device):
    kind, case = OnDevice(opencl_device), LONG_CASES["fill, weights and y"]
    assert_same_bits(kind.get(corr(**converted(case, kind.put))), corr(**case, device="native:0"))
    assert np.isnan(kind.get(corr(**converted(case | {"weights": -case["weights"]}, kind.put)))).all()


@pytest.mark.parametrize(("routine", "missing"), list(product((cov, corr), ("propagate", "pairwise"))))
def test_a_negative_weight_is_refused_or_on_a_device_gives_nan(kind, routine, missing):
    x, weights = normal(5000, 2), np.ones(5000)
    x[4500], weights[4500] = np.nan if missing == "pairwise" else 1, -0.1
    given = converted({"x": x, "weights": weights, "missing": missing}, kind.put) | kind.options
    if open_arrays({"x": given["x"]}, None).stream is None:  # It is in host memory.
        with pytest.raises(ValueError, match=r"weights has negative values\. Pass"):
            routine(**given)
    else:
        assert np.isnan(kind.get(routine(**given))).all()


@pytest.mark.needs("dask.array")
def test_a_negative_weight_in_a_dask_array_is_refused_when_it_is_computed():
    import dask.array as da

    lazy = cov(da.from_array(normal(3)), weights=da.from_array(np.array([1, 1, -0.1])))
    with pytest.raises(ValueError, match="weights has negative values"):
        lazy.compute(scheduler="synchronous")


@pytest.mark.parametrize("weight", [np.nan, np.inf])
def test_a_weight_that_is_not_finite_makes_every_result_nan(kind, weight):
    result = cov(kind.put(normal(3, 2)), weights=kind.put(np.array([1, 2, weight])), **kind.options)
    assert np.isnan(kind.get(result)).all()
