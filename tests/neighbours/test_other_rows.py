"""With no base, nearest leaves out each row's own index and nothing else. "euclidean" only takes square roots."""

import numpy as np
import pytest

from sdgemm import nearest
from sdgemm.neighbours.kernels import METRICS
from tests.neighbours.test_nearest import data, truth
from tests.support.bits import assert_same_bits


def among_the_others(x, k, metric):
    """Rank all the rows, and then strike out each query's own."""
    values, indices = truth(x, x, len(x), "sqeuclidean" if metric == "euclidean" else metric)
    others = indices != np.arange(len(x))[:, None]
    values, indices = (ranked[others].reshape(len(x), -1)[:, :k] for ranked in (values, indices))
    return np.sqrt(values) if metric == "euclidean" else values, indices


def assert_found(found, expected, get=np.asarray):
    for actual, wanted in zip(found, expected, strict=True):
        assert_same_bits(get(actual), wanted)


@pytest.mark.on_pocl(metric="euclidean")
@pytest.mark.parametrize("metric", [*METRICS, "euclidean"])
def test_a_row_is_left_out_by_index_so_its_copies_are_found(kind, metric):
    options = {name: value for name, value in kind.options.items() if name != "memory_limit"}
    for values, k in (("duplicates", 3), ("special", 29), ("normal", 1)):
        x = data(values, 30, 5, 0)
        assert_found(nearest(kind.put(x), k=k, metric=metric, **options), among_the_others(x, k, metric), kind.get)


def test_each_block_of_queries_knows_its_own_rows(device):
    x = data("ties", 150, 2, 0)
    assert_found(nearest(x, k=4, memory_limit=1_090_000, device=device), among_the_others(x, 4, "sqeuclidean"))


def test_euclidean_keeps_the_order_of_squares_whose_roots_are_equal(device):
    found = nearest([0, 0], np.float32([[1, 2**-26], [1, 0], [3, 4]]), 3, metric="euclidean", device=device)
    assert (found.distances.tolist(), found.indices.tolist()) == ([1, 1, 5], [1, 0, 2])


@pytest.mark.needs("dask.array")
@pytest.mark.usefixtures("synchronous_dask")
@pytest.mark.parametrize("metric", ["euclidean", "inner-product"])
def test_dask_arrays_give_the_same_in_any_chunks(metric):
    import dask.array as da

    for values in ("duplicates", "special"):
        x = data(values, 30, 5, 0)
        lazy = da.from_array(x, ((1, 0, 9, 20), (2, 3)))
        assert_found(nearest(lazy, k=4, metric=metric, device="cpu"), among_the_others(x, 4, metric))
        assert_found(nearest(x, lazy, 4, metric=metric, device="cpu"), nearest(x, x, 4, metric=metric))


def test_refusals():
    with pytest.raises(ValueError, match=r"k is 3, and queries has shape \(3, 2\).*more than k rows"):
        nearest(np.ones((3, 2), "f4"), k=3)
    with pytest.raises(ValueError, match=r"queries has shape \(2,\). Pass a matrix"):
        nearest([1, 2])
