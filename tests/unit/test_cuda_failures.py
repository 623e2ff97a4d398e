"""What happens when CUDA lacks something or fails. The driver here keeps its memory on the host, and runs no kernel."""

import ctypes
import gc
from dataclasses import replace
from functools import cache
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

import sdgemm
from sdgemm import DeviceError
from sdgemm.calls import call, staging
from sdgemm.core.errors import NothingWrittenError
from sdgemm.core.launch import Kernel
from sdgemm.gemm.fields import SIGNATURE
from sdgemm.gemm.planning import first_use
from sdgemm.runtime import discovery, installed
from tests.support.devices import H100

pytest.importorskip("cuda.bindings", reason="the cuda extra is not installed")
from cuda.bindings import driver as real
from cuda.bindings.nvrtc import nvrtcResult

from sdgemm.runtime.cuda import devices, nvrtc, sequence
from sdgemm.runtime.cuda import stream as cuda

GPU = replace(H100, name="Described")
Status = real.CUresult
X = np.ones((600, 600), "f4")


class Driver:
    """Notes each call. One that is named in `failures` gives that status, after `grace` such calls have succeeded."""

    CUstream = int

    def __init__(self):
        self.calls, self.failures, self.grace, self.has_pools = [], {}, 0, True
        self._memory, self._handles = [], count(1)

    def __getattr__(self, name):
        if not name.startswith("cu"):
            return getattr(real, name)

        def function(*arguments):
            self.calls.append(name)
            self.grace -= name in self.failures
            if name in self.failures and self.grace < 0:
                return (self.failures[name],) if name == "cuInit" else (self.failures[name], None)
            if name.startswith("cuMemAlloc"):
                self._memory.append(np.zeros(arguments[0], np.uint8))
                return 0, self._memory[-1].ctypes.data
            if name == "cuMemcpyAsync":
                ctypes.memmove(*arguments[:3])
            return (0,) if name == "cuInit" else (0, self.has_pools if "GetAttribute" in name else next(self._handles))

        return function


@pytest.fixture
def driver(monkeypatch):
    driver, context_of = Driver(), cache(cuda._Context)
    for module in (cuda, sequence, devices):
        monkeypatch.setattr(module, "driver", driver)
    for module in (cuda, sequence):
        monkeypatch.setattr(module, "context_of", context_of)
    monkeypatch.setattr(cuda, "compile_cubin", lambda *_: b"")
    monkeypatch.setattr(devices, "started_drivers", set())
    monkeypatch.setattr(discovery, "_failed_starts", {})
    monkeypatch.setattr(discovery.runtime("cuda"), "find_devices", lambda: ([GPU], []))
    monkeypatch.setattr(installed, "may_have_opencl_gpu", lambda: False)
    monkeypatch.setattr(first_use, "_set_aside", {})
    monkeypatch.setattr(staging, "_channels", {})
    monkeypatch.delenv("SDGEMM_DEVICE", raising=False)
    yield driver
    driver.failures.clear()
    staging.release_memory(GPU)
    call.forget()
    gc.collect()  # Tracebacks hold streams and memory, which only this driver can free.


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
