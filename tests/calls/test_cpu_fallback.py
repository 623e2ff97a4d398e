"""When a GPU that the library chose fails before it has written anything, the CPU gives the result."""

import numpy as np
import pytest

import sdgemm
from sdgemm import DeviceError, blas
from sdgemm.calls import placement
from tests.support.bits import assert_same_bits, rough
from tests.support.fake_cuda import GPU, Status
from tests.support.fake_cuda import driver as driver

X = rough(70, 70) + np.eye(70, dtype="f4") * 5000


def _in_place(x, **options):
    return sdgemm.sdgemm(x, x, 1.0, 2.0, np.float64(x), c=x, **options)


CALLS = {
    "product": lambda x, **options: [sdgemm.matmul(x, x, mode="float-product", **options)],
    "in place": _in_place,
    "triangle": lambda x, **options: blas.syrk(x, 1.0, 2.0, np.float64(x), mode="float-product", **options),
    "solve": lambda x, **options: blas.trsm(X, x, c=x, **options),
    "cov": lambda x, **options: [sdgemm.cov(x, **options)],
    "nearest": lambda x, **options: sdgemm.nearest(x, x, 3, **options),
}


@pytest.fixture
def eager_gpu(driver, monkeypatch):
    """The fake GPU, chosen for work of any size as long as it is listed."""
    monkeypatch.setattr(placement, "fastest_device", lambda demand, cpu, gpus: (gpus() or [cpu])[0])
    return driver


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("function", "status"),
    [
        ("cuDevicePrimaryCtxRetain", Status.CUDA_ERROR_DEVICE_UNAVAILABLE),
        ("cuMemAllocAsync", Status.CUDA_ERROR_OUT_OF_MEMORY),
        ("cuMemAllocHost", Status.CUDA_ERROR_OUT_OF_MEMORY),
    ],
    ids=["start", "device memory", "pinned memory"],
)
def test_the_cpu_gives_the_result(eager_gpu, name, function, status):
    eager_gpu.failures[function] = status
    results = CALLS[name](X.copy())
    assert function in eager_gpu.calls
    for actual, expected in zip(results, CALLS[name](X.copy(), device="cpu"), strict=True):
        assert_same_bits(actual, expected)


@pytest.mark.parametrize("how", ["keyword", "environment"])
def test_a_gpu_that_the_caller_chose_is_not_replaced(eager_gpu, monkeypatch, how):
    eager_gpu.failures["cuStreamCreate"] = Status.CUDA_ERROR_DEVICE_UNAVAILABLE
    if how == "environment":
        monkeypatch.setenv("SDGEMM_DEVICE", GPU.id)
    with pytest.raises(DeviceError, match="DEVICE_UNAVAILABLE"):
        sdgemm.matmul(X, X, device=GPU.id if how == "keyword" else None)


def test_searches_of_host_arrays_share_their_streams_and_free_their_memory(driver):
    def search():
        driver.calls.clear()
        sdgemm.nearest(X, X, device=GPU)
        return driver.calls

    with pytest.warns(RuntimeWarning, match="set aside"):  # The fake driver runs no kernel, so it fails this check.
        search()
    calls = search()
    assert "cuLaunchKernel" in calls
    assert "cuStreamCreate" not in calls
    assert calls.count("cuMemAllocAsync") == calls.count("cuMemFreeAsync") == 1
