"""sqdist and the solves have the reference's bits, and float64 results can be the next call's operands."""

from itertools import product

import numpy as np
import pytest

from sdgemm import blas, matmul, reference, sqdist
from tests.support.bits import assert_same_bits, rough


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


def test_one_trsv_feeds_the_next(kind):
    lower, b = np.tril(triangle(150, "f4", "lower", "non-unit")), rough(150)
    first = blas.trsv(kind.put(lower), kind.put(b), uplo="lower", **kind.options).cd
    x = kind.get(blas.trsv(kind.put(lower), first, uplo="lower", trans="t", **kind.options).cd)
    assert_same_bits(x, reference.trsv(lower, reference.trsv(lower, b, uplo="lower")[0], uplo="lower", trans="t")[0])
    wide = lower.astype("f8")
    assert np.linalg.norm(wide @ (wide.T @ x) - b) <= 1e-14 * np.linalg.norm(b)


def test_conjugate_gradients_reach_a_true_residual_of_1e_14(device):
    random = np.random.default_rng(0)
    tall, b = random.standard_normal((900, 300)), random.standard_normal(300)
    a = (tall.T @ tall).astype("f4")
    x, residual, direction = np.zeros(300), b, b
    for _ in range(100):
        image, size = matmul(a, direction, device=device), matmul(residual, residual, device=device)
        step = size / matmul(direction, image, device=device)
        x, residual = x + step * direction, residual - step * image
        direction = residual + matmul(residual, residual, device=device) / size * direction
    assert np.linalg.norm(a.astype(np.longdouble) @ x - b) <= 1e-14 * np.linalg.norm(b)
