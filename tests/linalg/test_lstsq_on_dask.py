"""lstsq on Dask arrays is lazy, and has the same bits in any chunks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sdgemm.linalg import lstsq
from tests.support.bits import rough
from tests.support.chunks import assert_computes_to, budget_of, chunked, da

pytestmark = pytest.mark.usefixtures("synchronous_dask")


@settings(max_examples=10)
@given(st.data(), st.sampled_from([0, 2, 40]), st.sampled_from([(), (2,)]), st.sampled_from(["128B", "1MiB"]))
def test_chunks_change_no_bit(data, rows, sides, budget):
    arrays = {"a": rough(rows, 3), "b": rough(rows, *sides, dtype="f8"), "weights": abs(rough(rows, seed=1))}
    with budget_of(budget):
        lazy = lstsq(**{name: chunked(data, x) for name, x in arrays.items()}, ridge=0.5)
    for ours, expected in zip(lazy, lstsq(**arrays, ridge=0.5), strict=True):
        assert_computes_to(ours, expected)


@pytest.mark.parametrize("kind", [np.asarray, np.ndarray.tolist])
def test_weights_need_not_be_a_dask_array(kind):
    a, b, weights = rough(9, 2), rough(9, seed=1), abs(rough(9, seed=2))
    lazy = lstsq(da.from_array(a, 4), da.from_array(b, 5), weights=kind(weights))
    assert_computes_to(lazy.x, lstsq(a, b, weights=weights).x)


def test_shapes_are_refused_at_once_and_values_when_computed():
    with pytest.raises(np.linalg.LinAlgError, match="fewer rows"):
        lstsq(da.ones((2, 3)), da.ones(2))
    with pytest.raises(TypeError, match=r"b has masked chunks.* weight of 0"):
        lstsq(da.ones((3, 1)), da.ma.masked_equal(da.arange(3), 1))
    lazy = lstsq(da.ones((9, 2), chunks=4), da.ones(9)).x
    with pytest.raises(np.linalg.LinAlgError, match="column 1"):
        lazy.compute()
