"""Tests run on every device that is found, or on SDGEMM_DEVICE alone."""

import ctypes
import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

import sdgemm
from sdgemm.runtime import discovery, sources
from sdgemm.runtime.discovery import find_device
from sdgemm.runtime.native import stream
from sdgemm.runtime.native.devices import instruction_sets
from sdgemm.runtime.native_build import symbol
from tests.support.devices import devices_under_test, queue_on
from tests.support.kinds import KINDS
from tests.support.selection import devices_of, selected

_COMMON = {"deadline": None, "suppress_health_check": list(HealthCheck), "print_blob": True}
settings.register_profile(
    "quick",
    max_examples=30,
    derandomize=True,
    database=None,
    phases=[phase for phase in Phase if phase != Phase.explain],
    **_COMMON,
)
settings.register_profile("long", max_examples=1000, derandomize=False, **_COMMON)
settings.load_profile(os.environ.get("SDGEMM_TEST_PROFILE", "quick"))

# A tuning file of the user's own would change which kernels the tests reach. Child processes inherit the path.
os.environ.setdefault("SDGEMM_CACHE_DIR", str(Path(__file__).parents[1] / ".pytest_cache" / "sdgemm"))
os.environ["PYTHONPATH"] = os.pathsep.join(
    [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
)
for name in ("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"):  # Without a cache, each link takes a quarter of a minute.
    os.environ.setdefault(name, str(Path(__file__).parents[1] / ".pytest_cache" / "zig"))
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

_DEVICE_PARAMETERS = {
    "device": lambda device: True,
    "cpu_device": lambda device: device.kind == "cpu",
    "driven_device": lambda device: not device.is_native,
    "opencl_device": lambda device: device.runtime == "opencl",
}


def pytest_generate_tests(metafunc):
    for name, suits in _DEVICE_PARAMETERS.items():
        if name in metafunc.fixturenames:
            found = list(filter(suits, devices_under_test()))
            metafunc.parametrize(name, found, ids=lambda device: f"{device.kind}-{device.id}")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that goes through a driver waits for its compiler, and so is slow."""
    items[:] = selected(items)
    for item in items:
        if any(not x.is_native for x in devices_of(item)) or {"opencl_cpu", "cuda"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def cpu():
    """The native engine."""
    return find_device("native:0")


@pytest.fixture
def opencl_cpu():
    if not (found := discovery.opencl_cpu()):
        pytest.skip("no OpenCL driver compiles for this CPU: `sdgemm devices` says what to install")
    return found


@pytest.fixture
def emulating_cpu(opencl_cpu):
    if opencl_cpu.miscompiles_emulations:
        pytest.skip("this driver is refused the twins")
    return opencl_cpu


@pytest.fixture
def queue(opencl_device):
    """A queue in a context that the tests share, so that its kernels are built once."""
    return queue_on(opencl_device)


@pytest.fixture(params=KINDS)
def kind(request, device):
    return KINDS[request.param](device)


@pytest.fixture
def cuda():
    found = [device for device in sdgemm.devices() if device.id == "cuda:0"]
    if not found:
        pytest.skip("there is no CUDA device, or the cuda extra is not installed")
    return found[0]


@pytest.fixture(scope="session")
def builder():
    pytest.importorskip("ziglang", reason="the build extra is not installed")
    from builder import engine

    return engine


@pytest.fixture
def rebuilt(builder, cpu, monkeypatch, tmp_path):
    """Gives a device like `cpu` whose kernels are built as they are needed: with a Fault, or with other defines."""

    def device(fault=None, defines=None, **changes):
        special, usual = replace(cpu, name=str(tmp_path), **changes), stream.entry_point

        @cache
        def built(kernel):
            own = dict(kernel.defines)
            changed = kernel._replace(
                defines=tuple((own | {x: y for x, y in (defines or {}).items() if x in own}).items())
            )
            with monkeypatch.context() as patch:
                if fault:
                    patch.setattr(sources, "read_kernel_file", fault.reader())
                units = builder.kernel_units(instruction_sets()[-1], [changed])
            builder.link(builder.this_target(), units, path := tmp_path / f"{symbol(kernel, cpu.target)}.so")
            return ctypes.cast(ctypes.CDLL(path)[symbol(changed, cpu.target)], ctypes.c_void_p).value

        def entry_point(kernel, device):
            return built(kernel._replace(constants=())) if device == special else usual(kernel, device)

        monkeypatch.setattr(stream, "entry_point", entry_point)
        return special

    return device
