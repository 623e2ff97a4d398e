"""Lists the devices of every runtime, and finds the one that a caller means. Runtimes are imported on demand."""

import os
import sys
from functools import cache
from importlib.util import find_spec

from ..core.device import Device
from ..core.errors import DeviceError
from .base import Stream
from .fork import check_not_forked


@cache
def has_cuda_extra() -> bool:
    return bool(find_spec("cuda") and find_spec("cuda.bindings") and find_spec("cuda.core"))


@cache
def _opencl_devices() -> tuple[list[Device], list[str]]:
    from .opencl_devices import find_devices

    found, reasons = find_devices()
    return sorted(found, key=lambda device: (device.kind != "gpu", -device.compute_units)), reasons


@cache
def _cuda_devices() -> list[Device]:
    if not has_cuda_extra():
        return []
    from .cuda_devices import find_devices

    return find_devices()


def devices() -> list[Device]:
    """The usable devices, the best first. Pass one, or its `id`, as `device=`.

    Raises DeviceError, saying what to install, if there is none.
    """
    check_not_forked()
    found, reasons = _opencl_devices()
    if not (found := found + _cuda_devices()):
        raise DeviceError(" ".join(reasons))
    return sorted(found, key=lambda device: device.kind != "gpu")


def find_device(wanted: object, name: str = "device") -> Device:
    if isinstance(wanted, Device):
        return wanted
    if isinstance(wanted, str):
        return _find_by_name(wanted, name)
    if cl := sys.modules.get("pyopencl"):
        from .opencl_devices import describe

        if isinstance(wanted, cl.CommandQueue):
            return describe(wanted.device)
        if isinstance(wanted, cl.Device):
            return describe(wanted)
    raise TypeError(
        f"{name} is {wanted!r}. Pass 'cpu', 'gpu', an id from sdgemm.devices(), or a pyopencl device or queue."
    )


def chosen_device(wanted: object) -> Device | None:
    """The device that the caller or SDGEMM_DEVICE asks for, if either does."""
    if wanted is not None:
        return find_device(wanted)
    wanted = os.environ.get("SDGEMM_DEVICE")
    return find_device(wanted, "SDGEMM_DEVICE") if wanted else None


@cache
def default_devices() -> tuple[Device, Device | None]:
    """The best device for host arrays, and the best CPU. CUDA is started only if OpenCL offers nothing."""
    found = _opencl_devices()[0] or devices()
    return found[0], next((device for device in found if device.kind == "cpu"), None)


@cache
def _find_by_name(wanted: str, name: str) -> Device:
    for listing in (lambda: _opencl_devices()[0], devices):
        for device in listing():
            if wanted in (device.kind, device.id):
                return device
    listed = ", ".join(f"{device.id!r} ({device.name})" for device in devices())
    if wanted.startswith("cuda:") and not has_cuda_extra():
        raise DeviceError(f"{name} is {wanted!r}, which needs the cuda extra: pip install 'sdgemm[cuda]'.")
    if wanted in ("cpu", "gpu"):
        cure = "its driver" if wanted == "gpu" else "an OpenCL driver for it (pip install 'pyopencl[pocl]')"
        reasons = " ".join(_opencl_devices()[1]) or f"If there is one, install {cure}."
        raise DeviceError(f"{name} is {wanted!r}, but no usable {wanted.upper()} was found, only {listed}. {reasons}")
    raise ValueError(f"{name} is {wanted!r}. Pass 'cpu', 'gpu' or one of {listed}.")


def cuda_device(ordinal: int) -> Device:
    """The device of arrays in CUDA memory."""
    if not has_cuda_extra():
        raise DeviceError("Arrays in CUDA memory need the cuda extra: pip install 'sdgemm[cuda]'.")
    if ordinal >= len(found := _cuda_devices()):
        raise DeviceError(f"The arrays are on cuda:{ordinal}, which the CUDA driver does not list. Check the driver.")
    return found[ordinal]


def open_stream(device: Device) -> Stream:
    """A new stream of the library's own."""
    if device.id.startswith("cuda:"):
        from . import cuda

        return cuda.open_stream(device)
    from . import opencl

    return opencl.open_stream(device)
