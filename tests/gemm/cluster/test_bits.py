"""Whatever their chunks, Dask arrays give the bits of one machine."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sdgemm
from sdgemm import reference
from sdgemm.calls.options import Options
from sdgemm.core.arithmetic import GROUP, MODES, SEGMENT
from tests.support.bits import assert_same_bits, rough
from tests.support.chunks import DEPTHS, assert_computes_to, budget_of, budgets, chunked
from tests.support.strategies import cases

dask = pytest.importorskip("dask", reason="pip install 'sdgemm[dask]'")
da = pytest.importorskip("dask.array", reason="pip install 'sdgemm[dask]'")

pytestmark = pytest.mark.usefixtures("synchronous_dask")


def rough_complex(*shape, seed=0, dtype=np.float32):
    return rough(*shape, seed=seed, dtype=np.result_type(dtype, np.complex64))


def assert_matches_reference(data, a, b, alpha, beta, cd, mode):
    result = sdgemm.sdgemm(chunked(data, a), chunked(data, b), alpha, beta, chunked(data, cd), mode=mode)
    for lazy, expected in zip(dask.persist(*result), reference.sdgemm(a, b, alpha, beta, cd, mode=mode), strict=True):
        assert_computes_to(lazy, expected)


@given(cases([0, 1, 2, 3], DEPTHS, [(), (), (2,)]), st.sampled_from(MODES), budgets, st.data())
def test_any_chunks_give_the_reference_bits(case, mode, budget, data):
    a, b, alpha, beta, cd = case.arguments()
    with budget_of(budget):
        assert_matches_reference(data, a.astype(np.float32), b.astype(np.float32), alpha, beta, cd, mode)


@given(
    st.sampled_from([0, 5, SEGMENT // 2 + 1, SEGMENT + 1, (GROUP + 1) * SEGMENT // 2 + 3]),
    st.tuples(*[st.sampled_from([1, 0, 1 / 3 - 0.7j, 2j, -0.7])] * 2),
    st.sampled_from(["both", "a", "b"]),
    st.sampled_from([1.0, np.inf, 3e38]),
    st.sampled_from(MODES),
    budgets,
    st.data(),
)
def test_complex_operands_give_the_reference_bits(k, scalars, which, extreme, mode, budget, data):
    a = rough(2, k) if which == "b" else rough_complex(2, k)
    b = rough(k, 3) if which == "a" else rough_complex(k, 3)
    a[0, :1] = extreme
    with budget_of(budget):
        assert_matches_reference(data, a, b, *scalars, rough_complex(2, 3, dtype=np.float64), mode)


@given(
    st.sampled_from([((), ()), ((), (2,)), ((2,), ()), ((3, 1, 2), (2,)), ((), (3, 2)), ((2, 1, 2), (3, 1))]),
    st.sampled_from([0, 3, SEGMENT + 1]),
    st.sampled_from([np.float64, np.float32]),
    budgets,
    st.data(),
)
def test_matmul_takes_vectors_and_broadcasts(sides, k, dtype, budget, data):
    left, right = sides
    a, b = rough(*left, k), rough(*right[:-1], k, *right[-1:], seed=1)
    with budget_of(budget):
        lazy = sdgemm.matmul(chunked(data, a), chunked(data, b), dtype=dtype)
    assert_computes_to(lazy, sdgemm.matmul(a, b, dtype=dtype))


@pytest.mark.parametrize("budget", ["40KiB", "1MiB", "16MiB"])
def test_three_levels_of_sums_are_joined_in_order(budget):
    k = (GROUP * GROUP + GROUP + 1) * SEGMENT + 5
    a, b = rough(1, k), rough(k, 1)
    with budget_of(budget):
        lazy = sdgemm.matmul(da.from_array(a, 100_003), da.from_array(b, 77_777))
    assert_computes_to(lazy, reference.sdgemm(a, b, mode="double-product")[0])


def test_large_tiles_are_joined_a_few_at_a_time_in_the_same_order():
    from sdgemm.gemm.cluster.graph import SumGraph

    terms = rough(GROUP + 7, 100, dtype=np.float64)
    lazy = da.from_array(terms, (1, -1))
    with budget_of(3 * terms[0].nbytes):
        graph = SumGraph("test", [lazy], [(100,)], "float64", Options())
    graph.sum_tile((0,), [(np.ravel, (lazy.name, i, 0)) for i in range(len(terms))])
    sums = graph.array()
    assert max(map(len, sums.dask.get_all_dependencies().values())) == 3
    assert_computes_to(sums, terms[:GROUP].cumsum(0)[-1] + terms[GROUP:].cumsum(0)[-1])


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.float16, np.bool_])
def test_narrow_types_in_chunks_of_one_element_are_taken(dtype):
    a = np.arange(12).reshape(3, 4).astype(dtype)
    assert_computes_to(sdgemm.matmul(da.from_array(a, 1), da.from_array(a.T, 1)), sdgemm.matmul(a, a.T))


@pytest.mark.parametrize("types", [("f8", "f4"), ("i1", ">f8"), ("f8", "f8"), ("c8", "f8"), (">c16", "f4")], ids=str)
def test_float64_operands_give_the_bits_of_one_machine(types):
    a, b = rough(3, 2 * SEGMENT + 5, dtype=types[0]), rough(2 * SEGMENT + 5, 2, dtype=types[1])
    with budget_of("200KiB"):
        lazy = sdgemm.sdgemm(da.from_array(a, (2, 3000)), da.from_array(b, 5000), 0.3, mode="double-product")
    for ours, expected in zip(lazy, sdgemm.sdgemm(a, b, 0.3, mode="double-product"), strict=True):
        assert_computes_to(ours, expected)


def test_results_of_one_shape_keep_their_own_tasks():
    arrays = [rough(SEGMENT + 1, 2, seed=seed) for seed in range(2)]
    for routine in (sdgemm.gram, sdgemm.cov):
        lazy = da.stack([routine(da.from_array(x, 1000)) for x in arrays])
        assert_computes_to(lazy, np.stack(list(map(routine, arrays))))


def test_calls_that_differ_only_in_an_option_keep_their_own_results():
    a, b = rough(2, SEGMENT + 1), rough(SEGMENT + 1, 2)
    calls = [(alpha, mode) for alpha in (1.0, 0.3) for mode in MODES]
    lazy = [sdgemm.sdgemm(da.from_array(a), da.from_array(b), alpha, mode=mode).cd for alpha, mode in calls]
    for actual, (alpha, mode) in zip(dask.compute(*lazy), calls, strict=True):
        assert_same_bits(actual, reference.sdgemm(a, b, alpha, mode=mode)[0])


def test_correctly_rounded_sums_stay_exact_between_tasks():
    x = np.ldexp(rough(3 * SEGMENT, 3), np.arange(3 * SEGMENT)[:, None] % 200 - 100)
    x[2 * SEGMENT :] = x[:SEGMENT] * [1, -1, 1]
    x[SEGMENT : 2 * SEGMENT] = np.sign(x[:SEGMENT]) * 1e-20
    z, lazy, mode = x * np.complex64(1 + 2j), da.from_array(x, (5000, 2)), "correctly-rounded"
    with budget_of("100KiB"):
        assert_computes_to(sdgemm.gram(lazy, mode=mode), reference.sdgemm(x.T, x, mode=mode)[0])
        assert_computes_to(sdgemm.matmul(lazy.T, lazy, mode=mode), reference.sdgemm(x.T, x, mode=mode)[0])
        assert_computes_to(sdgemm.matmul(lazy.T, da.from_array(z), mode=mode), reference.sdgemm(x.T, z, mode=mode)[0])
