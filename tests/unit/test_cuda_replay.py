"""A replay gives the driver the very parameters that ordinary launches do. The driver here only takes notes."""

import ctypes
from types import SimpleNamespace

import pytest

from sdgemm import DeviceError
from sdgemm.core.launch import BUFFER_COUNT, CALL_FIELDS
from sdgemm.execution.resident import run_resident
from sdgemm.planning.planner import make_plan
from sdgemm.planning.schedule import steps
from sdgemm.runtime.base import Memory
from tests.support.devices import H100
from tests.support.problems import launches_of, problem_of

pytest.importorskip("cuda.bindings", reason="the cuda extra is not installed")
from cuda.bindings.driver import CUresult

from sdgemm.runtime import cuda, cuda_replay


@pytest.mark.parametrize(
    ("shape", "mode", "limit"),
    [
        ((64, 64, 64), "double-product", None),
        ((64, 64, 2**22), "double-product", None),
        ((2000, 3000, 5000), "float-product", 50 << 20),
        ((8192, 8192, 8192), "correctly-rounded", None),
    ],
)
def test_it_launches_what_a_stream_would(monkeypatch, shape, mode, limit):
    plan = make_plan(problem_of(*shape, mode), H100, False, None, limit)
    job_size, seen, status = CALL_FIELDS.size + len(launches_of(plan)[0].fixed_fields), [], CUresult.CUDA_SUCCESS

    def launch(*arguments):
        job, *buffers = (ctypes.c_void_p * (1 + BUFFER_COUNT)).from_address(arguments[-2])
        seen.append((arguments[:-2], ctypes.string_at(job, job_size), [ctypes.string_at(x, 8) for x in buffers]))
        return (status,)

    driver = SimpleNamespace(
        CUstream=int, cuDevicePrimaryCtxRetain=lambda _: (0, 1), cuCtxGetCurrent=lambda: (0, 1), cuLaunchKernel=launch
    )
    for module in (cuda, cuda_replay):
        monkeypatch.setattr(module, "driver", driver)
        monkeypatch.setattr(module, "context_of", cuda._Context)
    monkeypatch.setattr(cuda._Context, "function", lambda _, kernel: kernel)

    stream = cuda.CudaStream(H100, 7)
    replay = cuda_replay.Replay(H100, ((x, step.offsets) for step in steps(plan) for x in step.launches))
    for first, alpha, beta in [(1, 2.0, 0.0), (20, -0.5, -0.0)]:
        addresses = [index << 40 for index in range(first, first + 9)]
        *arrays, workspace = ((Memory(address), 0) for address in addresses)
        run_resident(plan, stream, arrays, alpha, beta, workspace=workspace)
        replay.run(stream, addresses, alpha, beta)
        count = len(launches_of(plan))
        assert seen[:count] == seen[count:]
        seen.clear()

    status = CUresult.CUDA_ERROR_LAUNCH_FAILED
    with pytest.raises(DeviceError, match="LAUNCH_FAILED"):
        replay.run(stream, addresses, 1.0, 0.0)
    assert len(seen) == 1
