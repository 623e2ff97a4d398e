"""Finds and describes CUDA devices."""

from functools import cache
from typing import Any

from cuda.bindings import driver

from ...core.device import Device
from ...core.errors import DeviceError
from ..fork import started_drivers
from ..locks import set_up
from .nvrtc import obstacle


def checked(reply: tuple[Any, ...]) -> Any:
    """Return the value of a driver call, whose reply starts with its status, or raise if the call failed."""
    if reply[0]:
        if reply[0] == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
            raise MemoryError("The GPU is out of memory. Free some, or pass a smaller memory_limit.")
        raise DeviceError(f"CUDA failed with {reply[0].name}. If an earlier kernel faulted, restart the process.")
    return reply[-1]


@cache
def find_devices() -> tuple[list[Device], list[str]]:
    """Start the driver, and return the usable devices and the reason why each other one is not usable."""
    started_drivers.add("cuda")
    return set_up(_find_devices)


def _find_devices() -> tuple[list[Device], list[str]]:
    try:
        (status,) = driver.cuInit(0)
    except Exception:  # What a missing driver library raises differs between releases.
        status = driver.CUresult.CUDA_ERROR_NO_DEVICE
    if status:
        started_drivers.discard("cuda")
        is_absent = status == driver.CUresult.CUDA_ERROR_NO_DEVICE
        return [], [] if is_absent else [f"The CUDA driver cannot start ({status.name}). Check it with nvidia-smi."]
    version, usable, reasons = checked(driver.cuDriverGetVersion()), [], []
    for ordinal in range(checked(driver.cuDeviceGetCount())):
        try:
            device = _describe(ordinal, version)
        except (DeviceError, MemoryError) as error:
            reasons.append(f"cuda:{ordinal} cannot be queried: {error}")
            continue
        if reason := obstacle(device.ptx_arch, version):
            reasons.append(
                f"{device.id}, {device.name}, cannot run through CUDA: {reason}. "
                "Without that, numpy and pyopencl arrays still run on it through the driver's OpenCL."
            )
        else:
            usable.append(device)
    return usable, reasons


def _describe(ordinal: int, version: int) -> Device:
    handle = checked(driver.cuDeviceGet(ordinal))

    def attribute(name: str) -> int:
        key = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(checked(driver.cuDeviceGetAttribute(key, handle)))

    memory = checked(driver.cuDeviceTotalMem(handle))
    ptx_arch = 10 * attribute("COMPUTE_CAPABILITY_MAJOR") + attribute("COMPUTE_CAPABILITY_MINOR")
    return Device(
        id=f"cuda:{ordinal}",
        name=checked(driver.cuDeviceGetName(256, handle)).split(b"\0")[0].decode(),
        kind="gpu",
        memory=memory,
        driver=f"CUDA {version // 1000}.{version % 1000 // 10}",
        vendor="nvidia",
        compute_units=attribute("MULTIPROCESSOR_COUNT"),
        max_allocation=memory,
        max_threads=attribute("MAX_THREADS_PER_BLOCK"),
        local_memory=attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        ptx_arch=ptx_arch,
        target="sm_90a" if ptx_arch == 90 else "",
    )
