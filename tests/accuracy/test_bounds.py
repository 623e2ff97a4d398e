"""Every path, in every mode, is within error_bound of mpmath, and that bound is no looser than it says."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, target
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sdgemm import reference, sdgemm
from sdgemm.accuracy import error_bound
from sdgemm.core.arithmetic import MODES
from tests.support.bits import assert_same_bits, rough
from tests.support.cancellation import SIDE, Cancelling, assert_within_bound, cancelling
from tests.support.devices import PATHS_AND_MODES

ROUNDING_MODES = ["float-product", "float-block"]
finite = st.floats(allow_nan=False, allow_infinity=False)


def _reference_ratio(*arguments, mode):
    return assert_within_bound(reference.sdgemm(*arguments, mode=mode), *arguments, mode=mode)


def _full(shape, value):
    return np.full(shape, value, np.float32)


@pytest.mark.parametrize(("path", "mode"), PATHS_AND_MODES)
@given(case=cancelling)
def test_every_path_is_within_the_bound(device, path, mode, case):
    a, b, alpha, beta, cd = case.arguments()
    results = sdgemm(a, b, alpha, beta, cd.copy(), mode=mode, path=path, device=device)
    target(assert_within_bound(results, a, b, alpha, beta, cd, mode=mode))


@pytest.mark.parametrize("mode", MODES)
@given(case=cancelling)
def test_the_reference_is_within_the_bound(mode, case):
    target(_reference_ratio(*case.arguments(), mode=mode))


@pytest.mark.parametrize("mode", MODES)
@given(data=st.data(), k=st.integers(1, 20), alpha=finite, beta=finite)
def test_the_bound_holds_over_the_whole_range(mode, data, k, alpha, beta):
    floats = st.floats(width=32, allow_nan=False, allow_infinity=False)
    a, b = (data.draw(arrays(np.float32, shape, elements=floats)) for shape in ((SIDE, k), (k, SIDE)))
    cd = data.draw(arrays(np.float64, (SIDE, SIDE), elements=finite))
    target(_reference_ratio(a, b, alpha, beta, cd, mode=mode))


@pytest.mark.parametrize(
    ("mode", "case", "least"),
    [
        ("double-product", Cancelling("absorbed", 4096, 0, 0, 1.0, 0.0, False, 0), 0.49),
        ("float-block", Cancelling("absorbed", 16, 0, 0, 1.0, 0.0, False, 0), 0.43),
        ("float-product", Cancelling("positive", 2, 5, 0, 1.0, 0.0, False, 0), 0.4),
    ],
)
def test_the_bound_is_nearly_attained(mode, case, least):
    assert _reference_ratio(*case.arguments(), mode=mode) > least


def test_the_bound_counts_every_level_of_the_tree():
    """Each add on the way from the first term to the result drops almost half an ulp."""
    k = 4096 * 16 * 2
    a, b = _full((SIDE, k), 0), _full((k, SIDE), 1)
    a[:, :4096] = a[:, :65537:4096] = np.nextafter(np.float32(2.0**-53), np.float32(0))
    a[:, 0] = 1
    assert _reference_ratio(a, b, mode="double-product") > 0.99999


@pytest.mark.parametrize("mode", ROUNDING_MODES)
def test_the_bound_covers_products_that_underflow(mode):
    assert _reference_ratio(_full((SIDE, 50), 2.0**-75), _full((50, SIDE), 2.0**-75), mode=mode) > 0.999


def test_the_bound_covers_an_epilogue_that_underflows():
    assert _reference_ratio(_full((SIDE, 2), 0.25), _full((2, SIDE), 1), 5e-324, mode="double-product") > 0


@pytest.mark.parametrize(
    ("mode", "value", "overflows"),
    [
        ("float-product", 2.0**64, True),
        ("float-product", 2.0**63, False),
        ("float-block", 2.0**62, True),
        ("float-block", 2.0**61, False),
        ("double-product", 3e38, False),
    ],
)
def test_the_bound_is_infinite_just_where_a_term_overflows(mode, value, overflows):
    a, b = _full((SIDE, 1000), value), _full((1000, SIDE), value)
    assert np.isinf(reference.sdgemm(a, b, mode=mode)[0]).all() == overflows
    assert (np.isinf(error_bound(a, b, mode=mode)) == overflows).all()


@pytest.mark.parametrize(("alpha", "beta"), [(1e308, 0.0), (1.0, 1e308), (np.nan, 0.0), (0.0, np.inf)])
def test_the_bound_is_infinite_where_the_epilogue_is_not_finite(alpha, beta):
    ones = _full((SIDE, SIDE), 1)
    assert np.isposinf(error_bound(ones, ones, alpha, beta, np.full((SIDE, SIDE), 2.0))).all()


@pytest.mark.parametrize("mode", MODES)
def test_nan_spoils_only_the_bounds_that_read_it(mode):
    a, b, cd = rough(SIDE, 5), rough(5, SIDE), np.full((SIDE, SIDE), np.nan)
    a[1, 2] = np.nan
    assert np.isposinf(error_bound(a, b, 1.0, 0.0, cd, mode=mode)).tolist() == [[i == 1] * SIDE for i in range(SIDE)]
    assert (error_bound(a, b, 0.0, 0.0, cd, mode=mode) == 0).all()


@pytest.mark.parametrize("mode", MODES)
def test_sums_of_nothing_have_no_error(mode):
    for k in (0, 5):
        assert_same_bits(error_bound(_full((SIDE, k), 0), rough(k, SIDE), mode=mode), np.zeros((SIDE, SIDE)))
    assert error_bound(rough(0, 5), rough(5, SIDE), mode=mode).shape == (0, SIDE)


def test_batches_broadcast_and_arguments_are_only_read():
    a, b, cd = rough(2, 1, SIDE, 9), rough(4, 9, SIDE), rough(2, 4, SIDE, SIDE, dtype=np.float64)
    for x in (a, b, cd):
        x.flags.writeable = False
    bounds = error_bound(a, b, 3.0, 0.5, cd, mode="float-block")
    assert_same_bits(bounds[1, 2], error_bound(a[1, 0], b[2], 3.0, 0.5, cd[1, 2], mode="float-block"))


def test_the_default_mode_is_double_product_and_narrow_types_are_widened_first():
    a = np.full((SIDE, SIDE), -128, np.int8)
    assert_same_bits(error_bound(a, a.tolist()), error_bound(*_full((2, SIDE, SIDE), 128), mode="double-product"))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"a": np.ones((2, 2)), "mode": "float-product"}, TypeError, "float64"),
        ({"a": "text"}, TypeError, "numpy arrays"),
        ({"b": _full((3, 2), 1)}, ValueError, "shape"),
        ({"beta": 1.0}, ValueError, "cd is None"),
        ({"mode": "exact"}, ValueError, "mode"),
    ],
)
def test_bad_arguments_are_refused_as_sdgemm_refuses_them(arguments, error, message):
    with pytest.raises(error, match=message):
        error_bound(**{"a": _full((2, 2), 1), "b": _full((2, 2), 1)} | arguments)


def test_importing_the_bounds_does_not_import_matplotlib():
    code = "import sys, sdgemm.accuracy, sdgemm.tools.cli.accuracy; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
