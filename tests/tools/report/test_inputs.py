"""The built-in inputs are what the report says that they are."""

import numpy as np
import pytest

from sdgemm.tools.report.cases import CONDITIONED_DEPTH, CONDITIONS
from sdgemm.tools.report.inputs import FAMILIES, Source, conditioned_dot
from sdgemm.tools.report.truth import exact_dot


def _draw(family, seed=0):
    return Source(seed, family).fill((100_001,), FAMILIES[family].draw).astype(np.float64)


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_dot_product_has_the_condition_number_asked_for(condition):
    for seed in range(8):
        x, y = conditioned_dot(Source(seed, "test"), CONDITIONED_DEPTH, float(condition))
        assert float(exact_dot(abs(x), abs(y)) / abs(exact_dot(x, y))) == pytest.approx(condition, rel=1e-3)
        products = abs(x.astype(np.float64) * y)
        assert 2.0**-126 < products[products > 0].min() <= products.max() < 2.0**100


@pytest.mark.parametrize("family", FAMILIES)
def test_the_seed_decides_the_values(family):
    assert (_draw(family) == _draw(family)).all()
    assert (_draw(family) != _draw(family, seed=1)).mean() > 0.99


@pytest.mark.parametrize(
    ("family", "mean", "variance"), [("uniform positive", 0.5, 1 / 12), ("normal", 0, 1), ("large offset", 10_000, 1)]
)
def test_families_have_their_mean_and_variance(family, mean, variance):
    values = _draw(family)
    assert (values.mean(), values.var()) == pytest.approx((mean, variance), abs=0.02)


@pytest.mark.parametrize(("family", "low", "high"), [("wide exponents", -40, 41), ("subnormal products", -76, -63)])
def test_families_fill_their_range_of_exponents(family, low, high):
    values = _draw(family)
    assert np.log2([abs(values).min(), abs(values).max()]) == pytest.approx([low, high], abs=0.01)
    assert (values < 0).mean() == pytest.approx(0.5, abs=0.01)
