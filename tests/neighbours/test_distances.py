"""sqdist has the reference's bits, keeps its digits far from the origin, and writes to `out`."""

import numpy as np
import pytest

from sdgemm import reference, sqdist
from tests.support.bits import assert_same_bits, rough


@pytest.mark.parametrize("offset", [10_000, -3e6])
def test_data_far_from_the_origin_keeps_nearly_all_its_digits(kind, offset):
    x, y = (np.float32(np.random.default_rng(rows).standard_normal((rows, 70)) + offset) for rows in (40, 90))
    y[5], y[6] = 0, x[3]  # An outlier does not move the centre.
    expected = np.sum((np.float64(x)[:, None] - y) ** 2, axis=-1)
    np.testing.assert_allclose(kind.get(sqdist(kind.put(x), kind.put(y), **kind.options)), expected, rtol=1e-13)


@pytest.mark.on_pocl("in-blocks")
def test_out(kind):
    x, out = rough(20, 5), kind.put(np.full((20, 20), np.nan).T)
    assert sqdist(kind.put(x), out=out, **kind.options) is out
    assert_same_bits(kind.get(out), sqdist(x, device="cpu"))


def test_an_out_that_does_not_fit_is_refused():
    with pytest.raises(TypeError, match=r"out has dtype float32.*float64 array of shape \(3, 3\)"):
        sqdist(rough(3, 2), out=rough(3, 3))
    with pytest.raises(ValueError, match=r"shape \(3, 2\)"):
        sqdist(rough(3, 2), out=np.zeros((3, 2)))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtypes", [("f4", "f4"), ("f2", "f2"), ("f4", "f2")])
def test_pairs_that_are_summed_directly_have_the_references_bits(device, order, dtypes):
    """Two tight clusters, and rows with Inf and NaN."""
    rows = rough(24, 39) / 2**10
    rows[:12, 9], rows[12:, 9] = -60_000, 60_000
    rows[3, 5], rows[4, 38], rows[5, 0], rows[6, 0], rows[7, 0] = np.nan, np.nan, np.inf, np.inf, -np.inf
    x, y = (np.asarray(rows, dtype, order=order) for dtype in dtypes)
    assert_same_bits(sqdist(x, y, device=device), reference.sqdist(x, y))


@pytest.mark.parametrize("share", [0.05, 0.6])
def test_rows_with_inf_are_nan_apart_only_where_they_share_one(device, share):
    random, x = np.random.default_rng(0), rough(70, 40)
    is_infinite = random.random(x.shape) < share
    x[is_infinite] = np.copysign(np.inf, x[is_infinite])
    y = np.vstack([x, -x])
    assert_same_bits(sqdist(x, y, device=device), reference.sqdist(x, y))


@pytest.mark.on_pocl("on-device")
def test_rows_of_several_segments_have_the_references_bits(kind):
    x = rough(17, 8300) + np.float32(1000) * (np.arange(8300, dtype="f4") % 2)
    assert_same_bits(
        kind.get(sqdist(kind.put(x[:2]), kind.put(x), **kind.options | {"memory_limit": None})),
        reference.sqdist(x[:2], x),
    )


@pytest.mark.parametrize(
    ("m", "n", "k", "offset"), [(50, 31, 70, 1e6), (16, 47, 9, 1e3), (14, 3, 7, 1e5), (15, 2, 4203, 1), (20, 20, 0, 0)]
)
def test_sqdist(kind, m, n, k, offset):
    x, y = rough(m, k), rough(n, k, seed=1)
    x[:, ::2] += np.float32(offset)
    y[:, ::2] += np.float32(offset)
    y[0], y[1] = x[0], x[1] * (1 + rough(k) * 2**-24)  # These are summed directly.
    if m > 15:
        x[3, :1], x[6, 2:3], y[4, 2:3] = np.nan, np.inf, -np.inf
    assert_same_bits(kind.get(sqdist(kind.put(x), kind.put(y), **kind.options)), reference.sqdist(x, y))
    assert_same_bits(kind.get(sqdist(kind.put(x), **kind.options)), reference.sqdist(x))


@pytest.mark.parametrize(("offset", "length"), [(0, 70), (1e3, 70), (1e6, 3), (1, 4500)])
def test_every_distance_has_seven_right_digits(kind, offset, length):
    x = (np.random.default_rng(0).standard_normal((60, length)) + offset).astype("f4")
    y = x[:45].copy()
    y[1:20, -1] = np.nextafter(y[1:20, -1], np.float32(np.inf))
    y[20:] *= 1 + np.logspace(-7, -1, 25, dtype="f4")[:, None]
    for other in (y, None):
        result = kind.get(sqdist(kind.put(x), other if other is None else kind.put(other), **kind.options))
        exact = np.array([((row.astype("f8") - (x if other is None else y)) ** 2).sum(axis=1) for row in x])
        assert (abs(result - exact) <= 1e-7 * exact).all()
        assert result[0, 0] == 0
    assert_same_bits(result, result.T)


def test_distances_between_more_rows_than_the_limit_has_norms_for(device):
    x = rough(5000, 4)
    assert_same_bits(sqdist(x, x[:20], device=device, memory_limit=200_000), sqdist(x, x[:20], device=device))
