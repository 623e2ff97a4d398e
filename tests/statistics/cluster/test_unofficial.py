"""The parts of Dask that may change: its private ones, and its other implementation of arrays."""

from operator import add

import pytest

from tests.support.processes import run_script

da = pytest.importorskip("dask.array", reason="pip install 'sdgemm[dask]'")

from dask.task_spec import Alias, DataNode, Task  # noqa: E402

from sdgemm.statistics.cluster.unofficial import as_nodes, is_shuffle_barrier  # noqa: E402


def test_tuples_and_values_become_nodes():
    nodes = as_nodes({"data": 1, ("sum", 0): (add, "data", (add, "data", 5)), "alias": ("sum", 0)})
    assert list(map(type, nodes.values())) == [DataNode, Task, Alias]
    assert nodes["sum", 0].substitute({"data": "other"})({"other": 10}) == 25


@pytest.mark.needs("distributed")
@pytest.mark.parametrize(("method", "barriers"), [("p2p", 1), ("tasks", 0)])
def test_a_shuffle_is_known_by_its_barrier(method, barriers):
    array = da.ones((4, 4), chunks=(1, 4)).rechunk((4, 1), method=method)
    assert sum(map(is_shuffle_barrier, as_nodes(dict(array.__dask_graph__())).values())) == barriers


def test_query_planning_gives_the_same_bits():
    script = """
        import dask, dask.array as da, numpy as np, sdgemm
        from tests.support.bits import assert_same_bits, rough

        dask.config.set({"array.chunk-size": "100KiB"})
        x = rough(9000, 5)
        lazy = da.from_array(x, (2000, 2))
        for routine in [
            lambda x: sdgemm.sdgemm(x.T, x, 0.3, 2, sdgemm.gram(x * x)).c,
            lambda x: sdgemm.matmul(x[:, 0], x, mode="correctly-rounded"),
            lambda x: sdgemm.gram(x, weights=x[:, 1]),
            lambda x: sdgemm.cov(x[7:]) - sdgemm.cov(x[8:]),
            lambda x: sdgemm.gram(x[:0]),
            lambda x: sdgemm.nearest(x[:3], x, 4).indices,
            lambda x: sdgemm.corr(x, weights=abs(x[:, 1]), missing="pairwise"),
        ]:
            assert_same_bits(routine(lazy).compute(), routine(x))
        assert_same_bits(sdgemm.Moments(5).update(lazy).cov(), sdgemm.Moments(5).update(x).cov())
        print(hasattr(lazy, "expr"))
    """
    assert run_script(script, DASK_ARRAY__QUERY_PLANNING=True) == "True"
