"""A call that looks like an earlier one is not checked or planned again, whatever its kind of array."""

import numpy as np
import pyopencl.array
import pytest

import sdgemm
from sdgemm import blas, buffers, reference
from sdgemm.calls import call
from tests.support.bits import assert_same_bits, rough

pytestmark = pytest.mark.on_pocl


@pytest.fixture
def preparations(monkeypatch):
    made, prepare = [], call._Preparer.prepare
    monkeypatch.setattr(call._Preparer, "prepare", lambda *arguments: made.append(1) or prepare(*arguments))
    call.forget()
    return made


def test_a_repeat_takes_its_own_data_and_scalars(kind, preparations):
    for seed, alpha, beta in [(0, 2.0, 0.5), (1, -1 / 3, 7.0), (2, 1e-9, -1.0)]:
        a, b, cd = rough(9, 5000, seed=seed), rough(5000, 20, seed=seed), rough(9, 20, seed=seed, dtype="f8")
        result = sdgemm.sdgemm(kind.put(a), kind.put(b), alpha, beta, kind.put(cd), **kind.options)
        assert_same_bits(kind.get(result.c), reference.sdgemm(a, b, alpha, beta, cd)[1])
    assert len(preparations) == 1


@pytest.mark.on_pocl("host-sqdist")
@pytest.mark.parametrize("routine", [sdgemm.cov, sdgemm.sqdist, lambda x, **options: blas.trsm(x, x, **options).cd])
def test_a_routine_of_several_products_repeats(kind, preparations, routine):
    x = rough(70, 70) + np.eye(70, dtype="f4") * 5000
    first, other, again = (kind.get(routine(kind.put(data), **kind.options)) for data in (x, x.T.copy(), x))
    assert len(preparations) == 1
    assert_same_bits(again, first)
    assert not np.array_equal(other, first)


def test_raw_buffers_repeat_at_other_offsets(queue, preparations):
    data = rough(3, 6, 6)
    x, cd = pyopencl.array.to_device(queue, data), pyopencl.array.zeros(queue, (6, 6), "f8")
    for member in range(3):
        matrix = x.data, 36 * member, 6
        buffers.gemm(queue, "row", "n", "n", 6, 6, 6, 1.0, *matrix, *matrix, 0.0, None, 0, 6, cd.data, 0, 6).wait()
        assert_same_bits(cd.get(), reference.sdgemm(data[member], data[member])[0])
    assert len(preparations) == 1


def test_what_may_differ_between_repeats_is_still_checked(preparations):
    a, c = rough(8, 8), np.empty((8, 8), "f4")
    expected = reference.sdgemm(a, a)[1]
    assert_same_bits(sdgemm.sdgemm(a, a, c=c).c, expected)
    assert_same_bits(sdgemm.sdgemm(a, a, c=a).c, expected)  # The output now overlaps the inputs.
    assert not sdgemm.sdgemm(a * np.nan, a, 0.0, c=c).c.any()
    c.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        sdgemm.sdgemm(a, a, c=c)


def test_dir_lists_what_is_public():
    names = set(dir(sdgemm))
    assert names == {
        *sdgemm.__all__,
        "__version__",
        "accuracy",
        "blas",
        "buffers",
        "jax",
        "linalg",
        "reference",
        "sum",
        "torch",
    }
    assert all(hasattr(sdgemm, name) for name in names - {"jax", "torch"})
