"""`cholesky` has the reference's bits and LAPACK's backward error, and reads one triangle."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError
from threadpoolctl import threadpool_limits

from sdgemm import gram, reference
from sdgemm.linalg import cholesky, solve
from tests.support.bits import assert_same_bits, rough


def definite(size):
    return gram(rough(size + 9, size))


@pytest.mark.parametrize(("size", "upper", "dtype"), [(1, False, "f8"), (70, True, "f4"), (139, False, "f8")])
def test_cholesky_has_the_reference_bits_whatever_the_other_triangle_holds(kind, size, upper, dtype):
    a = definite(size).astype(dtype)
    expected = reference.cholesky(a, upper=upper)
    a[~np.tri(size, dtype=bool).T if upper else ~np.tri(size, dtype=bool)] = np.nan
    assert_same_bits(kind.get(cholesky(kind.put(a), upper=upper, device=kind.options.get("device"))), expected)


@pytest.mark.parametrize("scale", [1, 2.0**-900, 2.0**990])
def test_the_backward_error_is_within_the_classical_bound(scale):
    a = definite(300)
    lower = cholesky(a * scale) / np.sqrt(scale)
    assert (abs(lower @ lower.T - a) <= 301 * 2.0**-53 * (abs(lower) @ abs(lower.T))).all()
    assert np.linalg.norm(lower @ lower.T - a) <= 1e-15 * np.linalg.norm(a)


def test_neither_threads_nor_the_triangle_change_a_bit():
    a, b = definite(400), rough(400, 3)
    with threadpool_limits(1):
        upper, x = cholesky(a, upper=True), solve(a, b)
    assert_same_bits(cholesky(a), upper.T)
    assert_same_bits(solve(a, b), x)
    assert_same_bits(a, definite(400))


def test_empty_and_integer_matrices_are_taken():
    assert cholesky(np.empty((0, 0))).shape == (0, 0)
    assert cholesky(np.array([[4, 0, 2], [0, 0, 0], [2, 0, 10]])[::2, ::2]).tolist() == [[2, 0], [1, 3]]


@pytest.mark.parametrize(
    ("place", "value", "error", "message"),
    [
        ((80, 80), 0, LinAlgError, "pivot of column 80 is not positive"),
        ((99, 3), 1e200, LinAlgError, "pivot of column 99 is not positive"),
        ((99, 3), np.nan, ValueError, r"a\[99, 3\] is NaN or Inf"),
        ((99, 99), np.inf, ValueError, r"a\[99, 99\] is NaN or Inf"),
    ],
)
def test_the_element_at_fault_is_named(place, value, error, message):
    a = np.eye(100)
    a[place] = value
    with pytest.raises(error, match=message):
        cholesky(a)
