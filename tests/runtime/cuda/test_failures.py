"""What happens when CUDA lacks something or fails. The driver here keeps its memory on the host, and runs no kernel."""

from types import SimpleNamespace

import numpy as np
import pytest

import sdgemm
from sdgemm import DeviceError
from sdgemm.core.errors import NothingWrittenError
from sdgemm.core.launch import Kernel
from sdgemm.gemm.fields import SIGNATURE
from sdgemm.runtime import discovery

pytest.importorskip("cuda.bindings", reason="pip install 'sdgemm[cuda]'")
from cuda.bindings.nvrtc import nvrtcResult

from sdgemm.runtime.cuda import devices, nvrtc
from sdgemm.runtime.cuda import stream as cuda
from tests.support.fake_cuda import GPU, Status
from tests.support.fake_cuda import driver as driver

X = np.ones((600, 600), "f4")


@pytest.mark.parametrize(
    ("has_pools", "expected"),
    [(True, ["cuMemAllocAsync", "cuMemFreeAsync"]), (False, ["cuMemAlloc", "cuStreamSynchronize", "cuMemFree"])],
)
def test_memory_outlives_its_work_and_a_stream_its_memory(driver, has_pools, expected):
    driver.has_pools = has_pools
    memory = cuda.open_stream(GPU).allocate(100)
    assert "cuStreamDestroy" not in driver.calls
    del memory
    assert [x for x in driver.calls if x.startswith(("cuMem", "cuStream"))][1:] == [*expected, "cuStreamDestroy"]


@pytest.mark.parametrize("status", [Status.CUDA_ERROR_NOT_SUPPORTED, Status.CUDA_ERROR_OUT_OF_MEMORY], ids=str)
@pytest.mark.parametrize(
    "function",
    [
        *("cuDeviceGetAttribute", "cuDevicePrimaryCtxRetain", "cuCtxGetCurrent", "cuCtxPushCurrent", "cuCtxPopCurrent"),
        *("cuStreamCreate", "cuMemAllocHost", "cuMemAllocAsync", "cuModuleLoadData", "cuLaunchKernel"),
    ],
)
def test_a_failure_before_any_result_says_that_nothing_was_written(driver, function, status):
    driver.failures[function], out = status, np.full(X.shape, 7.0)
    with pytest.raises(NothingWrittenError) as raised:
        sdgemm.matmul(X, X, out=out, mode="float-product", device=GPU)
    assert isinstance(raised.value, MemoryError) == (status == Status.CUDA_ERROR_OUT_OF_MEMORY)
    assert (out == 7).all()


def test_a_failure_after_some_results_does_not(driver):
    driver.failures["cuLaunchKernel"], driver.grace, out = Status.CUDA_ERROR_LAUNCH_FAILED, 3, np.full(X.shape, 7.0)
    with pytest.raises(DeviceError) as raised:
        sdgemm.matmul(X, X, out=out, mode="float-product", device=GPU, memory_limit=3_000_000)
    assert not isinstance(raised.value, NothingWrittenError)
    assert (out != 7).any()


def test_a_gpu_that_will_not_start_is_no_longer_chosen_and_keeps_its_paths(driver):
    large = np.broadcast_to(X[0, 0], (8192, 8192))
    assert sdgemm.explain(large, large).device == GPU
    driver.failures["cuDevicePrimaryCtxRetain"] = Status.CUDA_ERROR_DEVICE_UNAVAILABLE
    with pytest.raises(NothingWrittenError, match="DEVICE_UNAVAILABLE"):
        sdgemm.matmul(X, X, device=GPU)
    assert sdgemm.explain(large, large).device.is_native
    assert sdgemm.explain(large, large, device=GPU).path == "tensor"
    driver.failures.clear()
    discovery.open_stream(GPU)
    assert discovery.best_gpus() == [GPU]


@pytest.mark.parametrize("function", ["cuInit", "cuDriverGetVersion", "cuDeviceGetCount", "cuDeviceGet"])
def test_a_driver_that_cannot_list_its_gpus_says_why_and_leaves_the_cpu(driver, monkeypatch, function):
    driver.failures[function] = Status.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH
    monkeypatch.setattr(discovery.runtime("cuda"), "find_devices", devices.find_devices.__wrapped__)
    assert discovery.best_device().is_native
    with pytest.raises(DeviceError, match="DRIVER_MISMATCH"):
        discovery.cuda_device(0)


NVRTC_CALLS = {"Version": (13, 0), "CreateProgram": (1,), "CompileProgram": (), "GetCUBINSize": (4,), "GetCUBIN": ()}


@pytest.mark.parametrize("failing", NVRTC_CALLS)
def test_no_failure_of_nvrtc_is_passed_over_or_cached(monkeypatch, tmp_path, failing):
    values = NVRTC_CALLS | {"GetProgramLogSize": (1,), "GetProgramLog": (), "DestroyProgram": ()}
    replies = {
        name: (nvrtcResult.NVRTC_ERROR_OUT_OF_MEMORY if name == failing else 0, *x) for name, x in values.items()
    }
    functions = {f"nvrtc{name}": lambda *_, reply=reply: reply for name, reply in replies.items()}
    monkeypatch.setattr(nvrtc, "nvrtc", SimpleNamespace(**functions))
    monkeypatch.setenv("SDGEMM_CACHE_DIR", str(tmp_path))
    with pytest.raises(DeviceError, match="NVRTC_ERROR_OUT_OF_MEMORY"):
        nvrtc.compile_cubin(Kernel("gemm/fold", SIGNATURE, 1, 0, ()), GPU)
    assert not list(tmp_path.iterdir())
