"""Lists the devices of every runtime, and finds the one that a caller means. Drivers start only when they must."""

import os
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import cast

from ..core.arithmetic import DOUBLE_PRODUCT
from ..core.device import Device
from ..core.errors import DeviceError, NothingWrittenError
from ..core.extras import install_advice
from ..core.rates import flops
from . import fork, installed
from .base import Runtime, Stream

# Each is a package beside this file, and the first part of its devices' ids. Of equally fast devices, the first wins.
RUNTIMES = ("native", "cuda", "opencl")
_NO_PYOPENCL = (
    "OpenCL devices need pyopencl, which is not installed with sdgemm on Windows for Arm. Only GPUs and sdgemm.buffers "
    "use it. With an x64 Python: pip install pyopencl."
)

_failed_starts: dict[str, str] = {}  # the reason why a device would not start, by the device's id


@cache
def runtime(name: str) -> Runtime:
    """Import and return one of the RUNTIMES."""
    return cast(Runtime, import_module(f"{__package__}.{name}"))


@cache
def has_cuda_extra() -> bool:
    """Return whether the packages of the `cuda` extra are installed."""
    return bool(find_spec("cuda") and find_spec("cuda.bindings") and find_spec("cuda.core"))


def _find(name: str) -> tuple[list[Device], list[str]]:
    """Return one runtime's usable devices, and the reason why each other one is not usable."""
    if name == "cuda" and not has_cuda_extra():
        return [], []
    if name == "opencl" and not find_spec("pyopencl"):
        return [], [_NO_PYOPENCL]
    if name == "native":
        return runtime(name).find_devices()
    if fork.inherited_driver():
        return [], [fork.REFUSAL]
    try:
        return runtime(name).find_devices()
    except Exception as error:  # A broken driver or binding may raise anything, even as it is imported.
        return [], [f"The {name} runtime cannot start ({type(error).__name__}: {error}). Check its installation."]


def _best_first(found: list[Device]) -> list[Device]:
    return sorted(found, key=lambda x: (x.kind != "gpu", not x.is_native, -flops(x, DOUBLE_PRODUCT)))


def devices() -> list[Device]:
    """Return the usable devices: the GPUs, the fastest first, and then the CPUs.

    This starts every driver that is installed. The command `sdgemm devices` also says why any other device is not
    usable.

    Returns
    -------
    list of Device
        Each has an `id` such as "native:0" or "cuda:0", a `name`, a `kind` that is "cpu" or "gpu", and its `memory` in
        bytes. Its other attributes may change between releases. Pass a device, or its `id`, as any function's `device`.

    Raises
    ------
    DeviceError
        If there is none. The message says what to install.

    Examples
    --------
    >>> import sdgemm
    >>> cpu = next(device for device in sdgemm.devices() if device.kind == "cpu")
    >>> cpu.id
    'native:0'
    >>> sdgemm.matmul([[1, 2]], [[3], [4]], device=cpu)
    array([[11.]])
    """
    if not (found := [device for name in RUNTIMES for device in _find(name)[0]]):
        raise DeviceError(" ".join(unusable()))
    return _best_first(found)


def unusable() -> list[str]:
    """Return a message for each device or driver that was found but cannot be used, with what to do about it."""
    return [*(reason for name in RUNTIMES for reason in _find(name)[1]), *_failed_starts.values()]


def best_cpu() -> Device | None:
    """Return the native engine's device, or without that the CPU through OpenCL, or None."""
    return next(iter(_find("native")[0]), None) or opencl_cpu()


def opencl_cpu() -> Device | None:
    return next((device for device in _find("opencl")[0] if device.kind == "cpu"), None)


def best_gpus() -> list[Device]:
    """Return the GPUs that have not failed to start, the fastest first.

    OpenCL's loader starts every driver that is installed, PoCL too. So OpenCL is asked only if CUDA finds no GPU or
    refuses one, and not even then if PoCL is all that it would find.
    """
    found, refused = _find("cuda")
    if (refused or not found) and installed.may_have_opencl_gpu():
        found = found + _find("opencl")[0]
    return _best_first([device for device in found if device.kind == "gpu" and not failed_to_start(device)])


