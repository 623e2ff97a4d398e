"""`solve` has the reference's bits, and either has every coefficient right or refuses."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import LinAlgError

from sdgemm import reference
from sdgemm.linalg import solve
from tests.support.bits import assert_same_bits, rough, signed


def exact_solution(a, b):
    """Return the solution for one right-hand side by elimination in fractions, rounded once."""
    rows = [list(map(Fraction, row)) for row in np.column_stack([a, b]).astype(float).tolist()]
    for j in range(len(rows)):
        pivot = rows.pop(next(i for i in range(j, len(rows)) if rows[i][j]))
        rows = [[x - row[j] / pivot[j] * y for x, y in zip(row, pivot, strict=True)] for row in rows]
        rows.insert(j, pivot)
    return np.array([float(row[-1] / row[i]) for i, row in enumerate(rows)])


def assert_right(a, b):
    x, exact = solve(a, b), exact_solution(a, b)
    assert (abs(x - exact) <= np.spacing(abs(exact)) * (exact != 0)).all()
    return x


def hilbert(size):
    return 1 / (np.arange(size) + np.arange(size)[:, None] + 1.0)


def test_solve_has_the_reference_bits(kind):
    a, b = rough(101, 101), rough(101, 2, dtype="f8")
    assert_same_bits(
        kind.get(solve(kind.put(a), kind.put(b), device=kind.options.get("device"))), reference.solve(a, b)
    )


@pytest.mark.parametrize("size", [1, 7, 33])
def test_a_column_has_the_same_bits_alone_and_among_others(device, size):
    a = np.tril(rough(size, size, dtype="f8"), 1) + 4096 * np.eye(size)
    b = np.column_stack([a[:, 0], np.zeros(size), rough(size), np.eye(size)[:, -1], a @ (np.arange(size) % 2)])
    x = solve(a, b, device=device)
    assert_same_bits(x, reference.solve(a, b))
    for column, known in zip(x.T, b.T, strict=True):
        assert_same_bits(solve(a, known, device=device), column)


@given(st.integers(2, 9), st.floats(0, 20), st.integers(0, 200), st.booleans(), st.integers(0, 2**32))
def test_every_coefficient_is_right_up_to_the_point_of_refusal(size, digits_lost, spread, is_graded, seed):
    random = np.random.default_rng(seed)
    left, right = (np.linalg.qr(random.standard_normal((size, size)))[0] for _ in range(2))
    a = left * np.logspace(0, -digits_lost, size) @ right
    b = a @ np.logspace(0, -30, size) if is_graded else random.standard_normal(size)
    of_rows, of_columns = random.integers(-spread, spread + 1, (2, size))
    a, b = np.ldexp(a, of_rows[:, None] + of_columns * (digits_lost > 14)), np.ldexp(b, of_rows)
    try:
        x = assert_right(a, b)
    except LinAlgError:
        assert digits_lost > 14
        with pytest.raises(LinAlgError):
            reference.solve(a, b)
    else:
        assert_same_bits(x, reference.solve(a, b))


def test_hilbert_matrices_are_solved_until_they_are_refused():
    for size in (5, 10, 11):
        assert_right(hilbert(size), np.ones(size))
        assert_right(hilbert(size), hilbert(size)[:, 1])
    with pytest.raises(LinAlgError, match=r"singular to working precision: column \d+ .* lstsq"):
        solve(hilbert(20), np.ones(20))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (np.eye(3), [1e300, 0, -1e-300]),
        (3 * np.eye(3), [1e300, 1e-100, 1e-320]),
        ([[1e300, 1e-300], [1e300, -1e-300]], [3, 1]),
        ([[1e308, 1e308], [1e308, -1e308]], [1e308, 1e307]),
        ([[3e-320, 1e-320], [1e-320, 7e-320]], [1e-315, 5e-324]),
        ([[1, 1e20, 0], [0, 1, 1e20], [0, 0, 3]], [1, 1, 1]),
        ([[3, 1, 2], [6, 5, 1], [9, 2, 8]], [1, 2, 3]),  # Zeros that come of cancellation stand beside a third.
        ([[3, 1, 2], [6, 5, 1], [9, 2, 8]], np.ldexp([1, 2, 3], 900)),
        ([[3, 0, 0, 0], [0, 3, -1, 0], [0, 0, 1, 0], [1, -1, 0, 1]], [1, 1, 1e-200, 0]),  # Two thirds nearly cancel.
        (3 * np.eye(6) + np.eye(6, k=-1) / 1e100, np.eye(6)[0] * 1e300),  # The last is 1e-500 of the first.
        (np.exp(-(np.subtract.outer(np.arange(9.0), np.arange(9.0)) ** 2) * 9), np.eye(9)[0]),
    ],
)
def test_zeros_and_extreme_scales_come_right(a, b):
    assert_same_bits(assert_right(a, b), reference.solve(a, b))


def test_integer_solutions_are_exact():
    a, x = signed(150, 150).astype(int), signed(150, 3).astype(int) // 64
    assert_same_bits(solve(a, a @ x), x.astype(float))


def test_the_inverse_of_a_triangle_is_a_triangle():
    a = np.tril(np.random.default_rng(0).standard_normal((70, 70))) + 3 * np.eye(70)
    inverse = solve(a, np.eye(70))
    assert ((inverse != 0) == np.tri(70)).all()
    assert abs(a @ inverse - np.eye(70)).max() < 1e-10


def test_a_triangle_is_not_refused_for_its_large_inverse():
    lower = np.eye(16) + np.tril(signed(16, 16), -1)
    for a in (lower, lower.T):
        assert_same_bits(assert_right(a, np.ones(16) / 3), reference.solve(a, np.ones(16) / 3))


@pytest.mark.parametrize("scale", [0, 1])
def test_a_singular_matrix_is_refused_even_if_the_system_has_solutions(scale):
    for column in (np.zeros(40), signed(40, 40)[:, :9] @ np.arange(9.0)):
        a = signed(40, 40).astype(float)
        a[:, 17] = column
        with pytest.raises(LinAlgError, match="column 17 "):
            solve(a, scale * a[:, 0])


def test_any_shape_and_layout_is_taken_and_left_unchanged():
    a, b = rough(12, 12, dtype="f8"), rough(12, 6, dtype="f8")
    x = solve(a, b)
    assert_same_bits(a, rough(12, 12, dtype="f8"))
    assert_same_bits(b, rough(12, 6, dtype="f8"))
    assert_same_bits(solve(a.copy("F"), b[:, ::2]), x[:, ::2])
    assert_same_bits(solve(a.astype(">f8"), b.tolist()), x)
    assert solve(np.empty((0, 0)), np.empty((0, 3))).shape == (0, 3)
    assert solve(a, b[:, :0]).shape == (12, 0)


@pytest.mark.parametrize(
    ("a", "b", "error", "message"),
    [
        (np.ones((2, 3)), np.ones(2), ValueError, "Pass a square matrix"),
        (np.eye(2), np.ones(3), ValueError, "it needs 2 rows"),
        (np.eye(2) * 1j, np.ones(2), TypeError, "Pass real data"),
        (np.diag([1, np.nan]), np.ones(2), ValueError, r"a\[1, 1\] is NaN or Inf"),
        (np.eye(2), [-np.inf, 1], ValueError, r"b\[0\] is NaN or Inf"),
        (np.c_[np.eye(400, 399) - np.tri(400, 399, -1), np.ones(400)], rough(400), LinAlgError, "399 of a grows"),
        (np.diag([1, 1e-300]), [1, 1e300], LinAlgError, "column 1 of a needs more than the range"),
    ],
)
def test_bad_input_is_named(a, b, error, message):
    with pytest.raises(error, match=message):
        solve(a, b)
