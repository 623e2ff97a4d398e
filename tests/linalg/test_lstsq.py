"""lstsq gives the exact solution, correctly rounded, or refuses."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.linalg import LinAlgError

from sdgemm import reference
from sdgemm.linalg import lstsq
from tests.support.bits import assert_same_bits, rough
from tests.support.memory import peak_of
from tests.support.strategies import LAYOUTS


def assert_same_fit(actual, expected):
    for ours, wanted in zip(actual, expected, strict=True):
        assert_same_bits(ours, wanted)


def assert_is_exact(a, b, **keywords):
    assert_same_fit(fit := lstsq(a, b, **keywords), reference.lstsq(a, b, **keywords))
    return fit


@pytest.mark.on_pocl("on-device-f8 f4 f4")
@pytest.mark.parametrize("types", ["f4 f4", "f4 f8", "f8 f8", "f2 i1", "f4 f4 f4", "f4 f8 f8", "f8 f4 f4", "f8 f8 f8"])
def test_every_mix_of_types_has_the_references_bits(types, kind):
    shapes = (30, 4), (30, 2), (30,)
    a, b, *weights = (abs(rough(*shape, dtype=x)) for shape, x in zip(shapes, types.split(), strict=False))
    expected = reference.lstsq(a, b, weights=weights[0] if weights else None, ridge=0.1)
    fit = lstsq(kind.put(a), kind.put(b), weights=kind.put(weights[0]) if weights else None, ridge=0.1, **kind.options)
    assert_same_fit(map(kind.get, fit), expected)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_polynomial_of_degree_10_with_large_residuals_agrees_with_mpmath(dtype):
    a, b = np.vander(np.linspace(-9, -3, 82), 11).astype(dtype), rough(82, dtype=dtype)
    with mpmath.workdps(100):
        x, norm = mpmath.qr_solve(mpmath.matrix(a.tolist()), mpmath.matrix(b.tolist()))
        assert_same_fit(lstsq(a, b), (np.array(list(map(float, x))), np.array([float(norm**2)])))


@given(st.integers(2, 7), st.integers(0, 9), st.floats(0, 20), st.booleans(), st.integers(0, 99))
def test_any_condition_number_gives_the_exact_solution_or_a_refusal(n, extra_rows, digits, is_graded, seed):
    random = np.random.default_rng(seed)
    left, right = (np.linalg.qr(random.standard_normal((rows, n)))[0] for rows in (n + extra_rows, n))
    values = np.logspace(0, -digits, n) if is_graded else np.append(np.ones(n - 1), 10**-digits)
    a, b = left * values @ right, random.standard_normal(n + extra_rows)
    condition = np.linalg.cond(a / np.linalg.norm(a, axis=0))
    try:
        assert_is_exact(np.ldexp(a, random.integers(-60, 60, n)), b)
    except LinAlgError:
        assert condition > 1e12
    else:
        assert condition < 1e15


@settings(max_examples=6)
@given(st.integers(0, 99), st.sampled_from([0.0, 5e-324, 1e300]))
def test_the_whole_range_of_float64_is_summed_exactly(seed, ridge):
    random = np.random.default_rng(seed)
    a = np.ldexp(random.standard_normal((6, 2)), random.integers(-1050, 1000, 2))
    b, weights = np.ldexp(random.random((2, 6)), random.integers(-1070, 1020, (2, 1)))
    b[0] = 1e-300
    assert_is_exact(a, b, weights=weights if seed % 2 else None, ridge=ridge)


def test_exact_zeros_and_ties_are_settled():
    a = np.vander(np.arange(-4.0, 5), 4)
    x, residuals = assert_is_exact(a, np.stack([a @ [3, 0, -1, 0], abs(a[:, 2]) / 3, np.zeros(9)], 1))
    assert (x[:, 0].tolist(), x[::2, 1].tolist(), residuals[::2].tolist()) == ([3, 0, -1, 0], [0, 0], [0, 0])
    odd, even = 1 + 2**-52, 1 + 2**-51
    halfway = np.repeat([[1, odd, 0, 5e-324], [odd, even, 5e-324, 1e-323]], 3, axis=0)
    assert assert_is_exact(np.ones((6, 1)), halfway).x.tolist() == [[1, even, 0, 1e-323]]
    assert assert_is_exact(np.ones((3, 1)), [1, odd, 2], weights=[1, 1, 1e-300]).x.tolist() == [odd]


@pytest.mark.parametrize("closeness", [1, 2**-30])
def test_a_fit_of_many_columns_recovers_its_integers(closeness):
    random = np.random.default_rng(0)
    a, x = random.integers(-9, 10, (90, 70)).astype("f8"), random.integers(1, 10, (70, 2)).astype("f8")
    a[:, 50] = a[:, 3] + closeness * a[:, 50]
    assert_same_fit(lstsq(a, a @ x), (x, np.zeros(2)))


@pytest.mark.parametrize("shape", [(0, 0, 1), (3, 0, 2), (3, 2, 0), (1, 1, 1), (0, 2, 1), (2, 3, 1), (4, 4, 2)])
def test_empty_square_and_wide_problems_have_numpys_shapes(shape):
    m, n, k = shape
    x, residuals = assert_is_exact(rough(m, n), rough(m, k, dtype="f8"), ridge=float(m < n))
    assert (x.shape, residuals.shape) == ((n, k), (0 if m == n else k,))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_do_not_matter_and_inputs_are_kept(layout):
    a, b = LAYOUTS[layout](rough(20, 3)), LAYOUTS[layout](rough(20, 2, dtype="f8"))
    assert_is_exact(a, b)
    assert_same_fit((a, b), (rough(20, 3), rough(20, 2, dtype="f8")))


def test_lists_and_wide_integers_are_taken():
    assert_is_exact([[1, 2**40 + 1], [1, 5], [1, -7]], np.array([1, 2, 2**50 + 1]), weights=[1, 2, 3])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_tall_mapped_data_is_not_copied_and_blocks_change_no_bit(dtype, cpu, tmp_path):
    a, b = np.memmap(tmp_path / "a", dtype, "w+", shape=(100_001, 6)), rough(100_001, dtype="f8")
    a[:] = np.random.default_rng(0).standard_normal(a.shape)
    fit, peak = peak_of(lambda: lstsq(a, b, device=cpu, memory_limit=1 << 20), cpu)
    assert peak < 1.2 * (1 << 20)
    assert_same_fit(fit, lstsq(a[::-1], b[::-1], device=replace(cpu, compute_units=1)))
    np.testing.assert_allclose(fit.x, np.linalg.lstsq(a.astype("f8"), b)[0], rtol=1e-9)


def test_a_row_of_weight_zero_does_not_count():
    a, b, weights = rough(9, 2), rough(9), np.array([0, -0.0, *[1] * 7])
    a[0, 1], b[1] = np.nan, np.inf
    assert_same_fit(lstsq(a, b, weights=weights), lstsq(a[2:], b[2:]))


@pytest.mark.parametrize("weights", [(0, 0, 0), (1, 0, 0), (0.1, 1 / 3, -7)])
def test_the_first_dependent_column_is_named_and_a_ridge_cures_it(weights):
    a, b = rough(20, 5, dtype="f8"), rough(20)
    a[:, 3] = a[:, :3] @ weights
    with pytest.raises(LinAlgError, match=r"a's column 3 is zero or a combination.*ridge"):
        lstsq(a, b)
    assert_is_exact(a, b, ridge=1e-6)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"a": np.float32([[1, 0], [0, np.inf], [1, 1]])}, ValueError, "a holds NaN or Inf in column 1"),
        ({"a": [[np.nan, 0], [0, 1], [1, 1]]}, ValueError, "a holds NaN or Inf in column 0"),
        ({"b": [1, -np.inf, 0], "weights": [1, 1e-300, 1]}, ValueError, "b holds NaN or Inf"),
        ({"weights": [1, np.inf, 1]}, ValueError, "weights holds NaN or Inf"),
        ({"weights": [1, -5e-324, 1]}, ValueError, "weights holds a negative number"),
        ({"weights": [1, 1]}, ValueError, "weights has shape .* needs 3 rows"),
        ({"weights": [1, 0, 0]}, LinAlgError, "column 1"),
        ({"b": [1, 2]}, ValueError, "b has shape .* needs 3 rows"),
        ({"b": [1j, 2, 3]}, TypeError, "b has dtype complex"),
        ({"a": [1, 2, 3]}, ValueError, "Pass a matrix"),
        ({"a": np.eye(3, 4)}, LinAlgError, "fewer rows than columns"),
        ({"ridge": -1}, ValueError, "ridge is -1"),
        ({"ridge": np.nan}, ValueError, "ridge is nan"),
        ({"memory_limit": 10}, MemoryError, "Pass memory_limit="),
    ],
)
def test_bad_input_is_refused_by_name(changes, error, message):
    with pytest.raises(error, match=message):
        lstsq(**{"a": [[1, 0], [0, 1], [1, 1]], "b": [1, 2, 4]} | changes)


@pytest.mark.needs("pandas")
def test_tables_keep_their_labels_in_results_and_errors():
    import pandas as pd

    a, b = pd.DataFrame({"one": 1, "t": rough(9), "u": rough(9, dtype="f8") ** 2}), pd.Series(rough(9, seed=1))
    fit = assert_is_exact(a, b)
    assert list(fit.x.index) == ["one", "t", "u"]
    with pytest.raises(LinAlgError, match="column 'twice'"):
        lstsq(a.assign(twice=2 * a.t), b)
    with pytest.raises(ValueError, match="a's rows and b's rows have different labels"):
        lstsq(a, b[::-1])


@pytest.mark.needs("h5py")
def test_a_store_has_the_bits_of_its_array(tmp_path):
    import h5py

    a, b = rough(9000, 3), rough(9000, dtype="f8")
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["a"], file["b"] = a, b
        assert_same_fit(lstsq(file["a"], file["b"], memory_limit=600_000), lstsq(a, b))
