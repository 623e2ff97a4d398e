"""Bad arguments are refused by name, before a device is needed or anything is written."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided

from sdgemm import matmul, sdgemm
from sdgemm.arrays.overlap import any_overlap, overlaps_itself
from sdgemm.core.layout import Layout
from tests.support.processes import run_script

X = np.ones((2, 2), np.float32)
SHARED = np.zeros((2, 2))


@pytest.mark.parametrize(
    ("error", "message", "changes"),
    [
        (TypeError, r"b has dtype float64.*mode='double-product'.*b\.astype\(numpy\.float32\)", {"b": np.ones((2, 2))}),
        (ValueError, "a holds the integer 16777217", {"a": np.full((2, 2), 2**24 + 1, "i4")}),
        (TypeError, "a has dtype complex128", {"a": np.ones((2, 2), complex)}),
        (TypeError, "a has dtype object", {"a": np.ones((2, 2), object)}),
        (TypeError, "a is a masked array", {"a": np.ma.masked_array(X)}),
        (TypeError, r"b is sparse.*toarray", {"b": scipy.sparse.csr_array(X)}),
        (TypeError, "a is a str", {"a": "a.npy"}),
        (TypeError, "b is a NoneType", {"b": None}),
        (TypeError, "a holds str", {"a": [["1", "2"]]}),
        (TypeError, "a holds a masked array", {"a": [np.ma.masked_array([1, 2], [0, 1])] * 2}),
        (ValueError, "a is a ragged list", {"a": [[1, 2], [3]]}),
        (ValueError, r"a holds 1e\+39, which is too large", {"a": [[1e39, 1]]}),
        (ValueError, "matmul takes vectors", {"a": X[0]}),
        (ValueError, "2 columns do not match b's 3 rows", {"b": np.ones((3, 2), "f4")}),
        (ValueError, "do not broadcast", {"a": np.ones((2, 2, 2), "f4"), "b": np.ones((3, 2, 2), "f4")}),
        (TypeError, "alpha is a complex", {"alpha": 1j}),
        (TypeError, "beta is a str", {"beta": "1"}),
        (ValueError, "beta is not 0.* cd is None", {"beta": 1, "cd": None}),
        (TypeError, "cd has dtype float32", {"cd": X.copy()}),
        (TypeError, "c has dtype float64", {"c": np.ones((2, 2))}),
        (TypeError, "cd is a list", {"cd": [[0, 0], [0, 0]]}),
        (ValueError, r"c has shape \(2, 3\)", {"c": np.ones((2, 3), "f4")}),
        (ValueError, "c is read-only", {"c": np.frombuffer(bytes(16), "f4").reshape(2, 2)}),
        (ValueError, "c has strides .* overlap", {"c": as_strided(np.ones(4, "f4"), (2, 2), (4, 4))}),
        (ValueError, "c overlaps cd", {"cd": SHARED, "c": SHARED.view("f4")[:, :2]}),
        (ValueError, "outputs='cd' would not write it", {"c": X.copy(), "outputs": "cd"}),
        (ValueError, "outputs is 'all'", {"outputs": "all"}),
        (ValueError, "mode is 'double'. Pass one of 'float-product'", {"mode": "double"}),
        (ValueError, "path is 'quick'", {"path": "quick"}),
        (ValueError, "memory_limit is 0", {"memory_limit": 0}),
        (TypeError, "memory_limit is '1G'", {"memory_limit": "1G"}),
        (TypeError, "device is 0", {"device": 0}),
    ],
)
def test_refusals(error, message, changes):
    cd = np.full((2, 2), 7.0)
    with pytest.raises(error, match=message):
        sdgemm(**{"a": X, "b": X, "cd": cd} | changes)
    assert (cd == 7).all()


def test_matmuls_refusals():
    with pytest.raises(TypeError, match="dtype is int32"):
        matmul(X, X, dtype="i4")
    with pytest.raises(TypeError, match="out has dtype float32"):
        matmul(X, X, dtype=float, out=X.copy())
    with pytest.raises(ValueError, match=r"a has shape \(\)"):
        matmul(np.array(1, "f4"), X)


def test_importing_touches_no_device_and_no_extra():
    heavy = "{'pyopencl', 'cuda', 'torch', 'jax', 'dask', 'matplotlib', 'scipy', 'mpmath'}"
    # Some releases of cuda-bindings import themselves when Python starts.
    script = f"import sys; before = set(sys.modules); import sdgemm; print({heavy} & sys.modules.keys() - before)"
    assert run_script(script) == "set()"


def offsets(layout, start=0):
    return [start + int(np.dot(index, layout.strides)) for index in np.ndindex(layout.shape)]


def layouts(least_stride):
    axis = st.tuples(st.integers(1, 4), st.integers(least_stride, 9))
    return st.lists(axis, min_size=1, max_size=3).map(lambda axes: Layout("uint8", *zip(*axes, strict=True)))


@given(layouts(-9))
def test_self_overlap_is_found_exactly(layout):
    assert overlaps_itself(layout) == (len(set(offsets(layout))) < len(offsets(layout)))


@given(layouts(0), layouts(0), *[st.lists(st.integers(0, 60), min_size=1, max_size=4)] * 2)
def test_overlap_between_batches_is_found_exactly(x, y, x_starts, y_starts):
    xs, ys = [set(offsets(x, at)) for at in x_starts], [set(offsets(y, at)) for at in y_starts]
    assert any_overlap(x, np.array(x_starts), (y, np.array(y_starts))) == any(p & q for p in xs for q in ys)
    assert any_overlap(x, np.array(x_starts)) == any(p & q for i, p in enumerate(xs) for q in xs[:i])
