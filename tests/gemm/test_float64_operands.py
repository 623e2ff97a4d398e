"""In double-product an operand may be float64. Each term then joins its sum by one fused multiply-add."""

from dataclasses import astuple
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import sdgemm
from sdgemm import blas, matmul, reference
from sdgemm.accuracy import error_bound
from sdgemm.core.arithmetic import DOUBLE_FACTOR, GROUP, MODES, SEGMENT
from sdgemm.gemm.planning.shipped import shipped_rows
from tests.support.bits import assert_matches_reference, assert_same_bits, rough
from tests.support.devices import devices_under_test
from tests.support.strategies import LAYOUTS

MODE = "double-product"
PATHS = [None, "direct", "tensor", "thin"]
LARGEST = np.finfo("f8").max


def expected(a, b, *others):
    return reference.sdgemm(a, b, *others, mode=MODE)


def check(kind, result, arrays):
    for ours, theirs in zip(result, arrays, strict=True):
        assert_same_bits(kind.get(ours), theirs)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("types", [("f8", "f8"), ("f2", "f8"), ("f8", "f4")], ids=str)
def test_every_path_has_the_references_bits(device, path, types):
    for (m, n, k), (first, second) in zip(
        [(35, 67, 147), (33, 18, 65), (1, 40, 70), (17, 1, 33), (3, 2, SEGMENT + 17)],
        [("rows", "rows"), ("columns", "columns"), ("swapped", "unaligned"), ("sliced", "reversed"), ("rows", "rows")],
        strict=True,
    ):
        a, b = LAYOUTS[first](rough(2, m, k, dtype=types[0])), LAYOUTS[second](rough(k, n, seed=1, dtype=types[1]))
        assert_matches_reference(a, b, 1 / 3, -0.7, rough(2, m, n, dtype="f8"), path=path, device=device)


def _shipped():
    for device in devices_under_test():
        for family in dict.fromkeys(row.family for _, row in shipped_rows(device) if DOUBLE_FACTOR in row.modes):
            if not family.violation(device, DOUBLE_FACTOR):
                yield pytest.param(device, family, id=f"{device.id}-{family.path}{astuple(family)}")


@pytest.mark.parametrize(("on", "family"), list(_shipped()))
def test_every_configuration_shipped_for_the_device(on, family):
    assert_matches_reference(rough(131, 70, dtype="f8"), rough(70, 133, dtype="f8"), path=family, device=on)


def test_packed_is_for_cpus_alone(device):
    a = rough(3, 5, dtype="f8")
    if device.kind == "cpu":
        assert_matches_reference(a, a.T, path="packed", device=device)
    else:
        with pytest.raises(ValueError, match="requires that factors are float32"):
            sdgemm.matmul(a, a.T, path="packed", device=device)


@pytest.mark.parametrize("path", PATHS)
def test_the_ends_of_float64s_range(device, path):
    def dot(x, y):
        return sdgemm.matmul(np.array([x], "f8"), np.array([y], "f8").T, path=path, device=device)[0, 0]

    assert dot([1, 1 + 2.0**-30], [-1, 1 - 2.0**-30]) == -(2.0**-60)  # A rounded product would give 0.
    assert dot([LARGEST, LARGEST], [-1, 2]) == LARGEST  # It would overflow.
    assert dot([5e-324, 5e-324], [1, 0.5]) == 1e-323  # It would underflow.
    assert_same_bits(dot([-1e-200] * 64, [1e-200] * 64), 0.0)
    specials = [0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, -LARGEST, 1e-160, -1e154, 1 / 3]
    a = np.array(list(product(specials, repeat=2)))
    assert_matches_reference(a, a.T.copy(), path=path, device=device)


def test_segments_join_in_the_promised_order(kind):
    k = (GROUP + 1) * SEGMENT + 5
    a, b = rough(2, k, dtype="f8"), rough(k, 3)
    check(kind, sdgemm.sdgemm(kind.put(a), kind.put(b), mode=MODE, **kind.options), expected(a, b))


def test_float32_values_have_the_same_bits_in_either_type(device):
    a, b = rough(40, 5000), rough(5000, 30)
    assert_same_bits(sdgemm.matmul(a.astype("f8"), b.astype("f8"), device=device), sdgemm.matmul(a, b, device=device))


def test_lists_keep_their_digits(device):
    assert sdgemm.matmul([0.1], np.ones(1), device=device) == 0.1
    assert sdgemm.matmul(np.array([0.1]), [1], device=device) == 0.1


