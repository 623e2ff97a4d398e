"""What numpy computes on a result's way does not depend on how the calling thread rounds, or whether it flushes."""

import platform
from contextlib import contextmanager

import numpy as np
import pytest

import sdgemm
from sdgemm.accuracy import error_bound
from sdgemm.core.arithmetic import SEGMENT
from sdgemm.runtime.native.library import library
from tests.support.bits import assert_same_bits, rough

# Bits of MXCSR and of FPCR.
ON_X86 = {"flushing": 0x8040, "downward": 0x2000, "upward": 0x4000, "toward zero": 0x6000}
ON_ARM = {"flushing": 1 << 24, "downward": 2 << 22, "upward": 1 << 22, "toward zero": 3 << 22}
HABITS = ON_ARM if platform.machine().lower() in ("aarch64", "arm64") else ON_X86

K = 2 * SEGMENT + 1
X, CD = rough(K, 3), rough(3, 3, dtype="f8")
TINY, TINY_WIDE = np.ldexp(X, -140), np.ldexp(rough(K, 3, dtype="f8"), -535)
SMALL, TINY_COMPLEX = np.float32([[2.0**-70]]), np.ldexp(rough(K, 6), -140).view("c8")


@contextmanager
def habit_of(name):
    before = library.sdgemm_swap_controls(library.sdgemm_standard_controls() | HABITS[name])
    try:
        yield
    finally:
        library.sdgemm_swap_controls(before)


def sums():
    ones, small = np.ones(4), np.array([2.0**-60, -(2.0**-60), 0, 0])
    return (ones + small).tobytes(), (np.array([1], "u8").view("f8") * 1).tobytes()


@pytest.mark.parametrize("habit", HABITS)
def test_each_habit_changes_numpys_results(habit):
    with habit_of(habit):
        changed = sums()
    assert changed != sums()


ON_DASK = {
    "a subnormal c": lambda put: sdgemm.sdgemm(put(SMALL), put(SMALL), mode="double-product").c,
    "the epilogue": lambda put: sdgemm.sdgemm(put(X.T), put(X), 0.3, -0.7, put(CD)).cd,
    "c": lambda put: sdgemm.sdgemm(put(X.T), put(X)).c,
    "a subnormal alpha": lambda put: sdgemm.sdgemm(put(X.T), put(X), 5e-324).cd,
    "a subnormal beta": lambda put: sdgemm.sdgemm(put(X.T), put(X), 0, 1e-310, put(CD)).cd,
    "subnormal sums": lambda put: sdgemm.gram(put(TINY_WIDE)),
    "complex": lambda put: sdgemm.sdgemm(put(TINY.T), put(TINY_COMPLEX), 0.3j, mode="double-product").cd,
    "complex and float64": lambda put: sdgemm.matmul(put(TINY_COMPLEX.T), put(X, "f8")),
    "exact sums": lambda put: sdgemm.matmul(put(TINY.T), put(X), dtype="f4", mode="correctly-rounded"),
    "cov": lambda put: sdgemm.cov(put(X)),
    "a subnormal cov": lambda put: sdgemm.cov(put(TINY_WIDE)),
}


@pytest.mark.needs("dask.array")
@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("call", ON_DASK)
def test_dask(habit, call):
    import dask
    import dask.array as da

    with dask.config.set({"array.chunk-size": "300KiB"}), habit_of(habit):
        result = ON_DASK[call](lambda x, dtype=None: da.from_array(np.asarray(x, dtype), 5000))
        result = result.compute(scheduler="synchronous")
    assert_same_bits(result, ON_DASK[call](np.array))
    assert result.any()


def running_gram(*pieces, weights=None):
    running = sdgemm.Gram(3)
    for piece in pieces:
        running.update(piece, weights if piece is pieces[0] else None)
    return running.result()


ON_HOST = {
    "Gram": lambda: running_gram(X, X[:9], X),
    "subnormal Gram": lambda: running_gram(TINY_WIDE, TINY_WIDE),
    "Gram of two types": lambda: running_gram(TINY[:9], TINY_WIDE[:9], weights=X[:9, 0]),
    "bound": lambda: error_bound(X.T, X, 0.3, -0.7, CD, mode="float-block"),
    "bound of subnormals": lambda: error_bound(TINY.T, TINY, mode="float-product"),
    "subnormal bound": lambda: error_bound(TINY_WIDE.T, TINY_WIDE, 1e-310),
}


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("call", ON_HOST)
def test_gram_and_the_bounds(habit, call):
    with habit_of(habit):
        result = ON_HOST[call]()
    assert_same_bits(result, ON_HOST[call]())
    assert result.all()
