"""Moments, against rational arithmetic."""

import pickle
from fractions import Fraction
from itertools import pairwise, product
from pathlib import Path

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sdgemm import Moments, gram
from sdgemm.statistics import moments as module
from sdgemm.statistics.exact_moments import MergedSums
from tests.support.bits import assert_same_bits, rough

STATISTICS = ("mean", "gram", "cov", "corr")


def assert_true(moments, x, get=np.asarray, copies=1, ddof=1):
    """`moments` has seen each row of x so many times."""
    whole = np.array([[int(Fraction(float(value)) * 2**149) for value in row] for row in x], object)
    rows, sums, products = len(x) * copies, whole.sum(axis=0) * copies, whole.T @ whole * copies
    comoments = rows * products - np.outer(sums, sums)
    assert moments.count == rows
    assert_same_bits(get(moments.mean()), (sums / (rows << 149)).astype(float))  # int / int rounds once.
    assert_same_bits(get(moments.gram()), (products / (1 << 298)).astype(float))
    assert_same_bits(get(moments.cov(ddof)), (comoments / (rows * (rows - ddof) << 298)).astype(float))
    r = get(moments.corr())
    with mpmath.workprec(200):
        for i, j in product(range(len(r)), repeat=2):
            if both := comoments[i, i] * comoments[j, j]:
                true = comoments[i, j] / mpmath.sqrt(both)
                assert abs(r[i, j] - true) <= 0.501 * np.spacing(abs(float(true)))
            else:
                assert np.isnan(r[i, j])


def assert_alike(first, second):
    for name in STATISTICS:
        assert_same_bits(getattr(first, name)(), getattr(second, name)())


@pytest.mark.on_pocl("on-device-300-40")
@pytest.mark.parametrize(("rows", "columns"), [(9000, 5), (300, 40), (2, 1)])
def test_results_are_the_true_ones_at_any_offset(kind, rows, columns):
    x = rough(rows, columns)
    x[:, ::2] += np.float32(1e5)
    moments = Moments(columns, **kind.options)
    for piece in np.array_split(x, 3):
        assert moments.update(kind.put(piece)) is moments
    assert_true(moments, x, kind.get)
    assert_true(pickle.loads(pickle.dumps(moments)), x)


@pytest.mark.on_pocl
def test_long_narrow_data_whose_slices_are_exact_only_in_places(device):
    x = np.random.default_rng(0).integers(-99, 99, (25_000, 3)).astype("f4")
    x[5000:9000, 0], x[-100:, 2] = np.exp(8 * rough(4000) % 40), 1e-30
    assert_true(Moments(3, device=device).update(x), x)
    x[20_000, 0], x[[10, 24_000], 1] = np.inf, (np.inf, -np.inf)
    assert_same_bits(Moments(3, device=device).update(x).mean()[:2], np.array([np.inf, np.nan]))


@pytest.mark.parametrize("order", "CF")
def test_heavy_tails_beside_plain_columns(order):
    x = np.random.default_rng(0).standard_normal((4500, 19), np.float32)
    x[:, 1::3], x[:, 2::6] = x[:, 1::3] ** 3, np.exp(8 * x[:, 2::6])
    assert_true(Moments(19).update(np.asarray(x, order=order)), x)


_FINITE = st.floats(width=32, allow_nan=False, allow_infinity=False)
_SHAPES = st.tuples(st.integers(2, 9), st.integers(1, 3))


@given(arrays("f4", _SHAPES, elements=_FINITE), st.integers(0, 49), st.integers(0, 1))
def test_any_floats_and_any_number_of_merges(device, x, doublings, ddof):
    moments = Moments(x.shape[1], device=device).update(x)
    for _ in range(doublings):
        moments += moments
    assert_true(moments, x, copies=1 << doublings, ddof=ddof)


def test_the_most_rows_of_the_largest_and_smallest_floats(device):
    most, least = np.finfo("f4").max, np.finfo("f4").smallest_subnormal
    x = np.float32([[most, -most, least, most], [most, most, 0, least]])
    moments = Moments(4, device=device).update(x)
    for _ in range(52):
        moments += moments
    assert_true(moments, x, copies=2**52, ddof=3)
    with pytest.raises(OverflowError, match="counts up to"):
        moments.update(x)
    assert moments.count == 2**53