@pytest.mark.parametrize("types", [("c16", "c16"), ("c8", "f8"), ("f4", "c16")], ids=str)
def test_complex_operands(kind, types):
    for m, n, k in [(20, 35, 50), (1, 2, SEGMENT // 2 + 9)]:
        a, b, cd = rough(k, m, dtype=types[0]), rough(k, n, seed=1, dtype=types[1]), rough(m, n, dtype="c16")
        result = blas.gemm(kind.put(a), kind.put(b), 0.3 - 1j, 2j, kind.put(cd), trans_a="c", **kind.options)
        check(kind, result, expected(a.conj().T, b, 0.3 - 1j, 2j, cd))


MIXED = pytest.mark.parametrize("types", [("f8", "f4"), ("f4", "f8"), ("c8", "f8")], ids=str)


@MIXED
def test_structured_products(kind, types):
    a, b = rough(70, 70, dtype=types[0]), rough(70, 70, seed=1, dtype=types[1])
    x, y, vector, options = kind.put(a), kind.put(b), kind.put(b[0]), kind.options
    whole = np.triu(a) + np.triu(a, 1).T
    check(kind, blas.symm(x, y, side="right", **options), expected(b, whole))
    check(kind, blas.trmm(x, y, uplo="lower", **options), expected(np.tril(a), b))
    check(kind, blas.syrk(y, **options), map(np.triu, expected(b, b.T)))
    check(kind, blas.syr2k(x, y, **options), map(np.triu, expected(np.hstack([a, b]), np.hstack([b, a]).T)))
    for routine, matrix in [(blas.gemv, a), (blas.symv, whole), (blas.trmv, np.triu(a))]:
        check(kind, routine(x, vector, **options), [column[:, 0] for column in expected(matrix, b[:1].T)])


def test_sums_beside_an_infinity_are_fused_and_leave_the_other_triangle_out(kind):
    a, b = rough(40, 40, dtype="f8"), rough(40, 20, dtype="f8")
    finite = expected(np.triu(a), b)[0]
    b[0] = np.inf
    finite[0] = a[0, 0] * np.inf
    assert_same_bits(kind.get(blas.trmm(kind.put(a), kind.put(b), **kind.options).cd), finite)


@pytest.mark.parametrize("types", [("f8", "f8"), ("f4", "f8"), ("f8", "c8"), ("c16", "c16")], ids=str)
def test_solves_keep_every_digit(kind, types):
    size = 150
    a, b = np.triu(rough(size, size, dtype=types[0])), rough(size, 3, dtype=types[1])
    a[range(size), range(size)] += 30_000
    x = kind.get(blas.trsm(kind.put(a), kind.put(b), **kind.options).cd)
    assert (abs(a @ x - b) <= 4 * (size + 4) * 2**-53 * (abs(a) @ abs(x))).all()
    assert_same_bits(x, blas.trsm(a, b, device="cpu").cd)
    assert_same_bits(kind.get(blas.trsv(kind.put(a), kind.put(b[:, 0].copy()), **kind.options).cd), x[:, 0])


@pytest.mark.parametrize("size", [2.0**-1070, 2.0**-600, 2.0**600, 2.0**1020])
def test_a_complex_diagonal_may_be_too_large_or_too_small_to_square(device, size):
    assert blas.trsv(np.array([[size + size * 1j]]), np.array([4j * size]), device=device).cd == [2 + 2j]


@pytest.mark.parametrize("mode", [mode for mode in MODES if mode != MODE])
def test_other_modes_refuse_by_the_callers_name_and_the_advice_works(mode):
    narrow, wide = np.ones((2, 2), "f4"), np.ones((2, 2))
    for name, call in [
        ("a", lambda mode: sdgemm.sdgemm(wide, narrow, mode=mode)),
        ("b", lambda mode: sdgemm.matmul(narrow, wide * 1j, mode=mode)),
        ("b", lambda mode: sdgemm.explain(narrow, wide, mode=mode)),
        ("b", lambda mode: blas.syr2k(narrow, wide, mode=mode)),
        ("a", lambda mode: blas.symm(wide, narrow, side="right", mode=mode)),
        ("x", lambda mode: blas.gemv(narrow, wide[0], mode=mode)),
        ("x", lambda mode: sdgemm.gram(wide, mode=mode)),
        ("rows", lambda mode: sdgemm.Gram(2, mode=mode.replace("correctly-rounded", "float-block")).update(wide)),
    ]:
        with pytest.raises(TypeError, match=f"^{name} has dtype (float64|complex128).*Pass mode='double-product'"):
            call(mode)
        call(MODE)


@pytest.mark.parametrize("k", [1, 2, 50])
@pytest.mark.parametrize("scale", [1, 2.0**-530, 2.0**480])
@pytest.mark.parametrize(("alpha", "beta"), [(1, 0), (1e3 / 3, -0.7)])
def test_the_error_bound_holds_and_is_close(k, scale, alpha, beta):
    a, b, cd = rough(4, k, dtype=">f8") * scale, rough(k, 5, dtype="f8") * scale, rough(4, 5, dtype="f8") * scale**2
    exactly = np.vectorize(Fraction, otypes=[object])
    truth = Fraction(alpha) * exactly(a).dot(exactly(b)) + Fraction(beta) * exactly(cd)
    bound = error_bound(a, b, alpha, beta, cd)
    assert (abs(exactly(expected(a, b, alpha, beta, cd)[0]) - truth) <= exactly(bound)).all()
    size = alpha * (abs(a) @ abs(b)) + abs(beta * cd)
    assert (bound <= (k + 3) * 2**-53 * size + alpha * (k + 12) * 5e-324).all()


def test_the_error_bound_is_infinite_where_a_sum_may_overflow_and_refuses_complex_operands():
    assert error_bound(np.array([[LARGEST, LARGEST]]), np.array([[1.0], [-1.0]])) == np.inf
    with pytest.raises(TypeError, match="b is complex"):
        error_bound(np.ones((1, 1)), np.ones((1, 1), "c8"))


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
