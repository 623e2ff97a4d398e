"""sqdist's centre, and its `out`."""

import numpy as np
import pytest

from sdgemm import sqdist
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
