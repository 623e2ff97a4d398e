"""The native engine repeats a small call on numpy arrays by itself, with the results of the long way round."""

import gc
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sdgemm
from sdgemm import blas, reference
from sdgemm.calls import call
from tests.support.bits import assert_same_bits, rough

A, B = rough(9, 9), rough(9, 9, seed=1)


@pytest.fixture(autouse=True)
def long_runs(monkeypatch):
    """The calls that have gone through Python."""
    runs, run = [], call.Prepared.run
    monkeypatch.setattr(call.Prepared, "run", lambda *arguments: runs.append(1) or run(*arguments))
    monkeypatch.setenv("SDGEMM_DEVICE", "cpu")
    call.forget()
    return runs


def fresh(function, *arguments, **keywords):
    call.forget()
    return function(*arguments, **keywords)


@pytest.mark.parametrize(
    "function",
    [
        sdgemm.matmul,
        lambda a, b: sdgemm.sdgemm(a, b, 0.3).c,
        lambda a, b: sdgemm.sdgemm(a, b, 2, 0.5, np.ones((9, 9))).cd,
        lambda a, b: sdgemm.matmul(a[::-1], b.T, mode="correctly-rounded"),
        lambda a, b: blas.trmm(a, b).cd,
        sdgemm.gram,
        sdgemm.sqdist,
    ],
)
def test_a_repeat_skips_python_and_reads_the_new_values(function, long_runs):
    expected = fresh(function, B, A)
    fresh(function, A, B)
    long_runs.clear()
    assert_same_bits(function(B, A), expected)
    assert not long_runs


def misaligned(x):
    copy = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    copy[:] = x
    return copy


@pytest.mark.parametrize(
    "change",
    [np.transpose, np.flipud, misaligned, lambda x: x.astype(">f4"), lambda x: x.astype("f8"), lambda x: x[:5]],
)
def test_an_array_that_differs_in_anything_but_its_values_takes_no_other_shortcut(change):
    expected = fresh(sdgemm.matmul, change(A), B)
    fresh(sdgemm.matmul, A, B)
    for _ in range(3):
        assert_same_bits(sdgemm.matmul(change(A), B), expected)


def test_scalars_are_read_at_each_call_and_zeros_keep_their_meaning():
    a = np.where(np.eye(9), np.nan, A).astype("f4")
    for alpha, beta in 2 * [(1.0, 0.5), (0.0, 0.5), (-0.0, 3), (5e-324, 0.0), (-2, 1), (2**53 - 1, np.float32(0.1))]:
        for operand in (A, a):
            expected = reference.sdgemm(operand, B, float(alpha), float(beta), np.ones((9, 9)))
            assert_same_bits(sdgemm.sdgemm(operand, B, alpha, beta, np.ones((9, 9))).cd, expected[0])


def test_an_output_that_overlaps_an_input_is_noticed_after_one_that_did_not():
    expected = sdgemm.matmul(A, B, out=np.empty_like(A), dtype="float32")
    a = A.copy()
    assert sdgemm.matmul(a, B, out=a, dtype="float32") is a
    assert_same_bits(a, expected)


def test_bad_arguments_are_refused_after_good_ones():
    out = sdgemm.matmul(A, B, out=np.empty((9, 9)))
    out.flags.writeable = False
    with pytest.raises(ValueError, match="out"):
        sdgemm.matmul(A, B, out=out)
    sdgemm.matmul(A, B)
    with pytest.raises(TypeError, match="mask"):
        sdgemm.matmul(np.ma.masked_less(A, 0), B)
    with pytest.raises((TypeError, ValueError), match="mode"):
        sdgemm.matmul(A, B, mode=[])


def test_a_change_of_the_wanted_device_is_noticed(monkeypatch):
    sdgemm.matmul(A, B)
    monkeypatch.setenv("SDGEMM_DEVICE", "abacus")
    with pytest.raises((ValueError, sdgemm.DeviceError), match="abacus"):
        sdgemm.matmul(A, B)


def test_threads_do_not_share_working_memory():
    operands = [rough(40, 40, seed=seed) for seed in range(8)]

    def square(a):
        return sdgemm.matmul(a, a, mode="correctly-rounded").tobytes()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(square, operands * 200)) == list(map(square, operands)) * 200


def test_neither_a_shortcut_nor_a_miss_leaks(long_runs):
    out, odd = np.empty((9, 9)), A.astype(">f4")

    def held_after(calls):
        for _ in range(calls):
            sdgemm.sdgemm(A, B), sdgemm.matmul(A, B, out=out), sdgemm.matmul(odd, B)
        long_runs.clear()
        gc.collect()
        return tracemalloc.get_traced_memory()[0], list(map(sys.getrefcount, (A, B, out, odd, np.ndarray)))

    tracemalloc.start()
    try:
        before, after = held_after(100), held_after(2000)
    finally:
        tracemalloc.stop()
    assert after[1] == before[1]
    assert after[0] - before[0] < 16_000