@pytest.mark.parametrize("last", [0, 2.0**-149, -(2.0**-149)])
@pytest.mark.parametrize("ulps", [1, 3])
def test_a_mean_at_or_beside_a_tie(device, ulps, last):
    x = np.float32([[2.0**101], [2.0**100], [3 * ulps * 2.0**47], [last], [0], [0]])
    assert_true(Moments(1, device=device).update(x), x)


@pytest.mark.parametrize("rows", [2, 3, 4, 64])
def test_ties_zeros_and_cancellation_between_many_columns(device, rows):
    x = np.random.default_rng(rows).standard_normal((rows, 40), np.float32)
    x[:, :6], x[:, 6:12], x[:, 12:15] = x[:, :6] > 0, x[:, 6:12] + 2**23, np.exp(20 * x[:, 12:15].clip(-4, 4))
    x[:, 15], x[:, 16] = 0.1, -x[:, 17]
    assert_true(Moments(40, device=device).update(x), x)


def test_small_updates_are_copied_and_summed_together(kind, monkeypatch):
    x, routines, call = rough(150, 12), [], module.call
    monkeypatch.setattr(module, "call", lambda routine, *rest: routines.append(routine) or call(routine, *rest))
    moments, reused = Moments(12, **kind.options), np.empty((1, 12), "f4")
    for row in x:
        reused[0] = row
        moments.update(kind.put(reused))
    reused[0] = np.nan
    assert_true(moments, x, kind.get)
    assert routines.count(MergedSums()) == (149 if "memory_limit" in kind.options else 4)  # A low limit holds none.


def test_rows_that_are_held_back_reach_merges_pickles_and_other_kinds(kind):
    x = rough(60, 4)

    def holding():
        return Moments(4, **kind.options).update(kind.put(x[:3])).update(kind.put(x[3:5]))

    assert pickle.dumps(holding()) == pickle.dumps(Moments(4, **kind.options).update(kind.put(x[:5])))
    assert_true(holding() + holding(), x[:5], kind.get, copies=2)
    assert_true(holding().update(kind.put(x[5:])), x, kind.get)
    assert_true(holding().update(x[5:]), x)
    assert_true(holding().update(x[5:7]), x[:7])
    with pytest.raises(ValueError, match="rows of 4 columns"):
        holding().update(kind.put(x[:2, :3].copy()))


@given(st.lists(st.integers(0, 5000), max_size=4), st.integers(0, 9))
def test_no_bit_depends_on_the_order_the_pieces_or_the_merges(cuts, seed):
    x = rough(5000, 3) + np.float32(1000)
    shuffled = np.random.default_rng(seed).permutation(x)
    parts = [Moments(3).update(shuffled[a:b]) for a, b in pairwise([0, *sorted(cuts), len(x)])]
    total, whole = sum(parts, Moments(3)), Moments(3).update(x)
    assert_alike(total, whole)
    assert pickle.dumps(total) == pickle.dumps(whole)
    assert sum(part.count for part in parts) == len(x)


def test_wide_and_long_data_has_the_correctly_rounded_gram(device):
    x = np.random.default_rng(0).standard_normal((20_000, 130), "f4")
    moments = Moments(130, device=device).update(x)
    assert_same_bits(moments.gram(), gram(x, mode="correctly-rounded", device="native:0"))
    assert_alike(moments, Moments(130, device="native:0", memory_limit=2_000_000).update(x))


