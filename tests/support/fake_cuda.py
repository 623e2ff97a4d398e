"""A fake CUDA driver, which keeps its memory on the host and runs no kernel, and the fixture that installs it.

A test module that imports this one is skipped if the cuda extra is not installed.
"""

import ctypes
import gc
from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np
import pytest

from sdgemm.calls import call, staging
from sdgemm.gemm.planning import first_use
from sdgemm.runtime import discovery, installed
from tests.support.devices import H100

pytest.importorskip("cuda.bindings", reason="pip install 'sdgemm[cuda]'")
from cuda.bindings import driver as real

from sdgemm.runtime.cuda import devices, sequence
from sdgemm.runtime.cuda import stream as cuda

GPU = replace(H100, name="Described")
Status = real.CUresult


class Driver:
    """A stand-in for cuda.bindings.driver that lists the name of each call in `calls`.

    A function that is named in `failures` returns that status, after `grace` such calls have succeeded.
    """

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
    """Make `GPU` the only GPU, and return the fake driver that serves it."""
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
