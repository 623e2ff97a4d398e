"""What the markers `gpu`, `opencl`, `needs` and `tool` do. A test that lacks something skips, and names the cure."""

import os
import shutil
import sys

import pytest

import sdgemm
from tests.support.selection import devices_of

# What to give pip for a module, and apt for a program, where that is not its own name.
_PIP_NAMES = {
    "cuda": "'sdgemm[cuda]'",
    "cupy": "cupy-cuda13x",
    "dask": "'sdgemm[dask]'",
    "distributed": "'sdgemm[dask]'",
    "matplotlib": "'sdgemm[plots]'",
    "ziglang": "'sdgemm[build]'",
}
_APT_NAMES = {"nm": "binutils", "qemu-aarch64": "qemu-user", "qemu-x86_64": "qemu-user"}

posix_only = pytest.mark.skipif(os.name != "posix", reason="they need a POSIX system")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="they need Linux")


def need(module):
    """Import and return an optional module, or skip. It is for fixtures, and for tests that need it only in part."""
    __tracebackhide__ = True  # The skip is reported at the caller's line.
    package = module.partition(".")[0]
    return pytest.importorskip(module, reason=f"pip install {_PIP_NAMES.get(package, package)}")


def need_cuda():
    """Return the first CUDA device, or skip."""
    found = [device for device in sdgemm.devices() if device.id == "cuda:0"]
    if not found:
        pytest.skip("they need an NVIDIA GPU, and pip install 'sdgemm[cuda]'")
    return found[0]


def add_implied_markers(item):
    """Add the markers that follow from a case's devices and fixtures."""
    devices, fixtures = devices_of(item), set(item.fixturenames)
    if "cuda" in fixtures or any(device.kind == "gpu" for device in devices):
        item.add_marker(pytest.mark.gpu)
    if fixtures & {"opencl_cpu", "opencl_device"} or any(device.runtime == "opencl" for device in devices):
        item.add_marker(pytest.mark.opencl)
    if "builder" in fixtures:
        item.add_marker(pytest.mark.needs("ziglang"))
    # A test that goes through a driver waits for its compiler.
    waits = item.get_closest_marker("gpu") or "opencl_cpu" in fixtures or any(not x.is_native for x in devices)
    if waits and not item.get_closest_marker("quick"):
        item.add_marker(pytest.mark.slow)


def skip_unless_needs_are_met(item):
    if item.get_closest_marker("gpu") and not any(device.kind == "gpu" for device in devices_of(item)):
        need_cuda()
    for program in _marker_arguments(item, "tool"):
        if not shutil.which(program):
            pytest.skip(f"apt install {_APT_NAMES.get(program, program)}")
    for module in _marker_arguments(item, "needs"):
        need(module)


def _marker_arguments(item, name):
    return [argument for marker in item.iter_markers(name) for argument in marker.args]