@pytest.mark.parametrize("dtype", ["f2", "i1", "u2", "?", ">f4"])
def test_narrow_and_swapped_types(dtype):
    x = (abs(rough(50, 3)) % 100 // 2).astype(dtype)
    assert_true(Moments(3).update(np.asfortranarray(x)), x)


def test_nan_and_inf_spoil_only_their_own_columns(kind):
    x = rough(5000, 6)
    x[7, 1], x[4500, 3], x[0, 4], x[4999, 4] = np.nan, -np.inf, np.inf, -np.inf
    moments = Moments(6, **kind.options).update(kind.put(x[:100])).update(kind.put(x[100:]))
    good, clean = [0, 2, 5], Moments(3).update(x[:, [0, 2, 5]])
    assert_same_bits(kind.get(moments.mean())[[1, 3, 4, *good]], [np.nan, -np.inf, np.nan, *clean.mean()])
    assert_same_bits(kind.get(moments.gram()), gram(x, mode="correctly-rounded"))
    for name in ("cov", "corr"):
        expected = np.full((6, 6), np.nan)
        expected[np.ix_(good, good)] = getattr(clean, name)()
        assert_same_bits(kind.get(getattr(moments, name)()), expected)


def test_rows_of_different_kinds_meet(kind):
    x = rough(90, 3)
    theirs, ours = Moments(3, **kind.options).update(kind.put(x[:30])), Moments(3).update(x[30:60])
    assert_true(theirs + ours, x[:60], kind.get)
    assert_true(ours + theirs, x[:60])
    assert_true(Moments(3, device="cpu") + theirs, x[:30], kind.get)
    assert_true(ours.update(kind.put(x[60:])), x[30:], kind.get)
    assert_true(theirs.update(x[30:].tolist()), x)


@pytest.mark.needs("dask.array")
def test_dask_arrays():
    import dask
    import dask.array as da

    x = rough(9000, 4) + np.float32(1e4)
    with dask.config.set({"array.chunk-size": "30KiB"}):
        moments = Moments(4).update(x[:10]).update(da.from_array(x[10:], (700, 3))).update(da.from_array(x[:0]))
    assert moments.count == len(x)
    assert_alike(moments, Moments(4).update(x))
    with pytest.raises(ValueError, match="rows of 4 columns"):
        moments.update(da.from_array(x.T))


def test_no_rows_and_no_columns():
    empty = pickle.loads(pickle.dumps(Moments(2).update(np.ones((0, 2), "f4"))))
    assert (empty.count, empty.gram().tolist()) == (0, [[0, 0], [0, 0]])
    narrow = Moments(0).update(np.ones((3, 0), "f4"))
    narrow = pickle.loads(pickle.dumps(narrow + narrow))
    assert (narrow.count, narrow.mean().shape, narrow.cov().shape) == (6, (0,), (0, 0))


@pytest.mark.parametrize("version", [1, 2])
def test_stored_moments_still_open(version):
    moments = pickle.loads((Path(__file__).parent / f"moments_format_{version}.pickle").read_bytes())
    x = (np.arange(300, dtype="f4").reshape(-1, 3) ** 2 % 101 - 60) / np.float32(7)
    assert_true(moments.update(x[60:]), x)
    with pytest.raises(ValueError, match="stored in format 3"):
        moments.__setstate__(moments.__getstate__() | {"format_version": 3})


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (MemoryError, "n_columns is 1000000, .* use cov or Gram", lambda x: Moments(10**6)),
        (ValueError, "n_columns is -1", lambda x: Moments(-1)),
        (TypeError, "float64, and Moments sums float32", lambda x: Moments(2).update(x.astype("f8"))),
        (TypeError, "Pass real data", lambda x: Moments(2).update(x * 1j)),
        (ValueError, "rows of 3 columns", lambda x: Moments(3).update(x)),
        (ValueError, "Pass a matrix", lambda x: Moments(2).update(x[None])),
        (ValueError, r"shape \(2,\). Pass rows of 2 columns", lambda x: Moments(2).update(x[0])),
        (ValueError, "has no rows", lambda x: Moments(2).mean()),
        (ValueError, "3 rows and ddof is 3", lambda x: Moments(2).update(x).cov(3)),
        (ValueError, "ddof is -1", lambda x: Moments(2).update(x).cov(-1)),
        (ValueError, "2 and 3 columns", lambda x: Moments(2) + Moments(3)),
        (TypeError, "unsupported operand", lambda x: Moments(2) + 1),
    ],
)
def test_refusals(error, message, call):
    with pytest.raises(error, match=message):
        call(np.ones((3, 2), "f4"))
