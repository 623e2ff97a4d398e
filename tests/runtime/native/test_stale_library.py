"""In a checkout, a kernel whose generated source has changed since the library was built is refused."""

import numpy as np
import pytest

import sdgemm
from sdgemm.calls import call, plan
from sdgemm.gemm.families import packed_cpu
from sdgemm.runtime import sources
from sdgemm.runtime.native import stream
from tests.support.planted import Fault

X = np.ones((40, 40), "f4")


@pytest.fixture(autouse=True)
def _nothing_remembered(monkeypatch):
    monkeypatch.setattr(stream, "IN_CHECKOUT", True)
    for forget in (call.forget, plan._kept_steps.cache_clear, stream._address_in_library.cache_clear):
        forget()
    yield
    call.forget()
    plan._kept_steps.cache_clear()


def test_a_fresh_library_is_accepted(cpu):
    assert (sdgemm.matmul(X, X, device=cpu) == 40).all()


@pytest.mark.parametrize("file", ["gemm/cpu/packed_cpu.cl", "gemm/cpu/pack.cl"], ids=["its own", "a linked one"])
def test_a_change_to_a_kernel_file_is_noticed(cpu, monkeypatch, file):
    line = '#include "gemm/cpu/panels.cl"'
    monkeypatch.setattr(sources, "read_kernel_file", Fault(file, line, f"{line}\n#define CHANGED").reader())
    with pytest.raises(sdgemm.DeviceError, match="python -m builder"):
        sdgemm.matmul(X, X, device=cpu)


def test_a_change_to_a_macro_that_python_defines_is_noticed(cpu, monkeypatch):
    monkeypatch.setattr(packed_cpu, "run_length", lambda device: 2)
    with pytest.raises(sdgemm.DeviceError, match="python -m builder"):
        sdgemm.matmul(X, X, device=cpu)
