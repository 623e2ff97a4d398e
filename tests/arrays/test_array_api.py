"""Arrays that offer the array API standard and nothing more."""

import array_api_strict as xp
import numpy as np
import pytest

import sdgemm
from sdgemm import reference
from tests.support.bits import assert_same_bits, rough

A, B = rough(5, 40), rough(40, 7)
CD, C = reference.sdgemm(A, B, mode="double-product")
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["CPU_DEVICE", "device1"])
def put(request):
    return lambda array: xp.asarray(array, device=xp.Device(request.param))


def values(array):
    return np.from_dlpack(array.to_device(xp.Device("CPU_DEVICE")))


@pytest.mark.parametrize(("dtype", "expected"), [(None, CD), (xp.float64, CD), (xp.float32, C)], ids=["", "f8", "f4"])
def test_the_namespaces_dtypes_are_understood(put, dtype, expected):
    result = sdgemm.matmul(a := put(A), put(B), dtype=dtype)
    assert result.device == a.device
    assert_same_bits(values(result), expected)


@pytest.mark.parametrize("expected", [CD, C], ids=["f8", "f4"])
def test_out_decides_the_dtype(put, expected):
    out = put(np.zeros_like(expected))
    assert sdgemm.matmul(put(A), put(B), out=out) is out
    assert_same_bits(values(out), expected)


def test_complex_dtypes(put):
    result = sdgemm.matmul(put(np.array([1j, 2], "c8")), put(np.array([3, 4], "f4")), dtype=xp.complex64)
    assert (result.dtype, complex(result)) == (xp.complex64, 8 + 3j)


def test_every_routines_result_keeps_the_device(put):
    a, running = put(A), sdgemm.Gram(40)
    running.update(a)
    results = *sdgemm.sdgemm(a, put(B)), sdgemm.cov(a), sdgemm.gram(a), sdgemm.sqdist(a), running.result()
    assert {x.device for x in results} == {a.device}


def test_refusals():
    with pytest.raises(TypeError, match=r"dtype is .*int32"):
        sdgemm.matmul(xp.asarray(A), xp.asarray(B), dtype=xp.int32)
    with pytest.raises(ValueError, match=r"a is on .*CPU_DEVICE.* and b is on .*device1"):
        sdgemm.matmul(xp.asarray(A), xp.asarray(B, device=xp.Device("device1")))
