"""Dask arrays with awkward chunks. A test module that imports this one is skipped if Dask is not installed."""

import numpy as np
import pytest
from hypothesis import strategies as st

from sdgemm.core.arithmetic import GROUP, SEGMENT
from tests.support.bits import assert_same_bits

dask = pytest.importorskip("dask", reason="pip install 'sdgemm[dask]'")
da = pytest.importorskip("dask.array", reason="pip install 'sdgemm[dask]'")


# What a task may hold. These give tiles of one element and of a few, and pieces of one segment and of 16.
budgets = st.sampled_from(["40KiB", "100KiB", "4MiB", "128MiB"])
DEPTHS = [0, 1, 17, SEGMENT, SEGMENT + 1, 3 * SEGMENT - 1, GROUP * SEGMENT + 1, (GROUP + 2) * SEGMENT + 17]


def budget_of(size):
    return dask.config.set({"array.chunk-size": size})


def chunked(data, x):
    """Ragged chunks, of which some may be empty."""
    cuts = [sorted(data.draw(st.lists(st.integers(0, length), max_size=3))) for length in x.shape]
    chunks = [tuple(np.diff([0, *at, length]).tolist()) for at, length in zip(cuts, x.shape, strict=True)]
    return da.from_array(x, tuple(chunks))


def assert_computes_to(lazy, expected):
    assert isinstance(lazy, da.Array)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    actual = lazy.compute()
    assert actual.dtype == expected.dtype
    assert_same_bits(actual.real, expected.real)
    assert_same_bits(actual.imag, expected.imag)
