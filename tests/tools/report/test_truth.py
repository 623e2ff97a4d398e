"""The ground truth is exact."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdgemm.tools.report import truth
from sdgemm.tools.report.truth import distance, exact_dot, exact_wide_dot, nearest

floats = st.floats(width=32, allow_nan=False, allow_infinity=False)


def _plain_mpmath(x, y):
    with mpmath.workprec(700):  # Products lie between 2^-298 and 2^256.
        return mpmath.fdot(x.tolist(), y.tolist())


def _sum_of(*terms):
    return exact_dot(np.array(terms, np.float32), np.ones(len(terms), np.float32))


@given(st.lists(st.tuples(floats, floats), max_size=40))
def test_equals_plain_mpmath_on_any_floats(pairs):
    x, y = np.array(pairs, np.float32).reshape(-1, 2).T
    assert exact_dot(x, y) == _plain_mpmath(x, y)


@pytest.mark.parametrize("exponents", [(0, 1), (-160, 120)])
def test_equals_plain_mpmath_across_chunks_and_spans(monkeypatch, exponents):
    monkeypatch.setattr(truth, "_SPAN", 40_000)
    random = np.random.default_rng(0)
    x, y = np.ldexp(random.standard_normal((2, 45_001)), random.integers(*exponents, (2, 45_001))).astype(np.float32)
    assert exact_dot(x, y.astype(">f4")) == _plain_mpmath(x, y)


@given(st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), max_size=20))
def test_the_wide_dot_equals_plain_mpmath_on_any_doubles(pairs):
    x, y = np.array(pairs).reshape(-1, 2).T
    with mpmath.workprec(4300):  # Products lie between 2^-2148 and 2^2048.
        expected = mpmath.fdot(x.tolist(), y.tolist())
    assert exact_wide_dot(x, y) == expected


def test_the_wide_dots_fullest_bin_does_not_round():
    k, widest = 2 * truth._CHUNK + 3, 2**53 - 1
    assert int(exact_wide_dot(*np.full((2, k), float(widest)))) == k * widest**2


def test_the_fullest_bin_does_not_round():
    k, widest = truth._SPAN + 3, 2**24 - 1
    x = np.broadcast_to(np.float32(widest), k)
    assert int(exact_dot(x, x)) == k * widest**2


def test_the_global_precision_neither_matters_nor_changes():
    with mpmath.workprec(5):
        total = _sum_of(2.0**100, 12345.0)
        assert int(distance(1.0, total)) == 2**100 + 12344
        assert nearest(_sum_of(12345.0, 2.0**-90), np.float64) == 12345
        assert mpmath.mp.prec == 5


@pytest.mark.parametrize("terms", [(np.nan,), (1, np.inf), (np.inf, -np.inf)])
def test_what_is_not_finite_is_refused(terms):
    with pytest.raises(ValueError, match="NaN or Inf"):
        _sum_of(*terms)


def test_float64_is_refused():
    with pytest.raises(ValueError, match="float32 vectors"):
        exact_dot(np.ones(2), np.ones(2))


@pytest.mark.parametrize(
    ("terms", "dtype", "expected"),
    [
        ((1, 2.0**-24), np.float32, 1),
        ((1, 2.0**-24, 2.0**-100), np.float32, 1 + Fraction(1, 2**23)),
        ((-1, -3 * 2.0**-24, 2.0**-100), np.float32, -1 - Fraction(1, 2**23)),
        ((3e38, 3e38), np.float32, np.inf),
        ((1, 2.0**-53), np.float64, 1),
        ((1, 2.0**-53, 2.0**-140), np.float64, 1 + Fraction(1, 2**52)),
    ],
)
def test_nearest_rounds_once(terms, dtype, expected):
    assert nearest(_sum_of(*terms), dtype) == expected
