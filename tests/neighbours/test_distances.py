"""sqdist's centre, and its `out`."""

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


@pytest.mark.on_pocl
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
