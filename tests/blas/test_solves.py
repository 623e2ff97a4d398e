"""Triangular solves have the reference's bits, and one solve's float64 result can be the next one's operand."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from sdgemm import blas, reference
from tests.support.bits import assert_same_bits, rough


def triangle(size, dtype, uplo, diag):
    """NaN stands wherever the matrix must not be read."""
    a = (rough(size, size, dtype=dtype) / 4096 + np.diag(1 + abs(rough(size)))).astype(dtype)
    unread = np.tri(size, k=-(diag != "unit"), dtype=bool)
    a[unread if uplo == "upper" else unread.T] = np.nan
    return a


@pytest.mark.parametrize(
    ("types", "size", "side", "uplo", "trans", "diag"),
    [
        (("f4", "f4"), 200, "left", "upper", "n", "non-unit"),
        (("f4", "f8"), 130, "left", "lower", "n", "unit"),
        (("f8", "f4"), 65, "right", "upper", "n", "non-unit"),
        (("f4", "f4"), 70, "right", "upper", "t", "unit"),
        (("c8", "c8"), 70, "left", "lower", "c", "non-unit"),
        (("c16", "f4"), 67, "right", "lower", "c", "unit"),
        (("f4", "c8"), 9, "left", "upper", "c", "non-unit"),
    ],
    ids=str,
)
def test_trsm(kind, types, size, side, uplo, trans, diag):
    a, b = triangle(size, types[0], uplo, diag), rough(size, 11, dtype=types[1])
    b[:, 0] = -0.0
    b, flags = b if side == "left" else b.T.copy(), {"side": side, "uplo": uplo, "trans": trans, "diag": diag}
    alpha = 0.3 - 2j if "c" in a.dtype.kind + b.dtype.kind else 0.3
    result = blas.trsm(kind.put(a), kind.put(b), alpha, **flags, **kind.options)
    for actual, expected in zip(result, reference.trsm(a, b, alpha, **flags), strict=True):
        assert_same_bits(kind.get(actual), expected)


@pytest.mark.parametrize(("dtype", "diagonal"), list(product(["f8", "c16"], [0, 1e-200, 1e200, np.inf])))
def test_solves_with_extreme_diagonals(device, dtype, diagonal):
    a, b = triangle(6, dtype, "upper", "non-unit"), rough(6, 3, dtype=dtype)
    a[2, 2] = diagonal
    for alpha in (1, 0):
        assert_same_bits(blas.trsm(a, b, alpha, device=device).cd, reference.trsm(a, b, alpha)[0])


def check_trsv(device, size, dtype, uplo, diag, order):
    a, b = triangle(size, dtype, uplo, diag).copy(order), rough(size)
    for actual, expected in zip(
        blas.trsv(a, b, uplo=uplo, diag=diag, device=device), reference.trsv(a, b, uplo=uplo, diag=diag), strict=True
    ):
        assert_same_bits(actual, expected)


def check_extreme_quotients(device):
    """With a diagonal matrix, each unknown is one quotient. Divisors just below a power of two are the hardest."""
    random = np.random.default_rng(0)
    for most_exponent in (1, 420, 1000):
        d, b = np.ldexp(1 + random.random((2, 256)), random.integers(-most_exponent, most_exponent, (2, 256)) // 2 * 2)
        d[::3] = np.ldexp(1 - 2.0**-53, np.frexp(d[::3])[1])
        b[np.frexp(b)[1] - np.frexp(d)[1] > 1000] = 0
        assert_same_bits(blas.trsv(np.diag(d), b, device=device).cd, b / d)
    for diagonal in (0, np.inf, np.nan):
        a, b = triangle(20, "f8", "upper", "non-unit"), rough(20)
        a[9, 9], b[-2:] = diagonal, -0.0
        assert_same_bits(blas.trsv(a, b, device=device).cd, reference.trsv(a, b)[0])


def check_the_order_of_the_halves(device):
    for size, uplo, diag, order in [
        (1, "upper", "non-unit", "C"),
        (129, "upper", "unit", "F"),
        (171, "lower", "non-unit", "F"),
        (250, "upper", "non-unit", "C"),
        (256, "lower", "unit", "C"),
    ]:
        check_trsv(device, size, "f4", uplo, diag, order)


def test_trsv_has_the_reference_bits(device):
    check_the_order_of_the_halves(device)
    check_trsv(device, 450, "f8", "upper", "non-unit", "C")
    check_extreme_quotients(device)


def test_work_items_that_share_a_column_have_the_reference_bits(emulating_cpu):
    as_a_gpu = replace(emulating_cpu, kind="gpu")
    check_the_order_of_the_halves(as_a_gpu)
    check_extreme_quotients(as_a_gpu)


def test_one_trsv_feeds_the_next(kind):
    lower, b = np.tril(triangle(150, "f4", "lower", "non-unit")), rough(150)
    first = blas.trsv(kind.put(lower), kind.put(b), uplo="lower", **kind.options).cd
    x = kind.get(blas.trsv(kind.put(lower), first, uplo="lower", trans="t", **kind.options).cd)
    assert_same_bits(x, reference.trsv(lower, reference.trsv(lower, b, uplo="lower")[0], uplo="lower", trans="t")[0])
    wide = lower.astype("f8")
    assert np.linalg.norm(wide @ (wide.T @ x) - b) <= 1e-14 * np.linalg.norm(b)
