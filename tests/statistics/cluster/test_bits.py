"""Whatever their chunks, Dask arrays give gram and cov the bits of one machine."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sdgemm
from sdgemm.core.arithmetic import MODES, SEGMENT
from tests.support.bits import rough
from tests.support.chunks import DEPTHS, assert_computes_to, budget_of, budgets, chunked

da = pytest.importorskip("dask.array", reason="pip install 'sdgemm[dask]'")

pytestmark = pytest.mark.usefixtures("synchronous_dask")


@given(
    st.sampled_from(DEPTHS),
    st.sampled_from([3, 1, 5, 0]),
    st.sampled_from([*MODES, np.float32, np.float64]),
    budgets,
    st.data(),
)
def test_gram_has_the_bits_of_one_machine(n_rows, n_columns, mode_or_weights, budget, data):
    x = rough(n_rows, n_columns)
    if mode_or_weights in MODES:
        ours = theirs = {"mode": mode_or_weights}
    else:
        weights = rough(n_rows, dtype=mode_or_weights)
        ours, theirs = {"weights": chunked(data, weights)}, {"weights": weights}
    with budget_of(budget):
        lazy = sdgemm.gram(chunked(data, x), **ours)
    assert_computes_to(lazy, sdgemm.gram(x, **theirs))


@given(st.sampled_from(DEPTHS[2:]), st.sampled_from([3, 1, 5, 0]), st.integers(0, 2), budgets, st.data())
def test_cov_has_the_bits_of_one_machine(n_rows, n_columns, ddof, budget, data):
    x = rough(n_rows, n_columns) + np.float32(100)
    with budget_of(budget):
        lazy = sdgemm.cov(chunked(data, x), ddof=ddof)
    assert_computes_to(lazy, sdgemm.cov(x, ddof=ddof))


@pytest.mark.parametrize("routine", [sdgemm.gram, sdgemm.cov, lambda x: sdgemm.gram(x, weights=x[:, 0])])
def test_statistics_of_float64_data_have_the_bits_of_one_machine(routine):
    x = rough(2 * SEGMENT + 5, 5, dtype="f8")
    with budget_of("200KiB"):
        lazy = routine(da.from_array(x, (3000, 2)))
    assert_computes_to(lazy, routine(x))


def test_a_constant_column_has_no_variance():
    assert_computes_to(sdgemm.cov(da.ones((49, 2), dtype="f4", chunks=(10, 1))), np.zeros((2, 2)))
