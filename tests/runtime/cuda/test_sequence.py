"""Launches that are laid out once give the driver each run's own addresses and scalars."""

import ctypes
from types import SimpleNamespace

import pytest

from sdgemm import DeviceError
from sdgemm.gemm.fields import BUFFERS, JobFields
from tests.support.devices import H100
from tests.support.problems import launches_of, plan_of, problem_of

pytest.importorskip("cuda.bindings", reason="pip install 'sdgemm[cuda]'")
from cuda.bindings.driver import CUdevice_attribute, CUresult

from sdgemm.runtime.cuda import sequence
from sdgemm.runtime.cuda import stream as cuda


@pytest.mark.parametrize(
    ("shape", "mode", "limit"),
    [
        ((64, 64, 64), "double-product", None),
        ((64, 64, 2**22), "double-product", None),
        ((2000, 3000, 5000), "float-product", 50 << 20),
        ((8192, 8192, 8192), "correctly-rounded", None),
    ],
)
@pytest.mark.parametrize("is_joined", [False, True])
def test_each_run_has_its_own_addresses_and_scalars(monkeypatch, shape, mode, limit, is_joined):
    launches = launches_of(plan_of(problem_of(*shape, mode), H100, False, None, limit))
    seen, status, interruptions = [], CUresult.CUDA_SUCCESS, []

    def launch(kernel, groups, *arguments):
        if interruptions:  # A signal handler makes the same call, on other arrays.
            interruptions.pop()()
            seen.clear()
        job, *buffers = (ctypes.c_void_p * (1 + len(BUFFERS))).from_address(arguments[-2])
        job = JobFields.from_address(job)
        starts = [
            ctypes.c_uint64.from_address(x).value + getattr(job.offset, name)
            for x, name in zip(buffers, BUFFERS, strict=True)
        ]
        seen.append((kernel, groups, job.scalars.alpha, job.scalars.beta, starts))
        return (status,)

    driver = SimpleNamespace(
        CUstream=int,
        CUdevice_attribute=CUdevice_attribute,
        cuDeviceGetAttribute=lambda *_: (0, 1),
        cuDevicePrimaryCtxRetain=lambda _: (0, 1),
        cuCtxGetCurrent=lambda: (0, 1),
        cuLaunchKernel=launch,
    )
    for module in (cuda, sequence):
        monkeypatch.setattr(module, "driver", driver)
        monkeypatch.setattr(module, "context_of", cuda._Context)
    monkeypatch.setattr(cuda._Context, "function", lambda _, kernel: kernel)

    stream, bound = cuda.CudaStream(H100, 7), sequence.BoundLaunches(H100, launches, 10)
    if is_joined:
        bound = sequence.joined([sequence.BoundLaunches(H100, [x], 10) for x in launches])
    for first, alpha, beta in [(1, 2.0, 0.0), (20, -0.5, 3.0)]:
        addresses = [index << 40 for index in range(first, first + 10)]
        interruptions.append(lambda: bound(stream, [], [0] * 10, (7.0, 7.0, 0.0, 0.0)))
        bound(stream, [], addresses, (alpha, beta, 0.0, 0.0))
        assert seen == [
            (x.kernel, x.groups, *(x.scalars or (alpha, beta))[:2], [addresses[slot] + at for slot, at in x.bindings])
            for x in launches
        ]
        assert seen[-1][2:4] == (alpha, beta)
        seen.clear()

    status = CUresult.CUDA_ERROR_LAUNCH_FAILED
    with pytest.raises(DeviceError, match="LAUNCH_FAILED"):
        bound(stream, [], addresses, (1.0, 0.0, 0.0, 0.0))
    assert len(seen) == 1
