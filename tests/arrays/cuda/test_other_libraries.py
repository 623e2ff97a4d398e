"""CuPy, JAX, and arrays that offer nothing but a protocol."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sdgemm
from sdgemm import reference
from tests.support.bits import assert_same_bits, rough

A, B = rough(150, 9000), rough(9000, 70)

pytestmark = pytest.mark.gpu


def expected(a=A, b=B, *scaling):
    return reference.sdgemm(a, b, *scaling, mode="double-product")


def keep_busy(cupy):
    spin = 'extern "C" __global__ void spin() { long long t = clock64(); while (clock64() - t < 400000000); }'
    cupy.RawKernel(spin, "spin")((1,), (1,), ())


@pytest.mark.needs("cupy")
def test_cupy_views_on_a_side_stream():
    import cupy

    source, b = cupy.asarray(A), cupy.asarray(B)
    with cupy.cuda.Stream(non_blocking=True) as side:
        for _ in range(2):  # The first round loads every kernel, which may wait.
            cupy.cuda.runtime.deviceSynchronize()
            a = cupy.zeros_like(source)
            keep_busy(cupy)
            a[...] = source
            cd, c = sdgemm.sdgemm(a[::-1, 1:], b[1:, ::2], mode="double-product")
            del a
            still_running = not side.done
        assert isinstance(cd, cupy.ndarray)
        assert still_running
        for ours, theirs in zip((cd, c), expected(A[::-1, 1:], B[1:, ::2]), strict=True):
            assert_same_bits(ours.get(), theirs)


@pytest.mark.needs("jax")
def test_jax_arrays_come_back_ready_for_jax():
    import jax

    old = rough(150, 70, dtype="f8")
    with jax.enable_x64(True):
        given, slow = jax.numpy.asarray(old), jax.numpy.ones((8192, 8192), "float32")
        for _ in range(3):
            a = jax.numpy.asarray(A) * (slow @ slow)[0, 0] / 8192
            cd, c = sdgemm.sdgemm(a, jax.numpy.asarray(B), 2.0, 3.0, given, mode="double-product")
            del a
            doubled, squatter = cd + cd, jax.numpy.full(A.shape, np.nan, "float32")
            assert isinstance(c, jax.Array)
            assert c.devices() == squatter.devices()
            assert_same_bits(doubled, 2 * expected(A, B, 2, 3, old)[0])
            assert_same_bits(c, expected(A, B, 2, 3, old)[1])
        assert_same_bits(given, old)


@pytest.mark.needs("jax")
def test_jax_waits_for_a_long_product():
    import jax

    a = jax.numpy.ones((8192, 8192), "bfloat16")
    for _ in range(2):
        assert sdgemm.matmul(a, a, dtype="float32").min() == 8192
    assert sdgemm.matmul(a[0], a[0], dtype="float32") == 8192
    assert sdgemm.matmul(a[:0], a, dtype="float32").shape == (0, 8192)
    with pytest.raises(ValueError, match="jax_enable_x64"):
        sdgemm.matmul(a, a)


class OnlyInterface:
    def __init__(self, array):
        self._array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Version2(OnlyInterface):
    def __init__(self, array):
        super().__init__(array)
        self.__cuda_array_interface__["version"] = 2
        del self.__cuda_array_interface__["stream"]


class Both(OnlyInterface, OnlyDLPack):
    def __init__(self, array):
        OnlyInterface.__init__(self, array)
        OnlyDLPack.__init__(self, array)


WRAPPERS = [OnlyInterface, OnlyDLPack, Version2, Both]


@pytest.mark.needs("cupy")
@pytest.mark.parametrize("wrap", WRAPPERS)
def test_the_producers_next_work_follows_ours(wrap):
    import cupy

    with cupy.cuda.Stream(non_blocking=True):
        for _ in range(2):  # The first round loads every kernel, which may wait.
            a, out = cupy.ones((8192, 8192), "f4"), cupy.zeros((8192, 8192), "f8")
            sdgemm.matmul(wrap(a), wrap(a), out=wrap(out))
            a.fill(0)
            assert (float(out.min()), float(out.max())) == (8192, 8192)


@pytest.mark.needs("cupy")
@pytest.mark.parametrize("wrap", [OnlyInterface, Both])
def test_the_host_does_not_wait_for_a_producer_that_names_its_stream(wrap):
    import cupy

    with cupy.cuda.Stream(non_blocking=True) as side:
        a, out = cupy.ones((64, 64), "f4"), cupy.zeros((64, 64), "f8")
        for _ in range(2):
            side.synchronize()
            keep_busy(cupy)
            sdgemm.matmul(wrap(a), wrap(a), out=wrap(out))
            still_running = not side.done
        assert still_running
        assert float(out.min()) == 64


@pytest.mark.needs("cupy")
def test_a_result_from_the_arrays_namespace_is_ready_on_the_producers_stream():
    import cupy

    class Standard(OnlyDLPack):
        device, float64 = 0, "f8"

        def __init__(self, array):
            super().__init__(array)
            self.array = array

        def __array_namespace__(self):
            return self

        def empty(self, shape, dtype, device):
            return Standard(cupy.zeros(shape, dtype))

    with cupy.cuda.Stream(non_blocking=True):
        for _ in range(2):
            a = Standard(cupy.ones((8192, 8192), "f4"))
            assert float(sdgemm.matmul(a, a).array.min()) == 8192


@pytest.mark.needs("torch")
def test_torchs_interface_from_a_thread_that_has_no_context():
    import torch

    a, b, out = (torch.from_numpy(x).cuda() for x in (A, B, np.zeros((150, 70))))
    with ThreadPoolExecutor(1) as thread:
        thread.submit(sdgemm.matmul, OnlyInterface(a), OnlyInterface(b), out=OnlyInterface(out)).result()
    assert_same_bits(out.cpu(), expected()[0])


@pytest.mark.needs("cupy")
@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_bare_protocol_suffices(wrap):
    import cupy

    source = cupy.asarray(A)
    with cupy.cuda.Stream(non_blocking=True):
        a, out = cupy.zeros_like(source), wrap(c := cupy.zeros((150, 35), "f4"))
        b = wrap(cupy.asarray(B)[:, ::2])
        keep_busy(cupy)
        a[...] = source
        result = sdgemm.sdgemm(wrap(a), b, c=out, mode="double-product")
        assert result.c is out
        taken = cupy.from_dlpack(result.cd), cupy.asarray(result.cd)
        del a, b, result
        gc.collect()
        for cd in taken:
            assert_same_bits(cd.get(), expected(A, B[:, ::2])[0])
        assert_same_bits(c.get(), expected(A, B[:, ::2])[1])