def find_device(wanted: object, name: str = "device") -> Device:
    """Return the Device for "cpu", "gpu", an id, a Device, or a pyopencl device or queue.

    `name` is what an error message calls the value.
    """
    if isinstance(wanted, Device):
        return wanted
    if isinstance(wanted, str):
        return _find_by_name(wanted, name)
    if cl := sys.modules.get("pyopencl"):
        from .opencl.devices import describe

        if isinstance(wanted, cl.CommandQueue):
            return describe(wanted.device)
        if isinstance(wanted, cl.Device):
            return describe(wanted)
    raise TypeError(
        f"{name} is {wanted!r}. Pass 'cpu', 'gpu', an id from sdgemm.devices(), or a pyopencl device or queue."
    )


def wanted_or_set(wanted: object) -> object:
    """Return the value of `device=`, or if that is None the value of SDGEMM_DEVICE, or None."""
    return (os.environ.get("SDGEMM_DEVICE") or None) if wanted is None else wanted


def chosen_device(wanted: object) -> Device | None:
    """Return the device that the caller or SDGEMM_DEVICE asks for, or None if neither does."""
    name, wanted = "SDGEMM_DEVICE" if wanted is None else "device", wanted_or_set(wanted)
    return None if wanted is None else find_device(wanted, name)


def best_device(wanted: object = None) -> Device:
    """Return the device that is asked for, or else the fastest one for large work."""
    return chosen_device(wanted) or next(iter(best_gpus()), None) or best_cpu() or devices()[0]


def _find_by_name(wanted: str, name: str) -> Device:
    """Return the device for "cpu", "gpu" or an id, or raise an error that lists the devices that there are."""
    prefix = wanted.partition(":")[0]
    listed = _find(prefix)[0] if prefix in RUNTIMES else best_gpus() if wanted == "gpu" else [best_cpu()]
    if found := next((device for device in listed if device and wanted in (device.kind, device.id)), None):
        return found
    if prefix == "cuda" and not has_cuda_extra():
        raise DeviceError(f"{name} is {wanted!r}, which needs the cuda extra: {install_advice('cuda')}.")
    others = ", ".join(f"{device.id!r} ({device.name})" for device in devices())
    reasons = " ".join(_find(prefix)[1] if prefix in RUNTIMES else unusable())
    if wanted in ("cpu", "gpu") or (prefix in RUNTIMES and reasons):
        reasons = reasons or "If there is one, install its driver."
        raise DeviceError(f"{name} is {wanted!r}, but no such device is usable, only {others}. {reasons}")
    raise ValueError(f"{name} is {wanted!r}. Pass 'cpu', 'gpu' or one of {others}.")


def cuda_device(ordinal: int) -> Device:
    """Return the Device for arrays on the CUDA device of this ordinal, or raise a DeviceError that says why not."""
    if not has_cuda_extra():
        raise DeviceError(f"Arrays in CUDA memory need the cuda extra: {install_advice('cuda')}.")
    found, reasons = _find("cuda")
    if device := next((device for device in found if device.id == f"cuda:{ordinal}"), None):
        return device
    cause = " ".join(reasons) or "The CUDA driver does not list it. Check the driver."
    raise DeviceError(f"The arrays are on cuda:{ordinal}, which is not usable. {cause}")


def open_stream(device: Device) -> Stream:
    """Return a new stream. A GPU that will not start is left out of `best_gpus` until it does start."""
    try:
        stream = runtime(device.runtime).open_stream(device)
    except (DeviceError, MemoryError) as error:
        if isinstance(error, DeviceError):  # Memory may well be free the next time.
            _failed_starts[device.id] = f"{device.id}, {device.name}, would not start: {error}"
        raise NothingWrittenError.like(error) from error
    _failed_starts.pop(device.id, None)
    return stream


def failed_to_start(device: Device) -> bool:
    return device.id in _failed_starts
