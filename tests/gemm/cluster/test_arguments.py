"""A call on Dask arrays computes nothing, and reports a mistake at once."""

import numpy as np
import pytest

import sdgemm
from tests.support.processes import run_script

dask = pytest.importorskip("dask", reason="pip install 'sdgemm[dask]'")
da = pytest.importorskip("dask.array", reason="pip install 'sdgemm[dask]'")


def unreadable(shape, dtype="float32"):
    def fail(chunk):
        raise AssertionError("a chunk was computed")

    return da.empty(shape, dtype=dtype).map_blocks(fail, meta=np.empty((0,) * len(shape), dtype))


X = unreadable((3, 3))

# Each is given a function that makes arrays of one kind.
MISTAKES = {
    "inner sizes": lambda new: sdgemm.sdgemm(new((2, 3)), new((4, 2))),
    "batches": lambda new: sdgemm.matmul(new((2, 3, 3)), new((3, 3, 3))),
    "vector": lambda new: sdgemm.sdgemm(new((3,)), new((3, 3))),
    "scalar": lambda new: sdgemm.matmul(new(()), new((3, 3))),
    "float64": lambda new: sdgemm.sdgemm(new((3, 3)), new((3, 3), "float64")),
    "no cd": lambda new: sdgemm.sdgemm(new((3, 3)), new((3, 3)), beta=1),
    "cd's type": lambda new: sdgemm.sdgemm(new((3, 3)), new((3, 3)), 1, 1, new((3, 3))),
    "cd's shape": lambda new: sdgemm.sdgemm(new((3, 3)), new((3, 3)), 1, 1, new((3, 1), "float64")),
    "alpha": lambda new: sdgemm.sdgemm(new((3, 3)), new((3, 3)), "2"),
    "complex alpha": lambda new: sdgemm.sdgemm(new((3, 3)), new((3, 3)), 2j),
    "mode": lambda new: sdgemm.matmul(new((3, 3)), new((3, 3)), mode="fast"),
    "outputs": lambda new: sdgemm.sdgemm(new((3, 3)), new((3, 3)), outputs="all"),
    "path": lambda new: sdgemm.matmul(new((3, 3)), new((3, 3)), path="scenic"),
    "memory_limit": lambda new: sdgemm.gram(new((3, 3)), memory_limit=0),
    "gram of a batch": lambda new: sdgemm.gram(new((3, 2, 2))),
    "gram of float64": lambda new: sdgemm.gram(new((3, 3), "float64"), mode="float-block"),
    "weights' length": lambda new: sdgemm.gram(new((3, 3)), weights=new((4,))),
    "weights' type": lambda new: sdgemm.gram(new((3, 3)), weights=new((3,), "complex64")),
    "weights with a mode": lambda new: sdgemm.gram(new((3, 3)), weights=new((3,)), mode="float-block"),
    "cov of a batch": lambda new: sdgemm.cov(new((3, 3, 3))),
    "too few rows": lambda new: sdgemm.cov(new((1, 3))),
    "ddof": lambda new: sdgemm.cov(new((3, 3)), ddof="1"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_gets_the_same_error_as_with_numpy(mistake):
    with pytest.raises((TypeError, ValueError)) as with_numpy:
        MISTAKES[mistake](lambda shape, dtype="float32": np.ones(shape, dtype))
    with pytest.raises(with_numpy.type) as with_dask:
        MISTAKES[mistake](unreadable)
    assert str(with_dask.value) == str(with_numpy.value)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sdgemm.matmul(X, np.ones((3, 3), "f4")), TypeError, "a is a Dask array and b is a numpy array"),
        (lambda: sdgemm.sdgemm([[1]], [[1]], 1, 1, X), TypeError, "a is a list and cd is a Dask array"),
        (lambda: sdgemm.gram(X, np.ones(3)), TypeError, "x is a Dask array and y is a numpy array"),
        (lambda: sdgemm.sdgemm(X, X, c=X), ValueError, "c is a Dask array, which cannot be written"),
        (lambda: sdgemm.matmul(X, X, out=X), ValueError, "out is a Dask array, which cannot be written"),
        (lambda: sdgemm.cov(X[X[:, 0] > 0]), ValueError, r"x\.compute_chunk_sizes\(\)"),
        (lambda: sdgemm.matmul(X, da.ma.masked_equal(X, 0)), TypeError, "b has chunks of type .*MaskedArray"),
        (lambda: sdgemm.gram(X, device=sdgemm.devices()[0]), TypeError, "SDGEMM_DEVICE on each worker"),
        (lambda: sdgemm.matmul(X, X, progress=True), ValueError, "ProgressBar"),
    ],
)
def test_what_cannot_work_on_a_cluster_is_refused_with_its_cure(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_results_are_lazy():
    results = [*sdgemm.sdgemm(X, X), sdgemm.matmul(X, X), sdgemm.gram(X, weights=X[0]), sdgemm.cov(X)]
    assert all(isinstance(result, da.Array) for result in results)


def test_only_the_outputs_asked_for_are_given():
    assert sdgemm.sdgemm(X, X, outputs="cd").c is None
    assert sdgemm.sdgemm(X, X, outputs="c").cd is None


def test_alpha_zero_never_computes_the_operands():
    assert (sdgemm.sdgemm(X, X, 0, 2, da.ones((3, 3))).cd.compute() == 2).all()


def test_beta_zero_never_computes_cd():
    ones = da.ones((3, 3), dtype="float32")
    assert (sdgemm.sdgemm(ones, ones, 1, 0, unreadable((3, 3), "float64")).cd.compute() == 3).all()


def test_a_device_is_looked_up_where_the_task_runs():
    ones = da.ones((3, 3), dtype="float32")
    lazy = sdgemm.matmul(ones, ones, device="native:99")
    with pytest.raises(ValueError, match="device is 'native:99'"):
        lazy.compute()


def test_numpy_users_never_import_dask():
    script = "import sys, sdgemm; sdgemm.matmul([1], [1]); sdgemm.cov([[1], [2]]); print('dask' in sys.modules)"
    assert run_script(script) == "False"
