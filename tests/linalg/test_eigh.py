"""eigh has LAPACK's accuracy on hard spectra, and the reference's bits."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdgemm import reference
from sdgemm.calls.call import forget
from sdgemm.linalg import eigh
from sdgemm.linalg.eigen import routine
from sdgemm.runtime.native.devices import instruction_sets
from sdgemm.runtime.native_build import describe
from tests.support.bits import assert_same_bits, rough


def normal(n, seed=0):
    x = np.random.default_rng([seed, n]).standard_normal((n, n))
    return x + x.T


def tridiagonal(diagonal, couplings):
    below = np.diag(np.broadcast_to(couplings, len(diagonal) - 1), -1)
    return np.diag(diagonal) + below + below.T


def with_spectrum(values, seed=0):
    q = np.linalg.qr(normal(len(values), seed))[0]
    lower = np.tril(q * values @ q.T)
    return lower + np.tril(lower, -1).T


def graded(n, decades):
    sizes = np.logspace(0, -decades, n)
    return normal(n) * np.outer(sizes, sizes)


MATRICES = {
    "normal": normal,
    "zero": lambda n: np.zeros((n, n)),
    "identity": np.eye,
    "ones": lambda n: np.ones((n, n)),
    "equal correlations": lambda n: 0.3 + 0.7 * np.eye(n),
    "rank one": lambda n: np.outer(normal(n)[0], normal(n)[0]),
    "Laplacian": lambda n: tridiagonal(np.full(n, 2.0), -1.0),
    "Wilkinson": lambda n: tridiagonal(abs(np.arange(n) - (n - 1) / 2), 1.0),
    "glued Wilkinson": lambda n: tridiagonal(abs(np.arange(n) % 21 - 10.0), np.where(np.arange(1, n) % 21, 1, 1e-10)),
    "nearly identity": lambda n: np.eye(n) + 1e-15 * normal(n),
    "repeated": lambda n: with_spectrum(np.arange(n) % 3 - 1.0),
    "clustered": lambda n: with_spectrum(1 + np.arange(n) * 1e-14),
    "geometric": lambda n: with_spectrum(np.logspace(0, -20, n)),
    "graded down": lambda n: graded(n, 160),
    "graded up": lambda n: graded(n, 20)[::-1, ::-1],
    "huge": lambda n: normal(n) * 1e300,
    "tiny": lambda n: normal(n) * 1e-300,
}


def assert_decomposes(a):
    values, vectors = eigh(a)
    n, scale = len(a), abs(a).max() or 1
    a, values = a / scale, values / scale
    bound = 2e-14 * abs(values).max()
    assert abs(vectors.T @ vectors - np.eye(n)).max() <= 1e-13
    assert np.linalg.norm(a @ vectors - vectors * values, axis=0).max() <= bound
    assert abs(values - np.linalg.eigvalsh(a)).max() <= bound
    assert (np.diff(values) >= 0).all()
    assert (vectors[abs(vectors).argmax(axis=0), range(n)] > 0).all()


def assert_same_results(actual, expected):
    for x, y in zip(actual, expected, strict=True):
        assert_same_bits(x, y)


@pytest.mark.parametrize("name", MATRICES)
def test_hard_spectra_get_small_residuals_and_orthogonal_vectors(name):
    for n in 1, 2, 3, 8, 32, 33, 147:
        assert_decomposes(MATRICES[name](n))


@given(st.integers(1, 90), st.integers(0, 40), st.integers(0, 2**32))
def test_tridiagonal_matrices_with_ties_and_weak_couplings_are_decomposed(n, decades, seed):
    random = np.random.default_rng(seed)
    couplings = random.choice([-1, 1], n - 1) * 10 ** random.uniform(-decades, 0, n - 1)
    assert_decomposes(tridiagonal(random.integers(-1, 2, n), couplings))


@pytest.mark.parametrize("name", MATRICES)
def test_the_bits_are_the_references(name):
    for n in 2, 9, 67:
        a = MATRICES[name](n)
        assert_same_results(eigh(a), reference.eigh(a))


def test_every_device_gives_the_same_bits(device):
    a = rough(70, 70)
    assert_same_results(eigh(a, device=device), reference.eigh(a))


def test_threads_and_vector_widths_change_no_bit(monkeypatch):
    a = normal(301)
    expected = eigh(a)
    monkeypatch.setattr(routine, "SERIAL_ROWS", 20)
    forget()
    for threads, instructions in enumerate(reversed(instruction_sets())):
        assert_same_results(eigh(a, device=describe(instructions, threads=3 - threads, memory=1 << 32)), expected)
    forget()


def test_the_ends_of_the_range_are_scaled_exactly():
    a = np.round(normal(5) * 8)
    values, vectors = eigh(a)
    for exponent in -1074, 1018:
        with np.errstate(over="ignore"):
            assert_same_results(eigh(np.ldexp(a, exponent)), (np.ldexp(values, exponent) + 0.0, vectors))
    assert eigh(np.full((2, 2), 1e308)).eigenvalues[1] == np.inf


def test_the_first_of_equally_large_elements_is_positive():
    vectors = eigh([[0, 1], [1, 0]]).eigenvectors
    assert len(set(abs(vectors).flat)) == 1
    assert np.sign(vectors).tolist() == [[1, 1], [-1, 1]]


def test_only_the_lower_triangle_is_read_and_nothing_is_written():
    a = normal(40)
    spoiled = np.where(np.tri(40, dtype=bool), a, np.nan)
    kept = spoiled.copy()
    for given_as in spoiled, spoiled.tolist():
        assert_same_results(eigh(given_as), eigh(a))
    assert_same_bits(spoiled, kept)


def test_any_layout_or_type_gives_the_same_bits():
    a = np.round(normal(12) * 8)
    forms = np.asfortranarray(a), np.repeat(a, 2, 1)[:, ::2], a.astype(">f8"), a.astype(int).tolist()
    for form in (*forms, *map(a.astype, ("f2", "f4", "i1", "i8"))):
        assert_same_results(eigh(form), eigh(a))


def test_an_empty_matrix_has_empty_results():
    assert_same_results(eigh(np.zeros((0, 0))), (np.zeros(0), np.zeros((0, 0))))


def test_results_pickle_by_their_public_name():
    result = eigh([[3.0]])
    assert b"linalg.eigen" not in pickle.dumps(result)
    assert pickle.loads(pickle.dumps(result)) == ([3], [[1]])


@pytest.mark.needs("array_api_strict")
def test_results_are_of_the_inputs_kind():
    import array_api_strict as xp

    a = xp.asarray(normal(4))
    assert {type(x) for x in eigh(a)} == {type(a)}
    assert_same_results(map(np.from_dlpack, eigh(a)), eigh(normal(4)))


@pytest.mark.parametrize(
    ("a", "error", "message"),
    [
        (np.ones((2, 3)), ValueError, r"a has shape \(2, 3\). Pass a square"),
        (np.ones((2, 2, 2)), ValueError, "Pass a matrix"),
        (np.eye(2) * 1j, TypeError, "Pass real data"),
        (np.array([[1, 0], [np.nan, 1]]), ValueError, r"a\[1, 0\] is NaN or Inf"),
        ([[1, 0], [0, np.inf]], ValueError, r"a\[1, 1\] is NaN or Inf"),
    ],
)
def test_bad_input_is_named(a, error, message):
    with pytest.raises(error, match=message):
        eigh(a)
